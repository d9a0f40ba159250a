#pragma once

#include <functional>

#include "fxpart/context.hpp"

namespace fxpart::cli {

/// Runs work that has something to clean up. A signal such as Ctrl-C's then cancels it through the context,
/// and ends the process only afterwards. A lack of memory unwinds too.
void with_clean_exit(const Context& context, const std::function<void(const Context&)>& work);

}  // namespace fxpart::cli

#pragma once

#include <string>
#include <string_view>

namespace fxpart::cli {

/// Runs Graphviz's `dot`, found on the PATH. Throws OutputError.
std::string dot_to_svg(std::string_view dot);

}  // namespace fxpart::cli

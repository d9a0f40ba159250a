#pragma once

#include <string>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/program.hpp"

namespace fxpart::exported {

/// The export JSON of an edited program or a piece. What it could not keep is added to `notes`.
std::string write_document(const Program& program, std::vector<std::string>& notes, const Context& context);

}  // namespace fxpart::exported

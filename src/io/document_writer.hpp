#pragma once

#include <string>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/program.hpp"
#include "io/raw_json.hpp"

namespace fxpart::exported {

/// The export JSON of an edited program or a piece, which borrows from the program. What it could not keep is
/// added to `notes`.
JsonOutput write_document(const Program& program, std::vector<std::string>& notes, const Context& context);

}  // namespace fxpart::exported

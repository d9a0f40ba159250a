#pragma once

#include <string>
#include <vector>

#include "fxpart/program.hpp"

namespace fxpart {

/// Writes a program to an empty file, in the layout of the archive that it came from. Adds to `notes` those
/// that it lacks. Throws as `save` does, but std::system_error in place of OutputError.
void write_program(int descriptor, const Program& program, std::vector<std::string>& notes,
                   const Context& context);

}  // namespace fxpart

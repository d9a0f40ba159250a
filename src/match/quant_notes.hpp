#pragma once

#include "fxpart/quant.hpp"
#include "match/workspace.hpp"

namespace fxpart {

/// Adds to a finished report's notes the ways in which the preset seems not to do what its author meant.
void add_notes(QuantReport& report, const Preset& preset, Workspace& workspace);

}  // namespace fxpart

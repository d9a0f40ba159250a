#pragma once

#include <vector>

#include "split/levels.hpp"
#include "split/units.hpp"

namespace fxpart {

/// A layer is one call of a module, at any depth, or of a function. This lists the supported units of each
/// layer that some timetables keep in one partition and others may cut.
Digraph layers_to_keep_whole(const Units& units, const Levels& levels);

bool cuts_a_layer(const std::vector<Slot>& slots, const Digraph& layers);

}  // namespace fxpart

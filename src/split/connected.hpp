#pragma once

#include <vector>

#include "fxpart/cancellation.hpp"
#include "split/levels.hpp"
#include "split/units.hpp"

namespace fxpart {

/// By unit, a number below `units.size()` that it shares with the others of its partition. Partitions are
/// connected by data edges, except that pieces of one slot stay together if orderings tie them into a cycle.
/// A unit that falls back is alone.
std::vector<Vertex> connected_partitions(const Units& units, const Levels& levels,
                                         const std::vector<Slot>& slots, const Cancellation& cancellation);

}  // namespace fxpart

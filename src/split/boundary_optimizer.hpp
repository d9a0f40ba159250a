#pragma once

#include <vector>

#include "fxpart/cancellation.hpp"
#include "split/levels.hpp"
#include "split/units.hpp"

namespace fxpart {

/// A valid timetable with the fewest partitions that moves no more bytes than `levels.latest` does, and
/// mostly far fewer where there is a choice. Among those that move as many bytes, it looks for one that
/// keeps layers whole. The work is bounded by a multiple of the graph's size.
std::vector<Slot> optimize_boundaries(const Units& units, const Levels& levels,
                                      const Cancellation& cancellation);

}  // namespace fxpart

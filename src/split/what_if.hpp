#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "fxpart/cancellation.hpp"
#include "split/levels.hpp"

namespace fxpart {

/// For each set of units, the fewest partitions if those units were supported too. No set is empty.
///
/// The answer is the most stretches of supported units on one path. Only the paths through the part of the
/// topological order that a set spans can change, so a set costs no more than the size of that part.
std::vector<std::size_t> fewest_partitions_with(const Levels& levels,
                                                std::span<const std::vector<Vertex>> added,
                                                const Cancellation& cancellation);

}  // namespace fxpart

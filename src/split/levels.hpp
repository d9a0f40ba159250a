#pragma once

// A split as a timetable. Partition k runs in the odd slot 2k + 1, and what falls back runs in the even slots
// between. A timetable is valid if no unit runs before a predecessor; parity keeps the two kinds apart.
//
//     supported     a ──────────> c ──> d        slots   a: 1, b: 2, c: 3, d: 3
//     unsupported   └──> b ───────^              partitions: {a} and {c, d}; proof: a -> b -> c

#include <cstdint>
#include <vector>

#include "support/digraph.hpp"

namespace fxpart {

using Slot = std::int32_t;

/// The window in which each unit can run when there are as few partitions as possible.
struct Levels {
  /// `graph` has no cycle.
  Levels(const Digraph& graph, std::vector<bool> supported);

  [[nodiscard]] bool can_move(Vertex unit) const { return earliest[unit] < latest[unit]; }
  [[nodiscard]] std::size_t slot_count() const { return (2 * static_cast<std::size_t>(partitions)) + 1; }
  /// A path that holds `partitions` separate stretches of supported units.
  [[nodiscard]] std::vector<Vertex> critical_path() const;

  const Digraph& successors;
  Digraph predecessors;
  std::vector<bool> is_supported;
  std::vector<Vertex> order;
  Slot partitions = 0;
  /// Each is a valid timetable.
  std::vector<Slot> earliest;
  std::vector<Slot> latest;
};

}  // namespace fxpart

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "fxpart/effects.hpp"
#include "support/digraph.hpp"

namespace fxpart {

/// Answers many convexity questions about one graph, where `find_detour` and `Effects::hazards` would each
/// visit all that lies between a set's first node and its last. It gives no evidence; they do.
///
/// A question searches forwards and backwards from the set, an edge at a time in turn, and ends as soon as
/// the two searches meet or one runs out. Interval labels, as in Reachability, cut both short.
class Convexity {
 public:
  Convexity(const Graph& graph, std::span<const Ordering> orderings);

  /// Whether no path of data edges and orderings leaves `nodes` and returns. Not for several threads at once.
  [[nodiscard]] bool is_convex(std::span<const Node> nodes);

 private:
  /// The graph in one direction. Going backwards, vertex `v` is node `size - 1 - v`, so arcs always ascend.
  struct Direction {
    /// Numbers in the postorder of a depth-first search.
    struct Label {
      std::uint32_t finished = 0;
      /// The vertex reaches all from this number up to its own.
      std::uint32_t first_in_tree = 0;
      /// It reaches none below this number.
      std::uint32_t first_reached = 0;
    };

    Direction() = default;
    Direction(std::size_t size, std::vector<Arc> arcs);

    Digraph successors;
    std::vector<Label> labels;
    /// The latest question whose search entered each vertex.
    std::vector<std::uint64_t> entered_in;
  };

  class Probe;

  Direction forwards_;
  Direction backwards_;
  std::uint64_t question_ = 0;
};

}  // namespace fxpart

#pragma once

#include <cstdint>
#include <vector>

#include "support/digraph.hpp"

namespace fxpart {

/// A network in which to find a cheapest set of arcs that parts the source from the sink.
class MinCut {
 public:
  static constexpr Vertex source = 0;
  static constexpr Vertex sink = 1;
  /// Never cut. The finite capacities must sum to less.
  static constexpr std::int64_t infinite = std::int64_t{1} << 61U;

  /// Leaves only the source and the sink.
  void clear();
  Vertex add_vertex() { return size_++; }
  /// Costs `capacity` if `tail` ends on the source's side and `head` on the sink's.
  void add_arc(Vertex tail, Vertex head, std::int64_t capacity);

  /// For each vertex, whether it is on the source's side. Of the cheapest cuts, this is the one with the
  /// largest such side, or with the smallest.
  [[nodiscard]] std::vector<bool> solve(bool favour_source) const;

 private:
  struct Pipe {
    Vertex tail;
    Vertex head;
    std::int64_t capacity;
  };

  Vertex size_ = 2;
  std::vector<Pipe> pipes_;
};

}  // namespace fxpart

#pragma once

#include <utility>
#include <vector>

#include "fxpart/graph.hpp"

namespace FXPART_EXPORT fxpart {

/// One value for each node of a graph, in an array. Indexing it by another graph's node throws QueryError.
///
///     NodeMap<int> depth(graph);
///     for (Node node : graph.nodes())
///       for (Node input : node.inputs()) depth[node] = std::max(depth[node], depth[input] + 1);
template <class T>
class NodeMap {
 public:
  explicit NodeMap(Graph graph) : graph_(std::move(graph)), cells_(graph_.size()) {}
  NodeMap(Graph graph, const T& initial) : graph_(std::move(graph)), cells_(graph_.size(), Cell{initial}) {}

  T& operator[](Node node) {
    graph_.check_contains(node);
    return cells_[node.index()].value;
  }

  const T& operator[](Node node) const {
    graph_.check_contains(node);
    return cells_[node.index()].value;
  }

 private:
  /// Avoids `std::vector<bool>`, which has no references to its elements.
  struct Cell {
    T value{};
  };

  Graph graph_;
  std::vector<Cell> cells_;
};

}  // namespace FXPART_EXPORT fxpart

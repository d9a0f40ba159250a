#pragma once

#include <span>

#include "fxpart/graph.hpp"

namespace fxpart {

/// Throws QueryError unless all the nodes belong to one graph.
inline void check_one_graph(std::span<const Node> first, std::span<const Node> second = {}) {
  if (first.empty() && second.empty()) return;
  const Node any = first.empty() ? second.front() : first.front();
  const Graph graph = any ? any.graph() : Graph();
  graph.check_contains(first);
  graph.check_contains(second);
}

}  // namespace fxpart

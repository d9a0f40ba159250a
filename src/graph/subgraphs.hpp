#pragma once

// Small questions about subgraphs and the calls that run them.

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "fxpart/graph.hpp"
#include "graph/values.hpp"

namespace fxpart {

/// The position of one of the graph's subgraphs in `Graph::subgraphs()`, for indexing a side table.
inline std::size_t subgraph_index(const Graph& graph, const Subgraph& subgraph) {
  return static_cast<std::size_t>(&subgraph - graph.subgraphs().data());
}

/// The items of the tuple that a subgraph returns, or its one bare result. Empty if it has no output node.
inline std::span<const Argument> outputs_of(const Subgraph& subgraph) {
  if (!subgraph.output || subgraph.output.args().empty()) return {};
  return items_of(subgraph.output.args().front());
}

/// The graphs that a call runs, in the order of its arguments.
inline std::vector<const Subgraph*> graphs_run_by(Node call) {
  std::vector<const Subgraph*> graphs;
  for (const Node input : call.inputs()) {
    if (input.nested() != nullptr) graphs.push_back(input.nested());
  }
  return graphs;
}

/// As `Subgraph::Call::operands`. The call must run `nested`.
inline std::span<const Node> operands_passed(Node call, const Subgraph& nested) {
  return std::ranges::lower_bound(nested.calls, call, {}, &Subgraph::Call::node)->operands;
}

}  // namespace fxpart

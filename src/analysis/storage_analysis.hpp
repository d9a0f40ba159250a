#pragma once

#include <string>
#include <vector>

#include "fxpart/effects.hpp"
#include "ops/operators.hpp"

namespace fxpart {

/// Which values share storage, and who writes them.
struct StorageFacts {
  /// Both by node, in graph order.
  std::vector<Effect> writes;
  std::vector<Effect> aliases;
  /// By node: the first node of its storage group. A group lies within one subgraph.
  std::vector<Node> storage;
  std::vector<std::string> unknown_operators;
};

StorageFacts analyse_storage(const Graph& graph, const Operators& operators);

}  // namespace fxpart

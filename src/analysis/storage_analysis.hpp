#pragma once

#include <string>
#include <vector>

#include "fxpart/effects.hpp"

namespace fxpart {

/// Which values share storage, who writes them, and what else the calls change.
struct StorageFacts {
  /// Each by node, in graph order.
  std::vector<Effect> writes;
  std::vector<Effect> aliases;
  std::vector<SideEffect> side_effects;
  /// By node: the first node of its storage group. A group lies within one subgraph.
  std::vector<Node> storage;
  std::vector<std::string> unknown_operators;
};

StorageFacts analyse_storage(const Graph& graph, const Context& context);

}  // namespace fxpart

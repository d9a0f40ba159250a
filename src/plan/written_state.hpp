#pragma once

// Steps are programs of their own, so two that held the same state would not see each other's writes.

#include <unordered_map>

#include "fxpart/effects.hpp"
#include "fxpart/node_map.hpp"
#include "plan/piece.hpp"

namespace fxpart {

class SharedStorage {
 public:
  SharedStorage(const Graph& graph, const Effects& effects);

  /// The first of the values that may share the node's storage.
  [[nodiscard]] Node of(Node node) const { return first_[node] ? first_[node] : node; }

 private:
  NodeMap<Node> first_;
};

/// Maps each held placeholder that may be written to the first of those that must live in one step with it.
std::unordered_map<Node, Node> group_written_state(const Graph& graph, const ProgramRoles& roles,
                                                   const Effects& effects, const SharedStorage& storage,
                                                   const Context& context);

}  // namespace fxpart

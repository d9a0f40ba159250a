#pragma once

// Steps are programs of their own, so two that held the same state would not see each other's writes.

#include <memory>
#include <unordered_map>

#include "analysis/effect_tables.hpp"
#include "fxpart/effects.hpp"
#include "plan/piece.hpp"

namespace fxpart {

class SharedStorage {
 public:
  /// Borrows the graph.
  SharedStorage(const Graph& graph, const Context& context) : effects_(effect_tables_of(graph, context)) {}

  /// The first of the values that may share the node's storage.
  [[nodiscard]] Node of(Node node) const { return effects_->facts.storage[node.index()]; }

 private:
  std::shared_ptr<const detail::EffectTables> effects_;
};

/// Maps each held placeholder that may be written to the first of those that must live in one step with it.
std::unordered_map<Node, Node> group_written_state(const Graph& graph, const ProgramRoles& roles,
                                                   const Effects& effects, const SharedStorage& storage,
                                                   const Context& context);

}  // namespace fxpart

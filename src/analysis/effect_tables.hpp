#pragma once

#include <memory>
#include <vector>

#include "analysis/storage_analysis.hpp"
#include "support/digraph.hpp"

namespace fxpart {

struct detail::EffectTables {
  StorageFacts facts;
  std::vector<Ordering> orderings;
  /// By node, the indices of the orderings that start at it and that end at it. Empty if there are none at
  /// all.
  Digraph starting;
  Digraph ending;
};

/// What an Effects is made of. The tables borrow the graph.
std::shared_ptr<const detail::EffectTables> effect_tables_of(const Graph& graph, const Context& context);

}  // namespace fxpart

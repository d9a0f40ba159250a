#pragma once

#include <memory>
#include <mutex>

#include "fxpart/context.hpp"
#include "graph/storage.hpp"
#include "support/once.hpp"

namespace fxpart {

struct OperatorTable;
namespace detail {
struct EffectTables;
struct WeightTables;
}  // namespace detail

/// What all questions about one graph share, under one set of rules and schemas. The graph holds the latest
/// of these, so nothing in it may own the graph.
struct detail::SharedAnalyses {
  explicit SharedAnalyses(const Context& context) : rules(context.rules), schemas(context.schemas) {}

  /// Contexts are compared by value, since the caller may change or destroy one between calls.
  static std::shared_ptr<const SharedAnalyses> of(const Graph& graph, const Context& context) {
    const GraphStorage& storage = GraphStorage::of(graph);
    const std::scoped_lock lock(storage.analyses_mutex);
    std::shared_ptr<const SharedAnalyses>& latest = storage.analyses;
    if (!latest || latest->rules != context.rules || latest->schemas != context.schemas)
      latest = std::make_shared<const SharedAnalyses>(context);
    return latest;
  }

  SourceRules rules;
  Schemas schemas;
  Once<OperatorTable> operators;
  /// The same, but a wrapped call counts as the operator inside. Unused if the graph has no wrapped call.
  Once<OperatorTable> unwrapped_operators;
  Once<EffectTables> effects;
  Once<WeightTables> weights;
};

}  // namespace fxpart

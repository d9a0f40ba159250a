#pragma once

#include <optional>
#include <span>
#include <vector>

#include "fxpart/effects.hpp"
#include "ops/operators.hpp"
#include "source/call_finder.hpp"

namespace fxpart {

/// Throws BudgetError if a result that holds `count` chains or matches has no room for another.
void check_room(std::size_t count, const Limits& limits);

/// What searches of one graph share.
class Workspace {
 public:
  Workspace(const Graph& graph, const Context& context)
      : graph_(graph), context_(context), operators_(graph, context), finder_(graph, operators_, context) {}
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const Operators& operators() const { return operators_; }
  CallFinder& finder() { return finder_; }
  /// As Effects::hazards, but analyses the graph only once a write lies among or between the nodes.
  std::vector<Ordering> hazards(std::span<const Node> nodes);

 private:
  const Graph& graph_;
  const Context& context_;
  Operators operators_;
  CallFinder finder_;
  std::optional<Effects> effects_;
  /// By index in Operators.
  std::vector<std::optional<bool>> may_write_;
};

}  // namespace fxpart

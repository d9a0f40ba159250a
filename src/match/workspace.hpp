#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/convexity.hpp"
#include "fxpart/effects.hpp"
#include "ops/operators.hpp"
#include "source/call_finder.hpp"

namespace fxpart {

/// Throws BudgetError if a result that holds `count` chains or matches has no room for another.
void check_room(std::size_t count, const Limits& limits);

/// Why nodes cannot run as one step: `reader` takes their inner `value`, or they would break an ordering.
std::string describe_escape(Node value, Node reader);
std::string describe_hazard(const Ordering& hazard);

/// What searches of one graph share.
class Workspace {
 public:
  Workspace(const Graph& graph, const Context& context)
      : graph_(graph), context_(context), operators_(graph, context), finder_(graph, operators_, context) {
    context.limits.check();
  }
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const Operators& operators() const { return operators_; }
  CallFinder& finder() { return finder_; }
  /// As Effects::hazards, but analyses the graph only once other nodes lie between these.
  std::vector<Ordering> hazards(std::span<const Node> nodes);
  /// Whether the nodes lie so far apart that a walk between them should give way to `is_convex`.
  [[nodiscard]] static bool are_far_apart(std::span<const Node> nodes);
  /// Whether the nodes have neither a detour nor a hazard. The first call indexes the graph.
  bool is_convex(std::span<const Node> nodes);
  /// The users that are getitem nodes or assertions. They are remembered for a node with many users.
  std::vector<Node> attached_users(Node node);
  const Effects& effects();

 private:
  const Graph& graph_;
  const Context& context_;
  Operators operators_;
  CallFinder finder_;
  std::optional<Effects> effects_;
  std::optional<Convexity> convexity_;
  std::unordered_map<Node, std::vector<Node>> attached_users_;
};

}  // namespace fxpart

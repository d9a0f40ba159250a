#include "fxpart/connectivity.hpp"

#include <algorithm>
#include <unordered_set>

#include "analysis/walk.hpp"
#include "graph/calls.hpp"
#include "graph/one_graph.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {
namespace {

std::vector<Node> closure(std::span<const Node> nodes, NodeRange (Node::*neighbours)() const) {
  check_one_graph(nodes);
  std::vector<Node> reached = Walk(nodes, [&](Node node, const auto& visit) {
                                for (const Node next : (node.*neighbours)()) visit(next);
                              }).reached();
  std::ranges::sort(reached);
  return reached;
}

bool encloses(const Subgraph* outer, const Subgraph* inner) {
  while (inner != nullptr && inner != outer) inner = inner->parent;
  return inner != nullptr;
}

/// Each node if it lies in `graph`, else the calls in `graph` that run it.
std::vector<Node> lift(std::span<const Node> nodes, const Subgraph* graph) {
  std::vector<Node> lifted;
  for (const Node node : nodes) {
    const Subgraph* child = &node.subgraph();
    if (child == graph) {
      lifted.push_back(node);
      continue;
    }
    while (child->parent != graph) child = child->parent;
    for (const Subgraph::Call& call : child->calls) append_with_getitems(call.node, lifted);
  }
  return lifted;
}

}  // namespace

bool is_direct(std::span<const Node> from, std::span<const Node> to) {
  check_one_graph(from, to);
  const NodeSet sources(from);
  return std::ranges::any_of(to, [&](Node node) {
    return std::ranges::any_of(node.inputs(), [&](Node input) { return sources.contains(input); });
  });
}

std::vector<Node> find_path(std::span<const Node> from, std::span<const Node> to) {
  check_one_graph(from, to);
  if (to.empty()) return {};
  const NodeSet targets(to);
  Node found;
  const Walk walk(from, [&](Node node, const auto& visit) {
    for (const Node user : node.users()) {
      if (found || user > targets.nodes().back()) return;
      visit(user);
      if (targets.contains(user)) found = user;
    }
  });
  return found ? walk.path_to(found) : std::vector<Node>();
}

std::vector<Node> find_detour(std::span<const Node> nodes) {
  check_one_graph(nodes);
  const NodeSet members(nodes);
  Node found;
  const Walk walk(members.nodes(), [&](Node node, const auto& visit) {
    for (const Node user : node.users()) {
      if (found || user > members.nodes().back()) return;
      if (members.contains(user) && members.contains(node)) continue;
      visit(user);
      if (members.contains(user)) found = user;
    }
  });
  return found ? walk.path_to(found) : std::vector<Node>();
}

std::vector<Node> neighborhood(std::span<const Node> nodes, std::size_t radius) {
  check_one_graph(nodes);
  std::vector<Node> found(nodes.begin(), nodes.end());
  std::unordered_set<Node> seen(nodes.begin(), nodes.end());
  for (std::size_t next = 0, distance = 0; distance < radius && next < found.size(); ++distance) {
    for (const std::size_t end = found.size(); next < end; ++next) {
      const Node node = found[next];
      if (node.is_state() && distance > 0) continue;
      for (const NodeRange side : {node.inputs(), node.users()})
        std::ranges::copy_if(side, std::back_inserter(found),
                             [&](Node other) { return seen.insert(other).second; });
    }
  }
  sort_unique(found);
  return found;
}

std::vector<Node> ancestors(std::span<const Node> nodes) { return closure(nodes, &Node::inputs); }
std::vector<Node> descendants(std::span<const Node> nodes) { return closure(nodes, &Node::users); }

Connectivity connectivity(const Graph& graph, std::span<const Node> from, std::span<const Node> to,
                          const Context& context) {
  std::vector<Node> both(from.begin(), from.end());
  both.insert(both.end(), to.begin(), to.end());
  graph.check_contains(both);
  const Subgraph* common = both.empty() ? &graph.top() : &both.front().subgraph();
  for (const Node node : both) {
    while (!encloses(common, &node.subgraph())) common = common->parent;
  }
  const bool lifted = std::ranges::any_of(both, [&](Node node) { return &node.subgraph() != common; });
  const std::vector<Node> sources = lift(from, common);
  const std::vector<Node> targets = lift(to, common);
  both = lift(both, common);

  Connectivity answer{.direct = is_direct(sources, targets),
                      .path = find_path(sources, targets),
                      .detour = find_detour(both),
                      .hazards = Effects(graph, context).hazards(both),
                      .lifted = lifted,
                      .keep_alive = graph.keep_alive()};
  answer.reachable = !answer.path.empty();
  answer.mergeable = answer.detour.empty();
  return answer;
}

}  // namespace fxpart

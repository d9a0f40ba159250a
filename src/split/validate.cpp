#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "fxpart/split.hpp"
#include "graph/calls.hpp"
#include "split/units.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

using Fault = Violation::Kind;

/// Fills `owner`, by node, and reports the nodes that cannot be where they are.
std::vector<Violation> check_membership(const std::vector<std::vector<Node>>& partitions,
                                        std::vector<Vertex>& owner) {
  std::vector<Violation> violations;
  const auto report = [&](Node node, std::vector<std::size_t> involved, const std::string& problem) {
    violations.push_back({Fault::membership,
                          fmt::format("{} {}", node.qualified_name(), problem),
                          std::move(involved),
                          {node},
                          {},
                          node.graph().keep_alive()});
  };
  for (Vertex i = 0; i < partitions.size(); ++i) {
    for (const Node node : partitions[i]) {
      const Vertex other = std::exchange(owner.at(node.index()), i);
      if (!node.is_call()) {
        report(node, {i}, fmt::format("is no call, so it cannot be in partition {}", i));
      } else if (&node.subgraph() != &partitions[i].front().subgraph()) {
        report(node, {i}, fmt::format("is in another graph than the rest of partition {}", i));
      } else if (other != no_vertex && other != i) {
        report(node, {other, i}, fmt::format("is in both partition {} and partition {}", other, i));
      }
    }
  }
  for (Vertex i = 0; i < partitions.size(); ++i) {
    for (const Node node : partitions[i]) {
      const Node producer = node.producer();
      if (producer != node && owner[producer.index()] != i) {
        report(node, {i},
               fmt::format("is in partition {} without {}, whose result it picks", i, producer.name()));
      }
    }
  }
  return violations;
}

Violation describe_cycle(std::vector<Node> cycle, const std::vector<Vertex>& owner,
                         std::span<const Ordering> orderings) {
  Violation violation{orderings.empty() ? Fault::cycle : Fault::hazard, ""};
  const auto owner_of = [&](Node node) { return owner[node.producer().index()]; };
  std::set<std::size_t> involved;
  std::string shown;
  for (std::size_t i = 0; i < cycle.size(); ++i) {
    const Node node = cycle[i];
    const Node next = cycle[(i + 1) % cycle.size()];
    shown += node.name();
    if (owner_of(node) != no_vertex) {
      involved.insert(owner_of(node));
      shown += fmt::format(" (partition {})", owner_of(node));
    }
    shown += " -> ";
    if (owner_of(node) != no_vertex && owner_of(node) == owner_of(next)) continue;
    for (const Ordering& ordering : std::ranges::equal_range(orderings, next, {}, &Ordering::after)) {
      if (ordering.before == node) violation.hazards.push_back(ordering);
    }
  }
  shown += cycle.front().name();
  violation.message = violation.hazards.empty()
                          ? "the partitions form a cycle: " + shown
                          : fmt::format("{}, and no order of the partitions keeps that: {}",
                                        to_string(violation.hazards.front()), shown);
  violation.partitions.assign(involved.begin(), involved.end());
  violation.keep_alive = cycle.front().graph().keep_alive();
  violation.nodes = std::move(cycle);
  return violation;
}

}  // namespace

std::vector<Violation> validate_partitions(const Graph& graph,
                                           const std::vector<std::vector<Node>>& partitions,
                                           const Context& context) {
  for (const std::vector<Node>& partition : partitions) graph.check_contains(partition);
  std::vector<Vertex> owner(graph.size(), no_vertex);
  std::vector<Violation> violations = check_membership(partitions, owner);
  if (!violations.empty()) return violations;

  const Effects effects(graph, context);
  for (const Subgraph& subgraph : graph.subgraphs()) {
    // A cycle of data edges is the plainer fault, so orderings count only if there is none.
    for (const std::span<const Ordering> orderings : {std::span<const Ordering>(), effects.orderings()}) {
      const Dependencies dependencies(subgraph, orderings);
      std::vector<Vertex> group;
      for (const Node node : subgraph.nodes) {
        const Vertex partition = owner[node.index()];
        group.push_back(partition == no_vertex ? no_vertex
                                               : dependencies.vertex(partitions[partition].front()));
      }
      const Units units(dependencies, group);
      const std::vector<std::vector<Vertex>> cycles = find_cycles(units.successors());
      for (const auto& cycle : cycles)
        violations.push_back(describe_cycle(units.nodes_along(cycle, /*is_cycle=*/true), owner, orderings));
      if (!cycles.empty()) break;
    }
  }
  return violations;
}

}  // namespace fxpart

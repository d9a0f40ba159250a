#include "split/graph_splitter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>

#include "graph/calls.hpp"
#include "graph/saturating.hpp"
#include "graph/text.hpp"
#include "split/boundary_optimizer.hpp"

namespace fxpart {

GraphSplitter::GraphSplitter(const Dependencies& dependencies, const SplitOptions& options,
                             std::span<const std::size_t> regions, Refusals& refusals)
    : dependencies_(dependencies),
      options_(options),
      regions_(regions),
      refusals_(refusals),
      group_(dependencies.size(), no_vertex) {
  if (regions.empty()) return;
  group_regions();
  dissolve_conflicts();
}

/// Merges regions that overlap. One with a refused call needs no group, since all of it falls back.
void GraphSplitter::group_regions() {
  boost::disjoint_sets_with_storage<> sets(dependencies_.size());
  std::vector<Vertex> grouped;
  for (const std::size_t index : regions_) {
    const std::size_t first = grouped.size();
    for (const Node node : options_.keep_together[index].nodes) {
      grouped.push_back(dependencies_.vertex(producer_of(node)));
      sets.union_set(grouped.back(), grouped[first]);
    }
  }
  std::ranges::sort(grouped);
  std::unordered_map<std::size_t, Node> first_refused;
  for (const Vertex vertex : grouped) {
    if (refusals_.contains(dependencies_.node(vertex)))
      first_refused.try_emplace(sets.find_set(vertex), dependencies_.node(vertex));
  }
  for (const Vertex vertex : grouped) {
    const auto refused = first_refused.find(sets.find_set(vertex));
    if (refused == first_refused.end()) {
      group_[vertex] = static_cast<Vertex>(sets.find_set(vertex));
    } else {
      refusals_.add(dependencies_.node(vertex),
                    fmt::format("it is kept together with {}, which falls back", refused->second.name()));
    }
  }
}

/// Dissolving the groups on one cycle of each tangle, and no others, spares those that merely lie near it.
void GraphSplitter::dissolve_conflicts() {
  while (true) {
    const Units units(dependencies_, group_);
    if (stable_topological_order(units.successors()).size() == units.size()) return;
    for (const std::vector<Vertex>& cycle : find_cycles(units.successors())) dissolve(units, cycle);
  }
}

void GraphSplitter::dissolve(const Units& units, std::span<const Vertex> cycle) {
  Conflict conflict{{}, units.nodes_along(cycle, /*is_cycle=*/true)};
  // Edges only go forwards, so the groups to blame are those that the cycle leaves at an earlier node than it
  // enters.
  std::vector<Vertex> blamed;
  for (std::size_t i = 0; i < conflict.cycle.size(); ++i) {
    const Node entry = conflict.cycle[i];
    const Node exit = conflict.cycle[(i + 1) % conflict.cycle.size()];
    if (units.unit_of(entry) == units.unit_of(exit) && producer_of(exit) < producer_of(entry))
      blamed.push_back(units.unit_of(entry));
  }
  const std::string reason =
      fmt::format("its keep-together region lies on a cycle: {} -> {}",
                  text::join_names(conflict.cycle, " -> "), conflict.cycle.front().name());
  for (const Vertex unit : blamed) {
    for (const Node node : units.nodes_of(unit)) {
      group_[dependencies_.vertex(node)] = no_vertex;
      if (!node.is_getitem()) refusals_.add(node, reason);
    }
  }
  for (const std::size_t index : regions_) {
    if (std::ranges::count(cycle, units.unit_of(options_.keep_together[index].nodes.front())) > 0)
      conflict.regions.push_back(index);
  }
  conflicts_.push_back(std::move(conflict));
}

Levels GraphSplitter::levels_of(const Units& units) const {
  std::vector<bool> is_supported(units.size());
  for (Vertex unit = 0; unit < units.size(); ++unit)
    is_supported[unit] = !refusals_.contains(units.first_node(unit));
  return {units.successors(), std::move(is_supported)};
}

std::vector<Vertex> GraphSplitter::connected_pieces(const Units& units,
                                                    const std::vector<Slot>& slots) const {
  boost::disjoint_sets_with_storage<> pieces(units.size());
  for (Vertex vertex = 0; vertex < dependencies_.size(); ++vertex) {
    const Vertex unit = units.unit_of(dependencies_.node(vertex));
    for (const Node user : dependencies_.node(vertex).users()) {
      const Vertex reader = units.unit_of(user);
      if (unit != no_vertex && reader != no_vertex && slots[unit] == slots[reader] && slots[unit] % 2 == 1)
        pieces.union_set(unit, reader);
    }
  }
  std::vector<Arc> arcs = units.successors().arcs();
  for (Arc& arc : arcs)
    arc = {static_cast<Vertex>(pieces.find_set(arc.first)), static_cast<Vertex>(pieces.find_set(arc.second))};
  const std::vector<Vertex> component = strong_component_of(Digraph(units.size(), arcs));
  std::vector<Vertex> piece_of(units.size());
  for (Vertex unit = 0; unit < units.size(); ++unit) piece_of[unit] = component[pieces.find_set(unit)];
  return piece_of;
}

void GraphSplitter::refuse_small(std::vector<Vertex>& partition_of) {
  std::vector<std::size_t> sizes(partition_of.size());
  for (const Vertex partition : partition_of) {
    if (partition != no_vertex) ++sizes[partition];
  }
  for (Vertex vertex = 0; vertex < partition_of.size(); ++vertex) {
    if (partition_of[vertex] == no_vertex || sizes[partition_of[vertex]] >= options_.min_size) continue;
    const std::size_t size = sizes[std::exchange(partition_of[vertex], no_vertex)];
    refusals_.add(dependencies_.node(vertex),
                  fmt::format("its partition would have {}, fewer than the minimum of {}",
                              text::counted(size, "call"), options_.min_size));
  }
}

std::vector<Vertex> GraphSplitter::assign(const Units& units, const Levels& levels) {
  const std::vector<Slot> slots = optimize_boundaries(units, levels);
  const std::vector<Vertex> pieces =
      options_.connected ? connected_pieces(units, slots) : std::vector<Vertex>();
  std::vector<Vertex> partition_of(dependencies_.size(), no_vertex);
  for (Vertex vertex = 0; vertex < dependencies_.size(); ++vertex) {
    const Node node = dependencies_.node(vertex);
    if (!is_operation(node) || refusals_.contains(node)) continue;
    const Vertex unit = units.unit_of(node);
    partition_of[vertex] = options_.connected ? pieces[unit] : static_cast<Vertex>(slots[unit] / 2);
  }
  if (options_.min_size > 1) refuse_small(partition_of);
  return partition_of;
}

std::size_t GraphSplitter::count_partitions() {
  const Units units(dependencies_, group_);
  const Levels levels = levels_of(units);
  if (!options_.connected && options_.min_size <= 1) return static_cast<std::size_t>(levels.partitions);
  std::vector<Vertex> partitions = assign(units, levels);
  std::erase(partitions, no_vertex);
  std::ranges::sort(partitions);
  return static_cast<std::size_t>(std::unique(partitions.begin(), partitions.end()) - partitions.begin());
}

Schedule GraphSplitter::append_to(Split& split) {
  const Units units(dependencies_, group_);
  const Levels levels = levels_of(units);
  Schedule schedule;
  schedule.fewest = static_cast<std::size_t>(levels.partitions);
  schedule.proof = units.nodes_along(levels.critical_path(), /*is_cycle=*/false);

  const Units steps(dependencies_, assign(units, levels));
  std::vector<Schedule::Step> step_of;
  for (Vertex unit = 0; unit < steps.size(); ++unit) {
    const Node first = steps.first_node(unit);
    if (refusals_.contains(first)) {
      step_of.push_back({std::nullopt, first});
      split.fallbacks.push_back({first, refusals_.reason(first)});
    } else {
      step_of.push_back({split.partitions.size(), {}});
      split.partitions.push_back(make_region(steps.nodes_of(unit)));
      ++schedule.partitions;
      schedule.bytes = saturating_add(schedule.bytes, boundary_bytes(split.partitions.back()));
    }
  }
  for (const Vertex unit : stable_topological_order(steps.successors()))
    schedule.order.push_back(step_of[unit]);
  std::ranges::move(conflicts_, std::back_inserter(split.conflicts));
  return schedule;
}

}  // namespace fxpart

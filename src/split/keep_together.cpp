#include "split/keep_together.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "graph/calls.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// Every call that falls back for a cycle repeats this, so a long cycle is cut short.
std::string abridge_cycle(std::span<const Node> cycle) {
  constexpr std::size_t most_nodes = 8;
  const std::size_t shown = std::min(cycle.size(), most_nodes);
  const std::string rest = shown == cycle.size() ? "" : fmt::format(" -> ({} more)", cycle.size() - shown);
  return fmt::format("{}{} -> {}", join_names(cycle.first(shown), " -> "), rest, cycle.front().name());
}

class RegionKeeper {
 public:
  RegionKeeper(const SplitProblem& problem, const Subproblem& part, Refusals& refusals)
      : problem_(problem),
        dependencies_(part.dependencies()),
        regions_(part.regions),
        options_(problem.options()),
        cancellation_(problem.cancellation()),
        refusals_(refusals),
        kept_{part.taken, {}} {}

  KeptRegions run() {
    if (!regions_.empty()) {
      number_positions();
      group_regions();
      dissolve_conflicts();
    }
    return std::move(kept_);
  }

 private:
  /// Graph order will do, unless the partitions of earlier backends must each run as one step.
  void number_positions() {
    position_.resize(dependencies_.size());
    std::iota(position_.begin(), position_.end(), 0);
    if (std::ranges::all_of(kept_.group, [](Vertex group) { return group == no_vertex; })) return;
    const Units steps(dependencies_, kept_.group);
    Vertex position = 0;
    for (const Vertex step : stable_topological_order(steps.successors())) {
      for (const Vertex member : steps.members(step)) position_[member] = position;
      ++position;
    }
  }

  [[nodiscard]] Vertex position_of(Node node) const {
    return position_[dependencies_.vertex(node.producer())];
  }

  /// A region with a refused call needs no group, since all of it falls back.
  void group_regions() {
    boost::disjoint_sets_with_storage<> sets(dependencies_.size());
    std::vector<Vertex> grouped;
    for (const std::size_t index : regions_) {
      const std::size_t first = grouped.size();
      for (const Node node : options_.keep_together[index].nodes) {
        grouped.push_back(dependencies_.vertex(node.producer()));
        sets.union_set(grouped.back(), grouped[first]);
      }
    }
    sort_unique(grouped);
    std::unordered_map<std::size_t, Node> first_refused;
    for (const Vertex vertex : grouped) {
      if (refusals_.contains(dependencies_.node(vertex)))
        first_refused.try_emplace(sets.find_set(vertex), dependencies_.node(vertex));
    }
    for (const Vertex vertex : grouped) {
      const auto refused = first_refused.find(sets.find_set(vertex));
      if (refused == first_refused.end()) {
        kept_.group[vertex] = static_cast<Vertex>(sets.find_set(vertex));
      } else {
        refusals_.add(dependencies_.node(vertex),
                      fmt::format("it is kept together with {}, which {}", refused->second.name(),
                                  problem_.fate(refused->second)));
      }
    }
  }

  /// Each round breaks one cycle in each strongly connected component, which spares the groups that merely
  /// lie near it. A round takes linear time, so after some rounds all cycles that are left are broken at
  /// once.
  void dissolve_conflicts() {
    const std::size_t careful_rounds = 16 + (20'000 / dependencies_.size());
    for (std::size_t round = 0;; ++round) {
      cancellation_.poll();
      const Units units(dependencies_, kept_.group);
      if (stable_topological_order(units.successors()).size() == units.size()) return;
      const std::vector<Vertex> component = strong_component_of(units.successors());
      const Digraph entangled =
          round < careful_rounds ? Digraph(units.size(), {}) : entered_late(units, component);
      const Digraph regions_of = regions_by_unit(units);
      for (const std::vector<Vertex>& cycle : find_cycles(units.successors()))
        break_cycle(units, regions_of, cycle, entangled[component[cycle.front()]]);
    }
  }

  [[nodiscard]] Digraph regions_by_unit(const Units& units) const {
    std::vector<Arc> arcs;
    for (const std::size_t index : regions_)
      arcs.emplace_back(units.unit_of(options_.keep_together[index].nodes.front()),
                        static_cast<Vertex>(index));
    return {units.size(), arcs};
  }

  /// By component, the groups that depend on a call of that component which comes after their own first call.
  /// Without these groups, the order of first calls is a valid one.
  [[nodiscard]] Digraph entered_late(const Units& units, const std::vector<Vertex>& component) const {
    std::vector<Vertex> start(units.size(), no_vertex);
    for (Vertex unit = 0; unit < units.size(); ++unit) {
      for (const Vertex member : units.members(unit)) start[unit] = std::min(start[unit], position_[member]);
    }
    std::vector<Arc> found;
    for (const auto& [tail, head] : dependencies_.arcs().arcs()) {
      const Vertex from = units.unit_of(dependencies_.node(tail));
      const Vertex into = units.unit_of(dependencies_.node(head));
      const Vertex first = units.members(into).front();
      if (from != into && component[from] == component[into] && start[into] < position_[tail] &&
          kept_.group[first] != no_vertex)
        found.emplace_back(component[into], into);
    }
    sort_unique(found);
    return {units.size(), found};
  }

  void break_cycle(const Units& units, const Digraph& regions_of, std::span<const Vertex> cycle,
                   std::span<const Vertex> entangled) {
    Conflict conflict{{}, units.nodes_along(cycle, /*is_cycle=*/true)};
    const std::string shown = abridge_cycle(conflict.cycle);
    // Edges only go forwards, so the groups to blame are those that the cycle leaves at an earlier node than
    // it enters.
    for (std::size_t i = 0; i < conflict.cycle.size(); ++i) {
      const Node entry = conflict.cycle[i];
      const Node exit = conflict.cycle[(i + 1) % conflict.cycle.size()];
      if (units.unit_of(entry) == units.unit_of(exit) && position_of(exit) < position_of(entry))
        dissolve(units, units.unit_of(entry), "its keep-together region lies on a cycle: " + shown);
    }
    for (const Vertex unit : entangled)
      dissolve(units, unit,
               "its keep-together region lies on one of many entangled cycles, such as " + shown);
    for (const std::span<const Vertex> involved : {cycle, entangled}) {
      for (const Vertex unit : involved)
        conflict.regions.insert(conflict.regions.end(), regions_of[unit].begin(), regions_of[unit].end());
    }
    sort_unique(conflict.regions);
    kept_.conflicts.push_back(std::move(conflict));
  }

  void dissolve(const Units& units, Vertex unit, const std::string& reason) {
    for (const Vertex member : units.members(unit)) {
      kept_.group[member] = no_vertex;
      if (!dependencies_.node(member).is_getitem()) refusals_.add(dependencies_.node(member), reason);
    }
  }

  const SplitProblem& problem_;
  const Dependencies& dependencies_;
  std::span<const std::size_t> regions_;
  const SplitOptions& options_;
  const Cancellation& cancellation_;
  Refusals& refusals_;
  KeptRegions kept_;
  /// By vertex. It rises along every arc, other than within a call or an earlier partition.
  std::vector<Vertex> position_;
};

}  // namespace

KeptRegions keep_regions_together(const SplitProblem& problem, const Subproblem& part, Refusals& refusals) {
  return RegionKeeper(problem, part, refusals).run();
}

}  // namespace fxpart

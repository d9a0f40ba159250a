#include "split/graph_splitter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "graph/calls.hpp"
#include "split/assertions.hpp"
#include "split/boundary_optimizer.hpp"
#include "split/connected.hpp"
#include "split/idle.hpp"
#include "split/tensor_boundaries.hpp"
#include "support/saturating.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {

GraphSplitter::GraphSplitter(const SplitProblem& problem, const Subproblem& part, Refusals refusals,
                             bool is_enclosed)
    : problem_(problem),
      part_(part),
      dependencies_(part.dependencies()),
      is_enclosed_(is_enclosed),
      refusals_(std::move(refusals)),
      kept_(group_calls()),
      units_(dependencies_, kept_.group),
      levels_(units_.successors(), supported_units()) {}

KeptRegions GraphSplitter::group_calls() {
  if (is_enclosed_) return {part_.taken, {}};
  KeptRegions kept = keep_regions_together(problem_, part_, refusals_);
  if (problem_.options().tensor_boundaries)
    keep_boundaries_to_tensors(problem_, dependencies_, kept.group, refusals_);
  return kept;
}

std::vector<bool> GraphSplitter::supported_units() const {
  std::vector<bool> is_supported(units_.size());
  for (Vertex unit = 0; unit < units_.size(); ++unit)
    is_supported[unit] = !refusals_.contains(units_.first_node(unit));
  return is_supported;
}

void GraphSplitter::refuse_small(std::vector<Vertex>& partition_of) {
  const std::size_t min_size = problem_.options().min_size;
  std::vector<std::size_t> sizes(partition_of.size());
  for (Vertex vertex = 0; vertex < partition_of.size(); ++vertex) {
    if (partition_of[vertex] != no_vertex && problem_.is_work(dependencies_.node(vertex)))
      ++sizes[partition_of[vertex]];
  }
  for (Vertex vertex = 0; vertex < partition_of.size(); ++vertex) {
    if (partition_of[vertex] == no_vertex || sizes[partition_of[vertex]] >= min_size) continue;
    const std::size_t size = sizes[std::exchange(partition_of[vertex], no_vertex)];
    refusals_.add(dependencies_.node(vertex),
                  fmt::format("its partition would have {}, fewer than the minimum of {}",
                              text::counted(size, "call"), min_size));
  }
}

void GraphSplitter::refuse_idle(std::vector<Vertex>& partition_of) {
  std::vector<bool> computes(partition_of.size());
  for (Vertex vertex = 0; vertex < partition_of.size(); ++vertex) {
    const Node node = dependencies_.node(vertex);
    if (partition_of[vertex] != no_vertex && problem_.is_work(node) &&
        !computes_nothing(node, problem_.operators()))
      computes[partition_of[vertex]] = true;
  }
  for (Vertex vertex = 0; vertex < partition_of.size(); ++vertex) {
    if (partition_of[vertex] == no_vertex || computes[partition_of[vertex]]) continue;
    partition_of[vertex] = no_vertex;
    refusals_.add(dependencies_.node(vertex), "its partition would compute nothing");
  }
}

std::vector<Vertex> GraphSplitter::with_taken(std::vector<Vertex> partition_of) const {
  for (Vertex vertex = 0; vertex < partition_of.size(); ++vertex) {
    if (part_.taken[vertex] != no_vertex) partition_of[vertex] = part_.taken[vertex];
  }
  return partition_of;
}

std::vector<Vertex> GraphSplitter::assign() {
  const SplitOptions& options = problem_.options();
  const std::vector<Slot> slots = optimize_boundaries(units_, levels_, problem_.cancellation());
  const std::vector<Vertex> pieces =
      options.connected ? connected_partitions(units_, levels_, slots, problem_.cancellation())
                        : std::vector<Vertex>();
  std::vector<Vertex> partition_of(dependencies_.size(), no_vertex);
  std::vector<Vertex> first_of(dependencies_.size(), no_vertex);
  for (Vertex vertex = 0; vertex < dependencies_.size(); ++vertex) {
    const Node node = dependencies_.node(vertex);
    if (!is_operation(node) || dependencies_.omits(node) || refusals_.contains(node)) continue;
    const Vertex unit = units_.unit_of(node);
    Vertex& first = first_of[options.connected ? pieces[unit] : static_cast<Vertex>(slots[unit] / 2)];
    partition_of[vertex] = first = std::min(first, vertex);
  }
  if (is_enclosed_) return partition_of;
  if (options.must_compute) refuse_idle(partition_of);
  if (options.min_size > 1) refuse_small(partition_of);
  return partition_of;
}

std::size_t GraphSplitter::count_partitions() {
  const SplitOptions& options = problem_.options();
  if (!options.connected && options.min_size <= 1 && !options.must_compute)
    return static_cast<std::size_t>(levels_.partitions);
  std::vector<Vertex> partitions = assign();
  std::erase(partitions, no_vertex);
  sort_unique(partitions);
  return partitions.size();
}

Schedule GraphSplitter::append_to(Split& split) {
  Schedule schedule;
  schedule.fewest = static_cast<std::size_t>(levels_.partitions);
  schedule.proof = units_.nodes_along(levels_.critical_path(), /*is_cycle=*/false);

  std::vector<Vertex> partition_of = assign();
  if (part_.without_assertions)
    place_assertions(part_.all_calls, Units(dependencies_, with_taken(partition_of)), partition_of);
  partition_of = with_taken(std::move(partition_of));
  const Units steps(part_.all_calls, partition_of);
  // Each unit's place in the order is known first, so that the steps are stored only once.
  const std::vector<Vertex> order = stable_topological_order(steps.successors());
  std::vector<Vertex> place_of(steps.size(), no_vertex);
  for (Vertex place = 0; place < order.size(); ++place) place_of[order[place]] = place;
  schedule.order.resize(order.size());
  for (Vertex unit = 0; unit < steps.size(); ++unit) {
    const Node first = steps.first_node(unit);
    Schedule::Step& step = schedule.order.at(place_of[unit]);
    if (partition_of[dependencies_.vertex(first)] == no_vertex) {
      step = {std::nullopt, first};
      if (problem_.is_work(first)) split.fallbacks.push_back({first, refusals_.reason(first)});
      continue;
    }
    step = {split.partitions.size(), {}};
    const Region& partition = split.partitions.emplace_back(make_region(steps.nodes_of(unit)));
    split.delegated_calls += static_cast<std::size_t>(
        std::ranges::count_if(partition.nodes, [&](Node node) { return problem_.is_work(node); }));
    ++schedule.partitions;
    schedule.bytes = saturating_add(schedule.bytes, boundary_bytes(partition));
    schedule.unknown_sizes += unknown_boundary_sizes(partition);
  }
  std::ranges::move(kept_.conflicts, std::back_inserter(split.conflicts));
  return schedule;
}

}  // namespace fxpart

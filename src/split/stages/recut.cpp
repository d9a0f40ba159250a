#include "split/stages/recut.hpp"

#include <algorithm>
#include <unordered_map>

#include "split/stages/cut_table.hpp"

namespace fxpart::pipeline {
namespace {

/// By position in the order, the numbers of stages that may end there.
std::vector<CutTable::Counts> counts_along(std::span<const Ticks> work_behind, const Cut& start,
                                           const Goal& goal) {
  // With very many stages, this keeps the table linear in size.
  constexpr std::ptrdiff_t widest_shift = 32;
  std::vector<CutTable::Counts> counts;
  counts.reserve(work_behind.size());
  auto end = start.ends.begin();
  for (std::size_t position = 0; position < work_behind.size(); ++position) {
    while (end != start.ends.end() && *end <= position) ++end;
    const auto [least, most] = CutTable::possible(
        work_behind[position], work_behind.back() - work_behind[position], goal.count, goal.limit);
    const std::ptrdiff_t now = end - start.ends.begin();
    counts.push_back({std::max(least, now - widest_shift), std::min(most, now + widest_shift)});
  }
  return counts;
}

/// Closes positions until the steps from those that remain are within a budget.
void thin_out(std::vector<CutTable::Counts>& counts, std::span<const Ticks> work_behind,
              const Problem& problem, const Cut& start, Ticks limit) {
  constexpr std::size_t budget = 2'000'000;
  std::vector<std::size_t> open;
  std::size_t steps = 0;
  for (std::size_t position = 1, reach = 0; position < start.order.size(); ++position) {
    if (counts[position].size() == 0) continue;
    while (reach < start.order.size() && work_behind[reach + 1] - work_behind[position] <= limit) ++reach;
    steps += (std::max(reach, position) - position) * (1 + (counts[position].size() / 8));
    if (!std::ranges::binary_search(start.ends, position)) open.push_back(position);
  }
  const std::size_t stride = 1 + (steps / budget);
  if (stride == 1) return;
  std::vector<std::int64_t> traffic{0};
  Meter behind(problem);
  for (const Vertex unit : start.order) {
    behind.add(unit);
    traffic.push_back(behind.traffic());
  }
  for (std::size_t first = 0; first < open.size(); first += stride) {
    const auto run = std::span(open).subspan(first, std::min(stride, open.size() - first));
    const std::size_t kept =
        std::ranges::min(run, {}, [&](std::size_t position) { return traffic[position]; });
    for (const std::size_t position : run) {
      if (position != kept) counts[position] = {};
    }
  }
}

}  // namespace

std::optional<Cut> recut(const Problem& problem, Cut start, const Goal& goal, Effort& effort) {
  const std::span<const Vertex> order = start.order;
  std::vector<Ticks> work_behind{0};
  for (const Vertex unit : order) work_behind.push_back(work_behind.back() + problem.units[unit].work);
  std::vector<CutTable::Counts> counts = counts_along(work_behind, start, goal);
  thin_out(counts, work_behind, problem, start, goal.limit);
  CutTable table(std::move(counts), goal.floor);
  Meter stage(problem);
  for (std::size_t from = 0; from < order.size(); ++from) {
    if (!table.is_reached(from)) continue;
    effort.cancellation.poll();
    std::size_t to = from;
    while (to < order.size() && !stage.is_over(goal.limit)) {
      stage.add(order[to++]);
      if (!stage.is_over(goal.limit) && stage.cost() <= goal.limit)
        effort.steps += table.offer(from, to, stage) / 4;
    }
    stage.clear(order.subspan(from, to - from));
    effort.steps += to - from;
  }
  if (!table.is_reached(order.size())) return std::nullopt;
  std::tie(start.ends, start.score) = table.best();
  return start;
}

std::optional<Fronts> Fronts::of(const Problem& problem, const Cancellation& cancellation) {
  constexpr std::size_t most_units = 2'000;
  constexpr std::size_t most_fronts = 40'000;
  const std::size_t size = problem.units.size();
  if (size > most_units) return std::nullopt;
  const Digraph predecessors = problem.successors.reversed();
  Fronts all;
  std::vector<Front>& fronts = all.fronts_;
  fronts.push_back({std::vector<bool>(size)});
  for (Vertex unit = 0; unit < size; ++unit) {
    if (predecessors[unit].empty()) fronts.front().growth.emplace_back(unit, no_vertex);
  }
  std::unordered_map<std::vector<bool>, Vertex> numbers;
  std::size_t arcs = 0;
  for (std::size_t index = 0; index < fronts.size(); ++index) {
    cancellation.poll();
    for (std::size_t way = 0; way < fronts[index].growth.size(); ++way) {
      const Vertex unit = fronts[index].growth[way].first;
      std::vector<bool> has_unit = fronts[index].has_unit;
      has_unit[unit] = true;
      const auto [entry, is_new] = numbers.try_emplace(has_unit, static_cast<Vertex>(fronts.size()));
      fronts[index].growth[way].second = entry->second;
      if (!is_new) continue;
      Front next{std::move(has_unit), fronts[index].work + problem.units[unit].work, fronts[index].growth};
      next.growth.erase(next.growth.begin() + static_cast<std::ptrdiff_t>(way));
      for (const Vertex later : problem.successors[unit]) {
        if (std::ranges::all_of(predecessors[later],
                                [&](Vertex before) -> bool { return next.has_unit[before]; }))
          next.growth.emplace_back(later, no_vertex);
      }
      std::ranges::sort(next.growth);
      arcs += next.growth.size();
      fronts.push_back(std::move(next));
      if (fronts.size() > most_fronts || arcs > 16 * most_fronts) return std::nullopt;
    }
  }
  return all;
}

std::optional<Cut> Fronts::best_cut(const Problem& problem, const Goal& goal, Effort& effort,
                                    std::size_t most_steps) const {
  std::vector<CutTable::Counts> counts;
  std::size_t cells = 0;
  for (const Front& front : fronts_) {
    counts.push_back(
        CutTable::possible(front.work, fronts_.back().work - front.work, goal.count, goal.limit));
    cells += counts.back().size();
  }
  if (cells > most_steps / 8) return std::nullopt;
  CutTable table(std::move(counts), goal.floor);
  Meter stage(problem);
  const std::size_t last_step = effort.steps + most_steps;
  // Units are numbered topologically, so adding them in ascending order reaches each larger front just once.
  struct Visit {
    Vertex added;
    std::span<const Arc> untried;
  };
  std::vector<Visit> path;
  for (std::size_t from = 0; from < fronts_.size(); ++from) {
    if (!table.is_reached(from)) continue;
    effort.cancellation.poll();
    if (effort.steps > last_step) return std::nullopt;
    for (path = {{no_vertex, fronts_[from].growth}}; path.size() > 1 || !path.back().untried.empty();) {
      if (path.back().untried.empty()) {
        stage.remove(path.back().added);
        path.pop_back();
        continue;
      }
      const auto [unit, to] = path.back().untried.front();
      path.back().untried = path.back().untried.subspan(1);
      stage.add(unit);
      effort.steps += 2;
      path.push_back({unit, {}});
      if (stage.is_over(goal.limit)) continue;
      if (stage.cost() <= goal.limit) effort.steps += table.offer(from, to, stage) / 4;
      const std::vector<Arc>& growth = fronts_[to].growth;
      path.back().untried = {std::ranges::upper_bound(growth, unit, {}, &Arc::first), growth.end()};
    }
  }
  const auto [ends, score] = table.best();
  Cut cut{.order = {}, .ends = {}, .score = score};
  std::size_t previous = 0;
  for (const std::size_t end : ends) {
    for (Vertex unit = 0; unit < problem.units.size(); ++unit) {
      if (fronts_[end].has_unit[unit] && !fronts_[previous].has_unit[unit]) cut.order.push_back(unit);
    }
    cut.ends.push_back(cut.order.size());
    previous = end;
  }
  return cut;
}

}  // namespace fxpart::pipeline

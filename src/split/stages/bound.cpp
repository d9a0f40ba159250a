#include <algorithm>
#include <functional>
#include <numeric>

#include "split/min_cut.hpp"
#include "split/stages/pipeline.hpp"

namespace fxpart::pipeline {
namespace {

/// Of the `m * count + 1` heaviest units, some stage has `m + 1`.
Ticks crowding_bound(const Problem& problem, std::size_t count) {
  std::vector<Ticks> heaviest{0};
  for (const Burden& unit : problem.units) heaviest.push_back(unit.work);
  std::sort(heaviest.begin() + 1, heaviest.end(), std::greater());
  std::partial_sum(heaviest.begin(), heaviest.end(), heaviest.begin());
  Ticks bound = 0;
  for (std::size_t m = 0; (m * count) + 1 < heaviest.size(); ++m)
    bound = std::max(bound, heaviest[(m * count) + 1] - heaviest[(m * count) - m]);
  return bound;
}

/// The cheapest set of units that holds `unit`, whether or not it could be a stage. It is a minimum cut, in
/// which each net is an arc between two vertices of its own.
std::vector<Vertex> cheapest_set_around(const Problem& problem, Vertex unit) {
  MinCut network;
  std::vector<Vertex> vertex_of;
  for (const Burden& burden : problem.units) {
    vertex_of.push_back(network.add_vertex());
    if (burden.work > 0) network.add_arc(vertex_of.back(), MinCut::sink, burden.work);
  }
  network.add_arc(MinCut::source, vertex_of[unit], MinCut::infinite);
  for (Vertex net = 0; net < problem.nets.size(); ++net) {
    if (problem.nets[net].cost == 0) continue;
    const Vertex entry = network.add_vertex();
    const Vertex exit = network.add_vertex();
    network.add_arc(entry, exit, problem.nets[net].cost);
    for (const Vertex pin : problem.pins[net]) {
      network.add_arc(vertex_of[pin], entry, MinCut::infinite);
      network.add_arc(exit, vertex_of[pin], MinCut::infinite);
    }
  }
  const std::vector<bool> is_inside = network.solve(/*favour_source=*/true);
  std::vector<Vertex> members;
  for (Vertex other = 0; other < vertex_of.size(); ++other) {
    if (is_inside[vertex_of[other]]) members.push_back(other);
  }
  return members;
}

/// Each unit is in some stage. One whose neighbours are all dear to part from makes that stage dear.
Ticks raise_by_transfers(const Problem& problem, Ticks bound, const Cancellation& cancellation) {
  constexpr std::size_t budget = 20'000;
  Meter meter(problem);
  // By unit, the cost of the cheapest set that is known to hold it.
  std::vector<Ticks> ceiling;
  for (Vertex unit = 0; unit < problem.units.size(); ++unit) {
    meter.add(unit);
    ceiling.push_back(meter.cost());
    meter.remove(unit);
  }
  for (std::size_t spent = problem.units.size(); spent <= budget; spent += problem.units.size()) {
    cancellation.poll();
    const auto dearest = std::ranges::max_element(ceiling);
    if (*dearest <= bound) break;
    const std::vector<Vertex> members =
        cheapest_set_around(problem, static_cast<Vertex>(dearest - ceiling.begin()));
    Ticks own_work = 0;
    for (const Vertex member : members) {
      meter.add(member);
      own_work += problem.units[member].work;
    }
    // The network knows nothing of shared weights.
    const Ticks cost = meter.cost() - meter.burden().work + own_work;
    meter.clear(members);
    bound = std::max(bound, cost);
    for (const Vertex member : members) ceiling[member] = std::min(ceiling[member], cost);
  }
  return bound;
}

}  // namespace

Ticks least_bottleneck(const Problem& problem, std::size_t count, const Cancellation& cancellation) {
  Meter meter(problem);
  Ticks bound = crowding_bound(problem, count);
  for (Vertex unit = 0; unit < problem.units.size(); ++unit) {
    meter.add(unit);
    bound = std::max(bound, meter.burden().work);
    meter.remove(unit);
  }
  for (Vertex unit = 0; unit < problem.units.size(); ++unit) meter.add(unit);
  const auto stages = static_cast<Ticks>(count);
  bound = std::max(bound, (meter.cost() + stages - 1) / stages);
  return raise_by_transfers(problem, bound, cancellation);
}

}  // namespace fxpart::pipeline

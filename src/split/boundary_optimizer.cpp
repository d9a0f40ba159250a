// A local search with two moves, each solved by a minimum cut. A leap lets every unit choose between its
// slots in two timetables. A sweep visits each pair of neighbouring partitions and redistributes their units.
// It breaks ties in the direction of the sweep, so a unit can move across many partitions of equal cost. The
// search first minimizes bytes alone, and then runs again with the number of cut layers as the tie-breaker.

#include "split/boundary_optimizer.hpp"

#include <algorithm>

#include "split/boundary_costs.hpp"
#include "split/layers.hpp"

namespace fxpart {
namespace {

class Optimizer {
 public:
  Optimizer(const Levels& levels, BoundaryCosts& costs, std::vector<Slot> start,
            const Cancellation& cancellation)
      : levels_(levels),
        cancellation_(cancellation),
        costs_(costs),
        slots_(std::move(start)),
        cost_(costs_.total(slots_)) {
    constexpr std::size_t work_per_element = 24;
    constexpr std::size_t work_for_free = 50'000;
    most_work_ = work_for_free + (work_per_element * (levels.order.size() + levels.successors.arc_count()));
  }

  std::vector<Slot> run() {
    leap(levels_.earliest, levels_.latest);
    // Stop when all four moves in a row have brought no improvement.
    for (int move = 0, idle = 0; idle < 4 && has_work_left(); ++move) {
      cancellation_.poll();
      const std::int64_t before = cost_;
      if (move % 4 == 0) sweep(-1);
      if (move % 4 == 1) sweep(1);
      if (move % 4 == 2) leap(levels_.earliest, slots_);
      if (move % 4 == 3) leap(slots_, levels_.latest);
      idle = cost_ < before ? 0 : idle + 1;
    }
    return std::move(slots_);
  }

 private:
  [[nodiscard]] bool has_work_left() const { return work_ + costs_.work() < most_work_; }

  /// `early` and `late` are valid, and no unit is later in the first than in the second.
  void leap(const std::vector<Slot>& early, const std::vector<Slot>& late) {
    options_.clear();
    for (Vertex unit = 0; unit < early.size(); ++unit) {
      if (early[unit] < late[unit]) options_.push_back({unit, early[unit], late[unit]});
    }
    work_ += early.size();
    std::vector<Slot> chosen = late;
    costs_.choose(options_, /*favour_early=*/false, chosen);
    if (const std::int64_t cost = costs_.total(chosen); cost < cost_) {
      cost_ = cost;
      slots_ = std::move(chosen);
    }
  }

  /// Moves each unsupported unit as far as it can go in the sweep's direction. Returns the movable units of
  /// each slot, in the order opposite to the sweep's.
  Digraph prepare_sweep(Slot step) {
    const Digraph& ahead = step > 0 ? levels_.successors : levels_.predecessors;
    const std::vector<Vertex>& order = levels_.order;
    std::vector<Arc> listed;
    for (std::size_t i = 0; i < order.size(); ++i) {
      const Vertex unit = order[step > 0 ? order.size() - 1 - i : i];
      if (!levels_.can_move(unit)) continue;
      if (!levels_.is_supported[unit]) {
        Slot slot = step > 0 ? 2 * levels_.partitions : 0;
        for (const Vertex next : ahead[unit]) {
          const Slot limit = slots_[next] - (levels_.is_supported[next] ? step : 0);
          slot = step > 0 ? std::min(slot, limit) : std::max(slot, limit);
        }
        slots_[unit] = slot;
      }
      listed.emplace_back(slots_[unit], unit);
    }
    work_ += order.size();
    return {levels_.slot_count(), listed};
  }

  void sweep(Slot step) {
    const Digraph& behind = step > 0 ? levels_.predecessors : levels_.successors;
    const Digraph by_slot = prepare_sweep(step);
    const auto units_in = [&](Slot slot) { return by_slot[static_cast<Vertex>(slot)]; };
    Slot here = step > 0 ? 1 : (2 * levels_.partitions) - 1;
    std::vector<Vertex> candidates(units_in(here).begin(), units_in(here).end());
    for (Slot pairs = levels_.partitions - 1; pairs > 0 && has_work_left(); --pairs, here += 2 * step) {
      cancellation_.poll();
      const Slot gap = here + step;
      const Slot next = gap + step;
      // What falls back stays between the two partitions only if it must.
      for (auto unit = units_in(gap).rbegin(); unit != units_in(gap).rend(); ++unit) {
        const auto holds_it = [&](Vertex other) { return slots_[other] == here || slots_[other] == gap; };
        if (std::ranges::none_of(behind[*unit], holds_it)) slots_[*unit] = here - step;
      }
      candidates.insert(candidates.end(), units_in(next).begin(), units_in(next).end());
      options_.clear();
      for (const Vertex unit : candidates) {
        if (levels_.earliest[unit] < gap && gap < levels_.latest[unit])
          options_.push_back({unit, gap - 1, gap + 1});
      }
      work_ += candidates.size();
      costs_.choose(options_, /*favour_early=*/step < 0, slots_);
      std::erase_if(candidates, [&](Vertex unit) { return slots_[unit] != next; });
    }
    cost_ = costs_.total(slots_);
  }

  const Levels& levels_;
  const Cancellation& cancellation_;
  BoundaryCosts& costs_;
  std::vector<Slot> slots_;
  std::int64_t cost_;
  std::vector<BoundaryCosts::Option> options_;
  std::size_t work_ = 0;
  std::size_t most_work_ = 0;
};

}  // namespace

std::vector<Slot> optimize_boundaries(const Units& units, const Levels& levels,
                                      const Cancellation& cancellation) {
  if (levels.partitions < 2) return levels.latest;
  BoundaryCosts bytes(units, levels);
  std::vector<Slot> cheap = Optimizer(levels, bytes, levels.latest, cancellation).run();

  const Digraph layers = layers_to_keep_whole(units, levels);
  if (!cuts_a_layer(cheap, layers)) return cheap;
  BoundaryCosts bytes_and_layers(units, levels, layers);
  std::vector<Slot> tidy = Optimizer(levels, bytes_and_layers, cheap, cancellation).run();
  if (bytes.total(tidy) > bytes.total(cheap)) return cheap;
  return tidy;
}

}  // namespace fxpart

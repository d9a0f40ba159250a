// With all else fixed, dealing the units of two neighbouring partitions between them at the least cost is a
// minimum cut. A sweep solves that for each pair in turn and breaks ties in its own direction, so a unit can
// drift across many partitions that are all alike to reach a better one.

#include "split/boundary_optimizer.hpp"

#include <algorithm>
#include <ranges>

#include "split/min_cut.hpp"

namespace fxpart {
namespace {

/// Sums of capacities must stay below MinCut::infinite. A tensor of over 64 GiB counts as that much.
constexpr std::int64_t largest_cost = std::int64_t{1} << 36U;

/// A tensor that is read outside the unit that makes it.
struct Transfer {
  std::int64_t bytes;
  /// `no_vertex` for an input of the graph.
  Vertex producer;
  bool is_returned;
};

class Optimizer {
 public:
  Optimizer(const Units& units, const Levels& levels) : levels_(levels), vertex_of_(units.size(), no_vertex) {
    constexpr std::size_t work_per_element = 24;
    constexpr std::size_t work_for_free = 50'000;
    work_left_ = work_for_free + (work_per_element * (units.size() + units.successors().arc_count()));
    list_transfers(units);
  }

  std::vector<Slot> run() {
    const std::int64_t from_latest = descend(levels_.latest, -1);
    std::vector<Slot> best = std::move(slots_);
    // From the other extreme every weight's preparation must drift to its user, which only small graphs can
    // afford.
    constexpr std::size_t affordable_drift = 10'000;
    std::size_t drift = 0;
    for (Vertex unit = 0; unit < best.size(); ++unit)
      drift += static_cast<std::size_t>(levels_.latest[unit] - levels_.earliest[unit]);
    return drift <= affordable_drift && descend(levels_.earliest, 1) < from_latest ? slots_ : best;
  }

 private:
  [[nodiscard]] bool is_supported(Vertex unit) const {
    return unit != no_vertex && levels_.is_supported[unit];
  }
  [[nodiscard]] bool is_movable(Vertex unit) const {
    return is_supported(unit) && levels_.earliest[unit] < levels_.latest[unit];
  }

  /// Only those that a movable unit makes or reads, since the others cost the same in every timetable.
  void list_transfers(const Units& units) {
    std::vector<Arc> reads;
    std::vector<Arc> touches;
    const Dependencies& dependencies = units.dependencies();
    for (Vertex vertex = 0; vertex < dependencies.size(); ++vertex) {
      const Node node = dependencies.node(vertex);
      const auto touches_movable = [&](Node other) { return is_movable(units.unit_of(other)); };
      if (node.is_state() || (!touches_movable(node) && std::ranges::none_of(node.users(), touches_movable)))
        continue;
      Transfer transfer{std::min(node.value().bytes(), largest_cost), units.unit_of(node), false};
      if (transfer.bytes == 0) continue;
      const auto index = static_cast<Vertex>(transfers_.size());
      if (is_movable(transfer.producer)) touches.emplace_back(transfer.producer, index);
      for (const Node user : node.users()) {
        const Vertex reader = units.unit_of(user);
        transfer.is_returned = transfer.is_returned || reader == no_vertex;
        if (reader == no_vertex || reader == transfer.producer) continue;
        reads.emplace_back(index, reader);
        if (is_movable(reader)) touches.emplace_back(reader, index);
      }
      transfers_.push_back(transfer);
    }
    readers_ = Digraph(transfers_.size(), reads);
    transfers_of_ = Digraph(units.size(), touches);
    priced_in_.resize(transfers_.size());
  }

  [[nodiscard]] std::int64_t cost() const {
    std::int64_t total = 0;
    std::vector<Vertex> last_transfer_into(static_cast<std::size_t>(2 * levels_.partitions) + 1, no_vertex);
    for (Vertex index = 0; index < transfers_.size(); ++index) {
      const auto& [bytes, producer, is_returned] = transfers_[index];
      const Slot home = is_supported(producer) ? slots_[producer] : -1;
      bool leaves = is_returned;
      for (const Vertex reader : readers_[index]) {
        if (slots_[reader] == home) continue;
        leaves = true;
        Vertex& last = last_transfer_into[static_cast<std::size_t>(slots_[reader])];
        if (is_supported(reader) && std::exchange(last, index) != index) total += bytes;
      }
      if (leaves && home >= 0) total += bytes;
    }
    return total;
  }

  /// Sweeps to and fro from `start` until a round gains nothing. Returns the cost.
  std::int64_t descend(const std::vector<Slot>& start, Slot step) {
    slots_ = start;
    std::int64_t best = cost();
    for (int sweeps_without_gain = 0; sweeps_without_gain < 2 && work_left_ > 0; step = -step) {
      const bool moved = sweep(step);
      const std::int64_t now = cost();
      sweeps_without_gain = now < best ? 0 : sweeps_without_gain + (moved ? 1 : 2);
      best = now;
    }
    return best;
  }

  void spend(std::size_t work) { work_left_ -= std::min(work, work_left_); }

  /// Puts what falls back as far ahead as it can go, and lists by slot, in the sweep's order, the units to
  /// look at.
  std::vector<std::vector<Vertex>> prepare_sweep(Slot step) {
    const Digraph& ahead = step > 0 ? levels_.successors : levels_.predecessors;
    const std::vector<Vertex>& order = levels_.order;
    std::vector<std::vector<Vertex>> by_slot(static_cast<std::size_t>(2 * levels_.partitions) + 1);
    for (std::size_t i = 0; i < order.size(); ++i) {
      const Vertex unit = order[step > 0 ? order.size() - 1 - i : i];
      if (!is_supported(unit)) {
        Slot slot = step > 0 ? 2 * levels_.partitions : 0;
        for (const Vertex next : ahead[unit]) {
          const Slot limit = slots_[next] - (is_supported(next) ? step : 0);
          slot = step > 0 ? std::min(slot, limit) : std::max(slot, limit);
        }
        slots_[unit] = slot;
      }
      if (!is_supported(unit) || is_movable(unit))
        by_slot[static_cast<std::size_t>(slots_[unit])].push_back(unit);
    }
    for (std::vector<Vertex>& units : by_slot) std::ranges::reverse(units);
    spend(order.size());
    return by_slot;
  }

  /// Says whether any unit moved.
  bool sweep(Slot step) {
    const Digraph& behind = step > 0 ? levels_.predecessors : levels_.successors;
    std::vector<std::vector<Vertex>> by_slot = prepare_sweep(step);
    const auto units_in = [&](Slot slot) -> std::vector<Vertex>& {
      return by_slot[static_cast<std::size_t>(slot)];
    };
    bool moved = false;
    Slot here = step > 0 ? 1 : (2 * levels_.partitions) - 1;
    for (Slot pairs = levels_.partitions - 1; pairs > 0 && work_left_ > 0; --pairs, here += 2 * step) {
      const Slot gap = here + step;
      const Slot next = gap + step;
      // What falls back stays between the two partitions only if it must.
      for (const Vertex unit : units_in(gap)) {
        const auto holds_it = [&](Vertex before) { return slots_[before] == here || slots_[before] == gap; };
        if (std::ranges::none_of(behind[unit], holds_it)) slots_[unit] = here - step;
      }
      std::vector<Vertex> candidates = std::move(units_in(here));
      candidates.insert(candidates.end(), units_in(next).begin(), units_in(next).end());
      moved = deal(candidates, gap, /*favour_early=*/step < 0) || moved;
      std::erase_if(candidates, [&](Vertex unit) { return slots_[unit] != next; });
      units_in(next) = std::move(candidates);
    }
    return moved;
  }

  /// Deals `candidates` between the slots on either side of `gap`. The source's side is the earlier.
  bool deal(const std::vector<Vertex>& candidates, Slot gap, bool favour_early) {
    network_.clear();
    free_.clear();
    for (const Vertex unit : candidates) {
      if (levels_.earliest[unit] > gap || levels_.latest[unit] < gap) continue;
      vertex_of_[unit] = network_.add_vertex();
      free_.push_back(unit);
    }
    spend(candidates.size());
    if (free_.empty()) return false;
    ++deals_;
    for (const Vertex unit : free_) constrain(unit, gap);
    const std::vector<bool> is_early = network_.solve(favour_early);
    bool moved = false;
    for (const Vertex unit : free_) {
      const Slot slot = is_early[std::exchange(vertex_of_[unit], no_vertex)] ? gap - 1 : gap + 1;
      moved = std::exchange(slots_[unit], slot) != slot || moved;
    }
    return moved;
  }

  /// A unit's vertex if it is free, the terminal of its side if it is fixed in one of the two partitions,
  /// else none.
  [[nodiscard]] Vertex side_of(Vertex unit, Slot gap) const {
    if (!is_supported(unit) || std::abs(slots_[unit] - gap) != 1) return no_vertex;
    if (vertex_of_[unit] != no_vertex) return vertex_of_[unit];
    return slots_[unit] < gap ? MinCut::source : MinCut::sink;
  }

  void constrain(Vertex unit, Slot gap) {
    const Vertex self = vertex_of_[unit];
    spend(levels_.predecessors[unit].size() + levels_.successors[unit].size());
    for (const Vertex before : levels_.predecessors[unit]) {
      const Vertex side = slots_[before] == gap ? MinCut::sink : side_of(before, gap);
      if (side != no_vertex) network_.add_arc(self, side, MinCut::infinite);
    }
    for (const Vertex after : levels_.successors[unit]) {
      if (slots_[after] == gap || side_of(after, gap) == MinCut::source)
        network_.add_arc(MinCut::source, self, MinCut::infinite);
    }
    for (const Vertex transfer : transfers_of_[unit]) {
      if (std::exchange(priced_in_[transfer], deals_) != deals_) price(transfer, gap);
    }
  }

  /// Charges `bytes` if `from` is early and any of `sides_` is late; or, with `is_mirrored`, the reverse.
  void charge(Vertex from, std::int64_t bytes, bool is_mirrored) {
    const auto link = [&](Vertex a, Vertex b, std::int64_t capacity) {
      network_.add_arc(is_mirrored ? b : a, is_mirrored ? a : b, capacity);
    };
    const Vertex decisive = is_mirrored ? MinCut::source : MinCut::sink;
    if (std::ranges::count(sides_, decisive) > 0) return link(from, decisive, bytes);
    if (sides_.size() == 1) return link(from, sides_.front(), bytes);
    const Vertex any = network_.add_vertex();
    link(from, any, bytes);
    for (const Vertex side : sides_) link(any, side, MinCut::infinite);
  }

  void price(Vertex index, Slot gap) {
    const Transfer& transfer = transfers_[index];
    bool leaves_both = transfer.is_returned;
    sides_.clear();
    spend(readers_[index].size());
    for (const Vertex reader : readers_[index]) {
      const Vertex side = side_of(reader, gap);
      if (side != no_vertex) sides_.push_back(side);
      leaves_both = leaves_both || side == no_vertex;
    }
    if (sides_.empty()) return;
    if (const Vertex producer = side_of(transfer.producer, gap); producer != no_vertex) {
      // Crossing makes it an input of the later partition, and an output of the earlier if it is none
      // already.
      charge(producer, leaves_both ? transfer.bytes : 2 * transfer.bytes, false);
    } else {
      charge(MinCut::source, transfer.bytes, false);
      charge(MinCut::sink, transfer.bytes, true);
    }
  }

  const Levels& levels_;
  std::vector<Transfer> transfers_;
  Digraph readers_;
  Digraph transfers_of_;
  std::vector<Slot> slots_;
  std::size_t work_left_ = 0;

  MinCut network_;
  std::vector<Vertex> free_;
  std::vector<Vertex> vertex_of_;
  std::vector<Vertex> sides_;
  /// By transfer, the latest deal that priced it.
  std::vector<std::size_t> priced_in_;
  std::size_t deals_ = 0;
};

}  // namespace

std::vector<Slot> optimize_boundaries(const Units& units, const Levels& levels) {
  return levels.partitions < 2 ? levels.latest : Optimizer(units, levels).run();
}

}  // namespace fxpart

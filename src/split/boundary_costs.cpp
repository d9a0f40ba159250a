#include "split/boundary_costs.hpp"

#include <algorithm>
#include <utility>

namespace fxpart {
namespace {

/// Sums of capacities must stay below MinCut::infinite. A tensor of over 64 GiB counts as that much.
constexpr std::int64_t largest_cost = std::int64_t{1} << 36U;

/// Options take the network's vertices after its two terminals.
constexpr Vertex first_option = 2;

/// What a value of unknown size is taken to cost: as much as the largest known one, and never nothing.
std::int64_t cost_of_unknown(const Dependencies& dependencies) {
  std::int64_t largest = 1;
  for (Vertex vertex = 0; vertex < dependencies.size(); ++vertex) {
    const Node node = dependencies.node(vertex);
    if (!node.is_state()) largest = std::max(largest, node.value().bytes());
  }
  return largest;
}

}  // namespace

BoundaryCosts::BoundaryCosts(const Units& units, const Levels& levels, const Digraph& layers)
    : levels_(levels), option_of_(units.size(), no_vertex) {
  const auto partition_unit = [&](Node node) {
    const Vertex unit = units.unit_of(node);
    return unit != no_vertex && levels.is_supported[unit] ? unit : no_vertex;
  };
  const auto can_move = [&](Node node) {
    return partition_unit(node) != no_vertex && levels.can_move(units.unit_of(node));
  };
  const std::int64_t unknown = cost_of_unknown(units.dependencies());
  std::vector<Arc> reads;
  std::vector<Arc> touches;
  for (Vertex vertex = 0; vertex < units.dependencies().size(); ++vertex) {
    const Node node = units.dependencies().node(vertex);
    if (node.is_state() || node.nested() != nullptr) continue;
    if (!can_move(node) && std::ranges::none_of(node.users(), can_move)) continue;
    Transfer transfer{std::min(node.value().known_bytes().value_or(unknown), largest_cost),
                      partition_unit(node), false};
    if (transfer.bytes == 0) continue;
    const auto index = static_cast<Vertex>(transfers_.size());
    if (can_move(node)) touches.emplace_back(transfer.producer, index);
    for (const Node user : node.users()) {
      if (units.dependencies().omits(user)) continue;
      const Vertex reader = partition_unit(user);
      transfer.always_leaves = transfer.always_leaves || reader == no_vertex;
      if (reader == no_vertex || reader == transfer.producer) continue;
      reads.emplace_back(index, reader);
      if (can_move(user)) touches.emplace_back(reader, index);
    }
    transfers_.push_back(transfer);
  }
  make_room_for_layers(reads.size(), layers.arc_count());
  const auto first_layer = static_cast<Vertex>(transfers_.size());
  transfers_.resize(transfers_.size() + layers.size(), {1, no_vertex, false});
  for (const auto& [layer, unit] : layers.arcs()) {
    reads.emplace_back(first_layer + layer, unit);
    touches.emplace_back(unit, first_layer + layer);
  }
  readers_ = Digraph(transfers_.size(), reads);
  transfers_of_ = Digraph(units.size(), touches);
  priced_at_.resize(transfers_.size());
}

/// Scales the tensors' costs so that one byte outweighs all layers, as far as the network's sums allow.
void BoundaryCosts::make_room_for_layers(std::size_t tensor_reads, std::size_t layer_members) {
  if (layer_members == 0 || transfers_.empty()) return;
  // A tensor is charged at most twice where it is made and twice for each read.
  const auto charges = static_cast<std::int64_t>(2 * (transfers_.size() + tensor_reads));
  const std::int64_t room =
      MinCut::infinite / 2 / charges / std::ranges::max(transfers_, {}, &Transfer::bytes).bytes;
  const std::int64_t scale = std::clamp<std::int64_t>(room, 1, static_cast<std::int64_t>(layer_members) + 1);
  for (Transfer& transfer : transfers_) transfer.bytes *= scale;
}

std::int64_t BoundaryCosts::total(const std::vector<Slot>& slots) const {
  std::int64_t total = 0;
  std::vector<Vertex> last_transfer_into(levels_.slot_count(), no_vertex);
  for (Vertex index = 0; index < transfers_.size(); ++index) {
    const auto& [bytes, producer, always_leaves] = transfers_[index];
    bool leaves = always_leaves;
    for (const Vertex reader : readers_[index]) {
      if (producer != no_vertex && slots[reader] == slots[producer]) continue;
      leaves = true;
      if (std::exchange(last_transfer_into[static_cast<std::size_t>(slots[reader])], index) != index)
        total += bytes;
    }
    if (leaves && producer != no_vertex) total += bytes;
  }
  return total;
}

void BoundaryCosts::choose(std::span<const Option> options, bool favour_early, std::vector<Slot>& slots) {
  if (options.empty()) return;
  options_ = options;
  slots_ = &slots;
  network_.clear();
  for (const Option& option : options) option_of_[option.unit] = network_.add_vertex() - first_option;
  const std::size_t call = work_ += options.size();
  for (const auto& [unit, early, late] : options) {
    work_ += levels_.predecessors[unit].size() + levels_.successors[unit].size();
    for (const Vertex before : levels_.predecessors[unit]) constrain(before, unit);
    for (const Vertex after : levels_.successors[unit]) {
      if (option_of_[after] == no_vertex) constrain(unit, after);
    }
    for (const Vertex index : transfers_of_[unit]) {
      if (priced_at_[index] == call) continue;
      priced_at_[index] = call;
      work_ += readers_[index].size();
      price_inputs(transfers_[index], readers_[index]);
      price_output(transfers_[index], readers_[index]);
    }
  }
  const std::vector<bool> is_early = network_.solve(favour_early);
  for (const auto& [unit, early, late] : options) {
    slots[unit] = is_early[first_option + option_of_[unit]] ? early : late;
    option_of_[unit] = no_vertex;
  }
}

BoundaryCosts::Place BoundaryCosts::place_of(Vertex unit) const {
  if (unit == no_vertex) return {no_vertex, -1, -1};
  const Vertex option = option_of_[unit];
  if (option == no_vertex) return {no_vertex, (*slots_)[unit], (*slots_)[unit]};
  return {first_option + option, options_[option].early, options_[option].late};
}

void BoundaryCosts::constrain(Vertex before, Vertex after) {
  const Place first = place_of(before);
  const Place second = place_of(after);
  if (first.late <= second.early) return;
  network_.add_arc(second.vertex == no_vertex ? MinCut::source : second.vertex,
                   first.vertex == no_vertex ? MinCut::sink : first.vertex, MinCut::infinite);
}

/// Charges `bytes` if `from` is early and any of `charged_` is late; or, with `is_mirrored`, the reverse.
void BoundaryCosts::charge(Vertex from, std::int64_t bytes, bool is_mirrored) {
  const auto link = [&](Vertex a, Vertex b, std::int64_t capacity) {
    network_.add_arc(is_mirrored ? b : a, is_mirrored ? a : b, capacity);
  };
  if (charged_.empty()) return;
  if (charged_.size() == 1) return link(from, charged_.front(), bytes);
  const Vertex any = network_.add_vertex();
  link(from, any, bytes);
  for (const Vertex vertex : charged_) link(any, vertex, MinCut::infinite);
}

/// Each partition that reads a tensor, and does not make it, pays once.
void BoundaryCosts::price_inputs(const Transfer& transfer, std::span<const Vertex> readers) {
  presences_.clear();
  for (const Vertex reader : readers) {
    if (option_of_[reader] == no_vertex) continue;
    const Place place = place_of(reader);
    presences_.push_back({place.early, When::if_early, place.vertex});
    presences_.push_back({place.late, When::if_late, place.vertex});
  }
  // Fixed readers matter only where the producer or another reader may be, and a tensor may have very many.
  const Place producer = place_of(transfer.producer);
  Slot lowest = producer.vertex != no_vertex ? producer.late : static_cast<Slot>(levels_.slot_count());
  Slot highest = producer.late;
  for (const Presence& presence : presences_) {
    lowest = std::min(lowest, presence.slot);
    highest = std::max(highest, presence.slot);
  }
  for (const Vertex reader : readers) {
    const Slot slot = (*slots_)[reader];
    if (option_of_[reader] == no_vertex && lowest <= slot && slot <= highest)
      presences_.push_back({slot, When::always, no_vertex});
  }
  std::ranges::sort(presences_);
  for (auto first = presences_.begin(); first != presences_.end();) {
    const auto last = std::find_if(first, presences_.end(), [&](const Presence& other) {
      return other.slot != first->slot || (other.when != first->when && first->when != When::always);
    });
    price_input(transfer, {first, last});
    first = last;
  }
}

/// `group` holds the readers that share a slot and a `when`. If one reader is always in the slot, it holds
/// all of that slot's readers. The early and the late readers of a slot are charged separately. That may
/// overestimate the cost, but lets a minimum cut express it.
void BoundaryCosts::price_input(const Transfer& transfer, std::span<const Presence> group) {
  const Place producer = place_of(transfer.producer);
  const auto [slot, when, first_vertex] = group.front();
  // A producer that can be no earlier than its reader's slot is in it.
  if (producer.early == slot) return;
  const Vertex unless_late = producer.late == slot ? producer.vertex : MinCut::source;
  if (when == When::always) return network_.add_arc(unless_late, MinCut::sink, transfer.bytes);
  charged_.clear();
  for (const Presence& presence : group) charged_.push_back(presence.vertex);
  charge(when == When::if_early ? MinCut::sink : unless_late, transfer.bytes, when == When::if_early);
}

/// The partition that makes a tensor pays unless all its readers are there too.
void BoundaryCosts::price_output(const Transfer& transfer, std::span<const Vertex> readers) {
  if (transfer.producer == no_vertex || transfer.always_leaves) return;
  const Place producer = place_of(transfer.producer);
  bool may_stay_early = true;
  bool stays_late = true;
  charged_.clear();
  for (const Vertex reader : readers) {
    const Place place = place_of(reader);
    may_stay_early = may_stay_early && place.early == producer.early;
    stays_late = stays_late && place.late == producer.late;
    if (place.vertex != no_vertex) charged_.push_back(place.vertex);
  }
  const Vertex self = producer.vertex == no_vertex ? MinCut::source : producer.vertex;
  if (!stays_late) network_.add_arc(MinCut::source, self, transfer.bytes);
  if (may_stay_early) {
    charge(self, transfer.bytes, false);
  } else {
    network_.add_arc(self, MinCut::sink, transfer.bytes);
  }
}

}  // namespace fxpart

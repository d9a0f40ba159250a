#include "diff/pairing.hpp"

#include <algorithm>
#include <array>

namespace fxpart {
namespace {

/// Hashes of a unit's key with, in turn: its facts, reads and readers; its facts and reads; its reads; its
/// facts; nothing.
using Likenesses = std::array<std::size_t, 5>;
constexpr std::size_t likenesses_with_reads = 3;

std::size_t mixed(std::size_t a, std::size_t b) {
  const std::array parts{a, b};
  // The standard hash of a number is the number, and that of text is well mixed.
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(parts.data()), sizeof parts});
}

class Hashes {
 public:
  explicit Hashes(const Outline& outline)
      : units_(outline.units()), facts_(units_.size()), future_(units_.size()) {
    for (std::size_t unit = units_.size(); unit-- > 0;) {
      facts_[unit] = mixed(units_[unit].key, outline.facts(unit).hash());
      const auto bytes = static_cast<std::size_t>(units_[unit].nodes.back().value().bytes());
      future_[unit] = mixed(mixed(future_[unit], facts_[unit]), bytes);
      for (std::size_t position = 0; const Port read : units_[unit].reads)
        future_[read.unit] += mixed(future_[unit], position++);
    }
  }

  template <class Partner>
  [[nodiscard]] Likenesses likenesses(std::size_t unit, const Partner& partner) const {
    const Node first = units_[unit].nodes.front();
    std::size_t reads = first.op() == Op::placeholder ? std::hash<std::string_view>()(first.name()) : 0;
    for (const auto [producer, result] : units_[unit].reads)
      reads = mixed(mixed(reads, partner(producer)), result);
    const std::size_t key = mixed(units_[unit].key, 0);
    return {mixed(future_[unit], reads), mixed(facts_[unit], reads), mixed(key, reads), facts_[unit], key};
  }

 private:
  std::span<const Unit> units_;
  std::vector<std::size_t> facts_;
  /// Covers all that a unit leads to, which alone tells two equal calls on the same values apart.
  std::vector<std::size_t> future_;
};

/// The units of the second graph, by one likeness. Each is passed over only once after it is taken.
class Candidates {
 public:
  void add(std::size_t likeness, std::size_t unit) { entries_.emplace_back(likeness, unit); }

  void seal() {
    std::ranges::sort(entries_);
    skipped_.resize(entries_.size());
  }

  template <class IsFree>
  std::size_t first_free(std::size_t likeness, const IsFree& is_free) {
    const auto start =
        static_cast<std::size_t>(std::ranges::lower_bound(entries_, Entry(likeness, 0)) - entries_.begin());
    if (start == entries_.size()) return no_unit;
    for (std::size_t& skipped = skipped_[start]; start + skipped < entries_.size(); ++skipped) {
      const auto [found, unit] = entries_[start + skipped];
      if (found != likeness) break;
      if (is_free(unit)) return unit;
    }
    return no_unit;
  }

 private:
  using Entry = std::pair<std::size_t, std::size_t>;

  std::vector<Entry> entries_;
  std::vector<std::size_t> skipped_;
};

}  // namespace

Pairing pair_units(const Outline& before, const Outline& after) {
  Pairing pairing{std::vector(before.units().size(), no_unit), std::vector(after.units().size(), no_unit)};
  const Hashes old_hashes(before);
  const Hashes new_hashes(after);
  std::array<Candidates, std::tuple_size_v<Likenesses>> candidates;
  // For each key, how many more unpaired units the first graph has left than the second.
  std::unordered_map<std::size_t, std::ptrdiff_t> surplus;
  for (const Unit& unit : before.units()) ++surplus[unit.key];
  for (std::size_t unit = 0; unit < after.units().size(); ++unit) {
    --surplus[after.units()[unit].key];
    const Likenesses likenesses = new_hashes.likenesses(unit, std::identity());
    for (std::size_t i = 0; i < likenesses.size(); ++i) candidates.at(i).add(likenesses.at(i), unit);
  }
  for (Candidates& list : candidates) list.seal();

  // What stands for each unit in its readers' reads. One that was removed hands on what it read.
  std::vector<std::size_t> stand_in(before.units().size(), no_unit);
  for (std::size_t unit = 0; unit < before.units().size(); ++unit) {
    const Unit& own = before.units()[unit];
    const Likenesses likenesses =
        old_hashes.likenesses(unit, [&](std::size_t read) { return stand_in[read]; });
    const auto is_free = [&](std::size_t other) { return pairing.before_of[other] == no_unit; };
    // While some of this key must go without a partner, a loose likeness would take another's.
    const std::size_t usable = surplus[own.key] > 0 ? likenesses_with_reads : likenesses.size();
    std::size_t& partner = pairing.after_of[unit];
    for (std::size_t i = 0; i < usable && partner == no_unit; ++i)
      partner = candidates.at(i).first_free(likenesses.at(i), is_free);
    if (partner != no_unit) {
      pairing.before_of[partner] = unit;
      stand_in[unit] = partner;
    } else {
      --surplus[own.key];
      if (!own.reads.empty()) stand_in[unit] = stand_in[own.reads.front().unit];
    }
  }
  return pairing;
}

}  // namespace fxpart

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

namespace fxpart {

/// A hash map from borrowed text, with open addressing. Loading a large graph is mostly looking names up, and
/// std::unordered_map spends a cache miss or two more on each. Boost has a flat map only from 1.81.
template <class T>
class NameMap {
 public:
  using Entry = std::pair<std::string_view, T>;

  /// Null if absent. Valid until the next insertion.
  [[nodiscard]] const Entry* find(std::string_view name) const {
    const std::uint32_t number = slots_.empty() ? 0 : slots_[probe(name, hash_of(name))].number;
    return number == 0 ? nullptr : &entries_[number - 1];
  }

  /// The entry for `name`. If there is none, `make()` gives it, with a key equal to `name` that will last.
  template <class Make>
  const Entry& find_or_add(std::string_view name, const Make& make) {
    if (2 * entries_.size() >= slots_.size()) grow();
    const std::uint32_t hash = hash_of(name);
    Slot& slot = slots_[probe(name, hash)];
    if (slot.number == 0) {
      entries_.push_back(make());
      slot = {hash, static_cast<std::uint32_t>(entries_.size())};
    }
    return entries_[slot.number - 1];
  }

  /// In the order added. The values may be changed, the keys not.
  std::vector<Entry>& entries() { return entries_; }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    /// The entry's index plus one, or 0 if the slot is free.
    std::uint32_t number = 0;
  };

  static std::uint32_t hash_of(std::string_view name) {
    return static_cast<std::uint32_t>(std::hash<std::string_view>()(name));
  }

  [[nodiscard]] std::size_t probe(std::string_view name, std::uint32_t hash) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = hash & mask;
    while (slots_[at].number != 0 &&
           (slots_[at].hash != hash || entries_[slots_[at].number - 1].first != name))
      at = (at + 1) & mask;
    return at;
  }

  void grow() {
    const std::vector<Slot> old =
        std::exchange(slots_, std::vector<Slot>(std::max<std::size_t>(16, 2 * slots_.size())));
    const std::size_t mask = slots_.size() - 1;
    for (const Slot slot : old) {
      if (slot.number == 0) continue;
      std::size_t at = slot.hash & mask;
      while (slots_[at].number != 0) at = (at + 1) & mask;
      slots_[at] = slot;
    }
  }

  std::vector<Slot> slots_;
  std::vector<Entry> entries_;
};

}  // namespace fxpart

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace fxpart {

/// Finds a number by a name that the caller stores: `name_of(number)` gives it back. It is a hash table with
/// open addressing. Loading a large graph is mostly looking names up, and std::unordered_map spends a cache
/// miss or two more on each. Boost has a flat map only from 1.81.
class HashIndex {
 public:
  static std::uint32_t hash_of(std::string_view name) {
    return static_cast<std::uint32_t>(std::hash<std::string_view>()(name));
  }

  template <class NameOf>
  [[nodiscard]] std::optional<std::uint32_t> find(std::string_view name, const NameOf& name_of) const {
    const std::uint32_t found = slots_.empty() ? 0 : slots_[probe(name, hash_of(name), name_of)].successor;
    return found != 0 ? std::optional(found - 1) : std::nullopt;
  }

  /// If the name is absent, `add(hash)` stores it and returns its number.
  template <class NameOf, class Add>
  std::uint32_t find_or_add(std::string_view name, const NameOf& name_of, const Add& add) {
    if (2 * size_ >= slots_.size()) grow();
    const std::uint32_t hash = hash_of(name);
    Slot& slot = slots_[probe(name, hash, name_of)];
    if (slot.successor == 0) {
      slot = {hash, static_cast<std::uint32_t>(add(hash) + 1)};
      ++size_;
    }
    return slot.successor - 1;
  }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    /// The number plus one, or 0 if the slot is free.
    std::uint32_t successor = 0;
  };

  template <class NameOf>
  [[nodiscard]] std::size_t probe(std::string_view name, std::uint32_t hash, const NameOf& name_of) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = hash & mask;
    while (slots_[at].successor != 0 &&
           (slots_[at].hash != hash || name_of(slots_[at].successor - 1) != name))
      at = (at + 1) & mask;
    return at;
  }

  void grow() {
    // While a table is small, rehashing costs more than the spare room.
    constexpr std::size_t small = 4096;
    const std::size_t size = std::max<std::size_t>(16, slots_.size() * (slots_.size() < small ? 4 : 2));
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(size));
    const std::size_t mask = slots_.size() - 1;
    for (const Slot slot : old) {
      if (slot.successor == 0) continue;
      std::size_t at = slot.hash & mask;
      while (slots_[at].successor != 0) at = (at + 1) & mask;
      slots_[at] = slot;
    }
  }

  std::vector<Slot> slots_;
  std::size_t size_ = 0;
};

}  // namespace fxpart

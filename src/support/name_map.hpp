#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "support/hash_index.hpp"

namespace fxpart {

/// A hash map from borrowed text.
template <class T>
class NameMap {
 public:
  using Entry = std::pair<std::string_view, T>;

  /// Null if absent. Valid until the next insertion.
  [[nodiscard]] const Entry* find(std::string_view name) const {
    const std::optional<std::uint32_t> number = index_.find(name, NameOf{&entries_});
    return number ? &entries_[*number] : nullptr;
  }

  /// The entry for `name`. If there is none, `make()` gives it, with a key equal to `name` that will last.
  template <class Make>
  const Entry& find_or_add(std::string_view name, const Make& make) {
    const std::uint32_t number = index_.find_or_add(name, NameOf{&entries_}, [&](std::uint32_t /*hash*/) {
      entries_.push_back(make());
      return entries_.size() - 1;
    });
    return entries_[number];
  }

 private:
  struct NameOf {
    const std::vector<Entry>* entries;
    std::string_view operator()(std::uint32_t number) const { return (*entries)[number].first; }
  };

  HashIndex index_;
  std::vector<Entry> entries_;
};

}  // namespace fxpart

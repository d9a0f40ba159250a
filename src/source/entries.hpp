#pragma once

#include <cstddef>
#include <string>
#include <unordered_map>

#include "fxpart/source_partition.hpp"

namespace fxpart {

/// Gives each distinct source one entry in a result.
class EntryIndex {
 public:
  /// Borrows a result that has no entries yet.
  explicit EntryIndex(SourcePartitions& result) : result_(result) {}

  /// The index of the entry for `source`, which is added if it is new.
  std::size_t find_or_add(const Source& source) {
    const auto [found, is_new] = by_text_.try_emplace(source.text(), result_.entries.size());
    if (is_new) result_.entries.push_back({source.text(), {}});
    return found->second;
  }

 private:
  SourcePartitions& result_;
  std::unordered_map<std::string, std::size_t> by_text_;
};

}  // namespace fxpart

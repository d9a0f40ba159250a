#pragma once

#include <algorithm>

#include "fxpart/source_partition.hpp"

namespace fxpart {

/// The index of the entry for `source`, which is added if it is new.
inline std::size_t entry_for(SourcePartitions& result, const Source& source) {
  const auto found = std::ranges::find(result.entries, source.text(), &SourcePartitions::Entry::source);
  const auto index = static_cast<std::size_t>(found - result.entries.begin());
  if (found == result.entries.end()) result.entries.push_back({source.text(), {}});
  return index;
}

}  // namespace fxpart

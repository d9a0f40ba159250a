#pragma once

#include <algorithm>
#include <vector>

namespace fxpart {

/// Puts items in order, each once. For nodes that is graph order.
template <typename Item>
void sort_unique(std::vector<Item>& items) {
  if (!std::ranges::is_sorted(items)) std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

}  // namespace fxpart

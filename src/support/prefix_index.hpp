#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/sort_unique.hpp"

namespace fxpart {

/// Files values under dotted names, and finds them by a name or by its leading parts.
template <class Value>
class PrefixIndex {
 public:
  /// The list of values under `name`, to add to. It stays valid as long as the index.
  std::vector<Value>& operator[](std::string_view name) { return lists_[with_dot(name)]; }

  /// Ascending and without repeats: the values under `prefix`, or under a name that continues it with a dot.
  [[nodiscard]] std::vector<Value> under(std::string_view prefix) const {
    const std::string start = with_dot(prefix);
    std::vector<Value> values;
    for (auto list = lists_.lower_bound(start); list != lists_.end() && list->first.starts_with(start);
         ++list)
      values.insert(values.end(), list->second.begin(), list->second.end());
    sort_unique(values);
    return values;
  }

  /// Whether some name is `prefix`, or continues it with a dot.
  [[nodiscard]] bool has(std::string_view prefix) const {
    const std::string start = with_dot(prefix);
    const auto list = lists_.lower_bound(start);
    return list != lists_.end() && list->first.starts_with(start);
  }

  /// The values under exactly that name, in the order added.
  [[nodiscard]] std::vector<Value> at(std::string_view name) const {
    const auto list = lists_.find(with_dot(name));
    return list != lists_.end() ? list->second : std::vector<Value>();
  }

 private:
  static std::string with_dot(std::string_view name) { return std::string(name).append("."); }

  std::map<std::string, std::vector<Value>, std::less<>> lists_;
};

}  // namespace fxpart

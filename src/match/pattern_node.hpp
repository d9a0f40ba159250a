#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/pattern.hpp"

namespace fxpart::detail {

/// One node of a Pattern. Nodes may be shared, so a pattern is a DAG in memory.
struct PatternNode {
  enum class Kind : std::uint8_t { any, named, call, list, either, or_none, tested, outputs };
  enum class Count : std::uint8_t { one, optional, repeated };

  Kind kind = Kind::any;
  /// Arguments, items, alternatives or roots; or the one pattern that is named, tested or may be None. A bare
  /// capture has none.
  std::vector<Pattern> children{};
  /// Of a capture. One that starts with `#` is hidden from the user.
  std::string name{};

  std::vector<std::string> sources{};
  Pattern::Keywords keywords{};
  Count count = Count::one;

  /// The last child of a list stands for all remaining items.
  bool is_open = false;

  /// A tested node has a condition, or else a test that `name` describes.
  std::optional<Condition> condition{};
  NodeFilter test{};

  /// Of the tree that the DAG stands for.
  std::size_t depth = 1;
  std::size_t size = 1;
};

/// Parallel to the enumerators.
constexpr std::array<std::string_view, 16> subject_names{
    "dtype",   "module", "sole_user", "rank",  "users",  "value", "state",      "from_state",
    "literal", "shared", "size",      "numel", "static", "user",  "broadcasts", "earliest"};
constexpr std::array<std::string_view, 6> comparison_symbols{"=", "!=", "<", "<=", ">", ">="};

constexpr bool takes_sizes(Condition::Subject subject) {
  return subject == Condition::Subject::size || subject == Condition::Subject::numel;
}
constexpr bool takes_names(Condition::Subject subject) {
  return subject <= Condition::Subject::sole_user || subject == Condition::Subject::user;
}
constexpr bool takes_values(Condition::Subject subject) {
  return subject <= Condition::Subject::value || takes_sizes(subject) || takes_names(subject);
}

/// Throws QueryError if the condition makes no sense. Drops `torch.` from its dtypes.
void normalize(Condition& condition);

}  // namespace fxpart::detail

#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "match/pattern_node.hpp"
#include "ops/operators.hpp"

namespace fxpart {

/// What a part of a pattern is matched against: a node, a constant or a list. It is absent if the call has no
/// such argument.
struct Operand {
  Node node{};
  const Argument* argument = nullptr;
  /// The call that it belongs to, and its name or else its position there.
  Node owner{};
  std::string_view parameter{};
  std::size_t position = 0;

  [[nodiscard]] bool is_absent() const { return !node && argument == nullptr; }
  [[nodiscard]] bool is_none() const { return !node && (argument == nullptr || argument->is_none()); }
  /// The node to blame.
  [[nodiscard]] Node place() const { return node ? node : owner; }
  /// Such as "relu is aten.relu.default" or "hardtanh has max_val=1".
  [[nodiscard]] std::string describe() const;
};

bool satisfies(const Operand& operand, const Condition& condition, const Operators& operators);
/// Throws QueryError unless the condition makes sense and is on a tensor alone: its type or its shape.
Condition checked_tensor_condition(Condition condition);
/// For such a condition. Unset if the graph does not record enough, or a symbolic size leaves it open.
std::optional<bool> judge_tensor(Node tensor, const Condition& condition, const Operators& operators);
/// As it is written, such as `size[-1]%8=0`. `label` stands in for the subject's name.
std::string describe_condition(const Condition& condition, std::string_view label = {});
/// For an operand that does not satisfy the condition.
std::string describe_failure(const Operand& operand, const Condition& condition);

}  // namespace fxpart

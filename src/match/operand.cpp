#include "match/operand.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "graph/module_stack.hpp"
#include "graph/values.hpp"
#include "match/qdq_values.hpp"
#include "match/sizes.hpp"
#include "match/weights.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

using Subject = Condition::Subject;

std::optional<long double> number_in(const Argument& argument) {
  if (const auto* integer = argument.get_if<std::int64_t>()) return static_cast<long double>(*integer);
  if (const auto* real = argument.get_if<double>()) return *real;
  return std::nullopt;
}

/// `comparison` is never `not_equal`.
bool compares(const Argument& actual, Comparison comparison, const Argument& wanted) {
  const auto* items = actual.get_if<Argument::List>();
  if (items != nullptr && number_in(wanted)) {
    return !items->empty() && std::ranges::all_of(*items, [&](const Argument& item) {
      return compares(item, comparison, wanted);
    });
  }
  const auto a = number_in(actual);
  const auto b = number_in(wanted);
  if (!a || !b) {
    const auto* literal = actual.get_if<Literal>();
    return actual == wanted || (literal != nullptr && Argument(literal->text) == wanted);
  }
  switch (comparison) {
    case Comparison::less:
      return *a < *b;
    case Comparison::less_equal:
      return *a <= *b;
    case Comparison::greater:
      return *a > *b;
    case Comparison::greater_equal:
      return *a >= *b;
    default:
      return *a == *b || (std::isnan(*a) && std::isnan(*b));
  }
}

/// The node whose recorded value answers for `node`. `convert_pt2e` records none for its dequantize nodes,
/// but they have the shape of the tensor behind them, and its dtype unless that is stored quantized.
Node described_by(Node node, Subject subject, const Operators& operators) {
  while (node.value().kind == ValueKind::unknown && operators[node].role == Role::dequantize) {
    const Node source = requantized_source(node, operators);
    const Node behind = source || subject == Subject::dtype ? source : first_operand(node);
    if (!behind) break;
    node = behind;
  }
  return node;
}

/// PyTorch's dequantize operators return float32 unless they are told otherwise.
std::string_view dtype_of(Node node, const Operators& operators) {
  const Operator& op = operators[node];
  if (!node.value().dtype.empty() || op.role != Role::dequantize) return node.value().dtype;
  const Argument* asked = op.argument(node, "out_dtype");
  return asked != nullptr && asked->is_none() ? "float32" : "";
}

bool holds_for(const Operand& operand, Subject subject, Comparison comparison, const Argument& wanted,
               const Operators& operators) {
  const Node node = operand.node;
  if (subject == Subject::value)
    return !node &&
           compares(operand.argument != nullptr ? *operand.argument : Argument(), comparison, wanted);
  if (!node) return false;
  const auto* name = wanted.get_if<std::string>();
  switch (subject) {
    case Subject::dtype:
      return dtype_of(described_by(node, subject, operators), operators) == *name;
    case Subject::module:
      return in_modules(node, std::span(name, 1));
    case Subject::sole_user:
      return node.users().size() == 1 && operators[node.users().front()].answers_to(*name);
    case Subject::user:
      return std::ranges::any_of(node.users(), [&](Node user) { return operators[user].answers_to(*name); });
    case Subject::rank: {
      const std::optional<std::vector<Dim>>& shape = described_by(node, subject, operators).value().shape;
      return shape && compares(shape->size(), comparison, wanted);
    }
    default:
      return compares(node.users().size(), comparison, wanted);
  }
}

/// Unset if a shape is not recorded.
std::optional<bool> broadcasts(Node call, const Operators& operators) {
  const std::optional<std::vector<Dim>>& shape = call.value().shape;
  if (!shape) return std::nullopt;
  bool is_certain = true;
  for (const Node input : call.inputs()) {
    const Value& value = described_by(input, Subject::broadcasts, operators).value();
    if (value.shape && value.shape != shape) return true;
    if (!value.shape && may_be_tensor(value)) is_certain = false;
  }
  return is_certain ? std::optional(false) : std::nullopt;
}

bool is_earliest(const Operand& operand) {
  return !operand.owner ||
         std::ranges::none_of(operand.owner.inputs(), [&](Node input) { return input < operand.node; });
}

std::string actual_of(const Operand& operand, Subject subject) {
  const Node node = operand.node;
  if (!node || subject == Subject::value || subject == Subject::literal) return operand.describe();
  const Value& value = node.value();
  switch (subject) {
    case Subject::dtype:
      return value.dtype.empty() ? fmt::format("{} has no recorded dtype", node.name())
                                 : fmt::format("{} is {}", node.name(), value.dtype);
    case Subject::rank:
      return value.shape ? fmt::format("{} has rank {}", node.name(), value.shape->size())
                         : fmt::format("{} has no recorded shape", node.name());
    case Subject::size:
    case Subject::numel:
    case Subject::static_shape:
    case Subject::broadcasts:
      return value.shape ? fmt::format("{} is {}", node.name(), to_string(value))
                         : fmt::format("{} has no recorded shape", node.name());
    case Subject::module:
      return fmt::format("{} lies in '{}'", node.name(), innermost_path(node));
    case Subject::sole_user:
    case Subject::user:
    case Subject::users:
      return node.users().size() == 1
                 ? fmt::format("{} is read by {} alone", node.name(), node.users().front().name())
                 : fmt::format("{} has {}", node.name(), text::counted(node.users().size(), "user"));
    default:
      return operand.describe();
  }
}

}  // namespace

std::string Operand::describe() const {
  if (node) {
    if (node.is_state())
      return fmt::format("{} is the {} {}", node.name(), to_string(node.state().kind), node.state().name);
    return fmt::format("{} is {}", node.name(),
                       node.is_call() ? called_target(node) : "an input of the graph");
  }
  const std::string label =
      parameter.empty() ? fmt::format("argument {}", position + 1) : std::string(parameter);
  if (argument == nullptr)
    return fmt::format("{} has no {}{}", owner.name(), parameter.empty() ? "" : "argument ", label);
  return fmt::format("{} has {}={}", owner.name(), label, to_string(*argument, owner));
}

bool satisfies(const Operand& operand, const Condition& condition, const Operators& operators) {
  const bool is_negated = condition.comparison == Comparison::not_equal;
  switch (condition.subject) {
    case Subject::shared:
      return true;
    case Subject::state:
      return (operand.node && operand.node.is_state()) != is_negated;
    case Subject::from_state:
      return static_cast<bool>(trace_to_state(operand.node, operators)) != is_negated;
    case Subject::size:
    case Subject::numel:
    case Subject::static_shape:
      return operand.node &&
             judge_sizes(described_by(operand.node, condition.subject, operators), condition).value_or(false);
    case Subject::broadcasts:
      return operand.node && broadcasts(operand.node, operators) == !is_negated;
    case Subject::earliest:
      return operand.node && is_earliest(operand) != is_negated;
    case Subject::literal:
      return (!operand.node && operand.argument != nullptr && !mentions_node(*operand.argument)) !=
             is_negated;
    default:
      // A misspelled argument name fails every comparison, even `!=`.
      if (operand.is_absent() && !operand.parameter.empty()) return false;
      return is_negated != std::ranges::any_of(condition.values, [&](const Argument& wanted) {
               return holds_for(operand, condition.subject,
                                is_negated ? Comparison::equal : condition.comparison, wanted, operators);
             });
  }
}

Condition checked_tensor_condition(Condition condition) {
  detail::normalize(condition);
  const Subject subject = condition.subject;
  if (subject == Subject::dtype || subject == Subject::rank || subject == Subject::static_shape ||
      detail::takes_sizes(subject))
    return condition;
  throw QueryError(fmt::format("{} is no condition on a tensor's type or shape; write it in a pattern",
                               describe_condition(condition)));
}

std::optional<bool> judge_tensor(Node tensor, const Condition& condition, const Operators& operators) {
  const Subject subject = condition.subject;
  if (subject != Subject::dtype && subject != Subject::rank) return judge_sizes(tensor, condition);
  if (subject == Subject::dtype ? tensor.value().dtype.empty() : !tensor.value().shape) return std::nullopt;
  return satisfies({.node = tensor}, condition, operators);
}

std::string describe_condition(const Condition& condition, std::string_view label) {
  std::string subject(label.empty() ? detail::subject_names.at(static_cast<std::size_t>(condition.subject))
                                    : label);
  if (!detail::takes_values(condition.subject))
    return condition.comparison == Comparison::not_equal ? "!" + subject : subject;
  if (condition.axis) subject += fmt::format("[{}]", *condition.axis);
  if (condition.modulus != 0) subject += fmt::format("%{}", condition.modulus);
  std::vector<std::string> values;
  for (const Argument& value : condition.values) {
    values.push_back(detail::takes_names(condition.subject) ? *value.get_if<std::string>()
                                                            : to_string(value));
  }
  return fmt::format("{}{}{}", subject,
                     detail::comparison_symbols.at(static_cast<std::size_t>(condition.comparison)),
                     fmt::join(values, "|"));
}

std::string describe_failure(const Operand& operand, const Condition& condition) {
  return fmt::format(
      "{}, and the pattern needs {}", actual_of(operand, condition.subject),
      describe_condition(condition, condition.subject == Subject::value ? operand.parameter : ""));
}

}  // namespace fxpart

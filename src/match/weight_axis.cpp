#include "match/weight_axis.hpp"

#include <algorithm>
#include <ranges>
#include <vector>

#include "graph/calls.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// An axis counted from the end, so that it stays the same where leading axes come and go: 1 is the last.
using AxisFromEnd = std::optional<std::int64_t>;

std::span<const Dim> dims_of(Node tensor) {
  const std::optional<std::vector<Dim>>& shape = tensor.value().shape;
  return shape ? std::span<const Dim>(*shape) : std::span<const Dim>();
}

AxisFromEnd axis_at_operator(Node call, Node weight, const Operator& op) {
  const std::int64_t rank = std::ssize(dims_of(weight));
  const auto is_at = [&](std::size_t position) {
    const Argument* argument = op.argument(call, position);
    return argument != nullptr && call.resolve(*argument) == weight;
  };
  if (op.family.find("conv") != text::npos) {
    const Argument* flag = op.argument(call, "transposed");
    const bool is_transposed =
        op.family.starts_with("conv_transpose") || (flag != nullptr && *flag == Argument(true));
    return is_transposed ? rank - 1 : rank;
  }
  if (text::is_one_of(op.family, {"linear", "embedding", "embedding_bag"})) return rank;
  const bool adds_first = text::is_one_of(op.family, {"addmm", "baddbmm"});
  if (!adds_first && !text::is_one_of(op.family, {"mm", "bmm", "matmul"}) &&
      op.family.find("grouped_mm") == text::npos)
    return std::nullopt;
  const std::size_t left = adds_first ? 1 : 0;
  if (is_at(left + 1)) return 1;
  return is_at(left) ? AxisFromEnd(2) : std::nullopt;
}

AxisFromEnd from_end(const Argument* axis, std::int64_t rank) {
  const auto* number = axis != nullptr ? axis->get_if<std::int64_t>() : nullptr;
  if (number == nullptr || *number < -rank || *number >= rank) return std::nullopt;
  return *number < 0 ? -*number : rank - *number;
}

/// Where an axis of a view's result lies in its input.
AxisFromEnd axis_before(Node view, std::int64_t axis, const Operator& op) {
  const std::span<const Dim> result = dims_of(view);
  const std::span<const Dim> input = dims_of(first_operand(view));
  const std::int64_t rank = std::ssize(result);
  if (axis < 1 || axis > rank || axis > std::ssize(input)) return std::nullopt;
  if (op.family == "permute") {
    const Argument* order = op.argument(view, 1);
    const auto* axes = order != nullptr ? order->get_if<Argument::List>() : nullptr;
    if (axes == nullptr || axes->size() != result.size()) return std::nullopt;
    return from_end(&(*axes)[static_cast<std::size_t>(rank - axis)], rank);
  }
  if (text::is_one_of(op.family, {"transpose", "swapaxes"})) {
    const AxisFromEnd one = from_end(op.argument(view, 1), rank);
    const AxisFromEnd other = from_end(op.argument(view, 2), rank);
    if (one == axis) return other;
    return other == axis ? one : axis;
  }
  if (op.family == "numpy_T") return rank + 1 - axis;
  if (text::is_one_of(op.family, {"t", "mT"})) return axis <= 2 ? 3 - axis : axis;
  const auto kept = static_cast<std::size_t>(axis);
  const bool keeps_its_place =
      op.family != "movedim" && std::ranges::equal(result.last(kept), input.last(kept));
  return keeps_its_place ? AxisFromEnd(axis) : std::nullopt;
}

}  // namespace

std::optional<std::size_t> output_channel_axis(Node weight, Node reader, const Region& region,
                                               const Operators& operators) {
  const auto only_moves = [&](Node call, Node moved) {
    const Operator& op = operators[call];
    return first_operand(call) == moved &&
           (op.is_view_or_cast() || text::is_one_of(op.family, {"index", "index_select"}));
  };
  std::vector<Node> views;
  Node moved = weight;
  while (only_moves(reader, moved)) {
    views.push_back(moved = reader);
    const auto next = std::ranges::find_if(moved.users(), [&](Node user) {
      return region.contains(user) && operators[user].role != Role::assertion;
    });
    if (next == moved.users().end()) return std::nullopt;
    reader = *next;
  }
  AxisFromEnd axis = axis_at_operator(reader, moved, operators[reader]);
  for (const Node view : std::views::reverse(views)) {
    if (axis) axis = axis_before(view, *axis, operators[view]);
  }
  const std::int64_t rank = std::ssize(dims_of(weight));
  if (!axis || *axis < 1 || *axis > rank) return std::nullopt;
  return static_cast<std::size_t>(rank - *axis);
}

}  // namespace fxpart

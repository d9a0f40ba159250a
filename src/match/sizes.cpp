#include "match/sizes.hpp"

#include <algorithm>
#include <span>

#include "support/saturating.hpp"

namespace fxpart {
namespace {

/// Both ends are included. An open end is the greatest integer.
struct SizeBounds {
  std::int64_t least = 0;
  std::int64_t most = most_bytes;
};

bool is_fixed(const Dim& dim) { return dim.size && dim.expression.empty(); }

SizeBounds bounds_of(const Dim& dim, Node tensor) {
  if (const std::int64_t size = std::max<std::int64_t>(dim.size.value_or(0), 0); is_fixed(dim))
    return {size, size};
  const Graph graph = tensor.graph();
  const std::vector<SizeRange>& ranges = graph.provenance().ranges;
  const auto range = std::ranges::lower_bound(ranges, dim.expression, std::less{}, &SizeRange::expression);
  if (range == ranges.end() || range->expression != dim.expression) return {};
  // PyTorch records 2 as the least value of a size that may also be 0 or 1 when the program runs.
  const std::int64_t least = range->min.value_or(0);
  return {least > 2 ? least : 0, std::max<std::int64_t>(range->max.value_or(most_bytes), 0)};
}

std::optional<bool> verdict_of(bool holds_always, bool holds_never) {
  return holds_always || holds_never ? std::optional(holds_always) : std::nullopt;
}

/// `comparison` is never `not_equal`.
std::optional<bool> compare_bounds(SizeBounds size, Comparison comparison, std::int64_t wanted) {
  switch (comparison) {
    case Comparison::less:
      return verdict_of(size.most < wanted, size.least >= wanted);
    case Comparison::less_equal:
      return verdict_of(size.most <= wanted, size.least > wanted);
    case Comparison::greater:
      return verdict_of(size.least > wanted, size.most <= wanted);
    case Comparison::greater_equal:
      return verdict_of(size.least >= wanted, size.most < wanted);
    default:
      return verdict_of(size.least == wanted && size.most == wanted,
                        wanted < size.least || wanted > size.most);
  }
}

std::optional<bool> judge_bounds(SizeBounds size, const Condition& condition) {
  if (const std::int64_t modulus = condition.modulus; modulus != 0) {
    size = size.least == size.most ? SizeBounds{size.least % modulus, size.least % modulus}
                                   : SizeBounds{0, modulus - 1};
  }
  const bool is_negated = condition.comparison == Comparison::not_equal;
  bool is_certain = true;
  for (const Argument& value : condition.values) {
    const std::optional<bool> holds = compare_bounds(
        size, is_negated ? Comparison::equal : condition.comparison, *value.get_if<std::int64_t>());
    if (holds.value_or(false)) return !is_negated;
    is_certain = is_certain && holds.has_value();
  }
  return is_certain ? std::optional(is_negated) : std::nullopt;
}

SizeBounds bounds_of_product(std::span<const Dim> dims, Node tensor) {
  SizeBounds product{1, 1};
  for (const Dim& dim : dims) {
    const SizeBounds size = bounds_of(dim, tensor);
    product = {saturating_multiply(product.least, size.least), saturating_multiply(product.most, size.most)};
  }
  return product;
}

}  // namespace

std::optional<bool> judge_sizes(Node tensor, const Condition& condition) {
  const std::optional<std::vector<Dim>>& shape = tensor.value().shape;
  if (!shape) return std::nullopt;
  std::span<const Dim> dims = *shape;
  if (condition.subject == Condition::Subject::static_shape)
    return std::ranges::all_of(dims, is_fixed) == (condition.comparison == Comparison::equal);
  if (condition.subject == Condition::Subject::numel)
    return judge_bounds(bounds_of_product(dims, tensor), condition);
  if (condition.axis) {
    const std::int64_t axis = *condition.axis + (*condition.axis < 0 ? std::ssize(dims) : 0);
    if (axis < 0 || axis >= std::ssize(dims)) return false;
    dims = dims.subspan(static_cast<std::size_t>(axis), 1);
  }
  bool is_certain = true;
  for (const Dim& dim : dims) {
    const std::optional<bool> holds = judge_bounds(bounds_of(dim, tensor), condition);
    if (!holds.value_or(true)) return false;
    is_certain = is_certain && holds.has_value();
  }
  return is_certain ? std::optional(true) : std::nullopt;
}

}  // namespace fxpart

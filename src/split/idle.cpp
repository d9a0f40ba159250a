#include "split/idle.hpp"

#include <algorithm>

#include "graph/calls.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

bool is_size_or_scalar(Node node) {
  return node.value().kind == ValueKind::size || node.value().kind == ValueKind::scalar;
}

bool keeps_its_dtype(Node cast) {
  const Node source = first_operand(cast);
  return source && !cast.value().dtype.empty() && cast.value().dtype == source.value().dtype;
}

}  // namespace

bool is_scalar_arithmetic(Node call) {
  return is_size_or_scalar(call) && std::ranges::all_of(call.inputs(), is_size_or_scalar);
}

bool computes_nothing(Node call, const Operators& operators) {
  const Operator& op = operators[call];
  if (op.role == Role::cast) return keeps_its_dtype(call);
  if (op.role != Role::compute) return true;
  const bool only_reads =
      text::is_one_of(op.family, {"size", "numel", "dim", "stride", "item", "_local_scalar_dense"});
  return only_reads || is_scalar_arithmetic(call);
}

}  // namespace fxpart

#include "split/idle.hpp"

#include <algorithm>

#include "graph/calls.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

bool keeps_its_dtype(Node cast) {
  const Node source = first_operand(cast);
  return source && !cast.value().dtype.empty() && cast.value().dtype == source.value().dtype;
}

}  // namespace

bool computes_nothing(Node call, const Operators& operators) {
  const Operator& op = operators[call];
  if (op.role == Role::cast) return keeps_its_dtype(call);
  if (op.role != Role::compute) return true;
  const bool only_reads =
      text::is_one_of(op.family, {"size", "numel", "dim", "stride", "item", "_local_scalar_dense"});
  return only_reads || is_scalar_arithmetic(call);
}

}  // namespace fxpart

#pragma once

#include "graph/calls.hpp"
#include "ops/operators.hpp"

namespace fxpart {

/// The state that `node` is, or is a quantized, dequantized, cast or rearranged form of. Null if there is
/// none.
inline Node trace_to_state(Node node, const Operators& operators) {
  while (node && node.is_call() && !node.is_state()) {
    node = node.producer();
    if (!operators[node].only_changes_form()) return {};
    node = first_operand(node);
  }
  return node && node.is_state() ? node : Node();
}

}  // namespace fxpart

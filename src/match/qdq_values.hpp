#pragma once

// How values look in a quantized graph.

#include "graph/calls.hpp"
#include "ops/operators.hpp"

namespace fxpart {

/// Whether two nodes are one, or dequantize one tensor in one way. PyTorch gives each reader of a quantized
/// tensor a dequantize node of its own.
inline bool is_same_value(Node a, Node b, const Operators& operators) {
  if (a == b) return true;
  return a && b && operators[a].role == Role::dequantize && operators.index(a) == operators.index(b) &&
         a.args() == b.args() && a.kwargs() == b.kwargs();
}

/// `x` for `dequantize(quantize(x))`. Null for any other node.
inline Node requantized_source(Node node, const Operators& operators) {
  if (!node || operators[node].role != Role::dequantize) return {};
  const Node quantized = first_operand(node);
  return quantized && operators[quantized].role == Role::quantize ? first_operand(quantized) : Node();
}

}  // namespace fxpart

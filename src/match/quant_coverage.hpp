#pragma once

// The parts of a quantization report that follow from its matches and edges.

#include <span>
#include <vector>

#include "fxpart/quant.hpp"
#include "match/workspace.hpp"

namespace fxpart {

/// A call other than a getitem, an assertion, arithmetic on sizes, a higher-order call, quantize and
/// dequantize.
bool is_computing_node(Node node, const Operators& operators);

/// Appends the state of a match that the graph has quantized already, with its scales and zero points.
void append_stored_state(const QuantMatch& match, const Operators& operators, std::vector<Node>& state);

/// Fills in the sums of bytes, the uncovered weights and the unread state. `quantized_state` may repeat.
void add_weight_coverage(QuantReport& report, std::span<const Node> quantized_state,
                         const Workspace& workspace);

/// For a graph that has quantize or dequantize nodes.
void add_clusters_and_islands(QuantReport& report, const Workspace& workspace);

}  // namespace fxpart

#pragma once

#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/region.hpp"

namespace FXPART_EXPORT fxpart {

/// The groups that a backend lowers to one quantized kernel, by first node. Each holds an operator that reads
/// a dequantize node, those dequantize nodes, the bias, normalization and activation that lead to its
/// quantize nodes, these, and the views in between. A dynamic quantization joins with its choose_qparams and
/// quantize. Groups that share a node merge.
std::vector<Region> find_qdq_clusters(const Graph& graph, const Context& context = {});

}  // namespace FXPART_EXPORT fxpart

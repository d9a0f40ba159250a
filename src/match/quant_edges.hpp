#pragma once

// From a match and its pattern's rules to the edges that a quantizer annotates.

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "fxpart/quant.hpp"
#include "match/search.hpp"

namespace fxpart {

/// An edge that does not yet refer to others, since that depends on the matches around it.
struct DraftEdge {
  QuantizedEdge edge;
  /// The capture that gave it its rule. Empty if none did.
  std::string_view capture{};
  /// The drafts of one match that have the same group share their parameters.
  std::optional<std::string_view> group{};
};

/// Whether an observer can take the node: a float tensor of 16 bits or more, or a value of unknown type.
bool is_observable(Node node);
/// The tensors that a call returns and an observer can take.
std::vector<Node> observable_results(Node call);

QuantMatch with_roles(Match match, const QuantPattern& pattern, const Operators& operators);

/// The edges that the configuration quantizes, call by call, each call's bias after its other inputs and its
/// result last. They borrow names from the pattern and from the match, which may be moved but not copied.
/// Throws QueryError for an axis that a weight lacks.
std::vector<DraftEdge> draft_edges(const QuantMatch& match, std::span<const CaptureUse> uses,
                                   const QuantPattern& pattern, const QuantConfig& config,
                                   const Operators& operators);

/// Whether the graph has the edge's quantize or dequantize node, or stores the tensor in a narrow type.
bool is_quantized_already(const QuantEdge& edge, const Operators& operators);
bool is_quantized_already(const Weight& weight, const Operators& operators);

}  // namespace fxpart

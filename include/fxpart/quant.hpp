#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "fxpart/match.hpp"

namespace FXPART_EXPORT fxpart {

struct QuantPattern {
  std::string name;
  /// A capture called `weight` or `bias`, or ending in `_weight` or `_bias`, has that role.
  Pattern pattern;
  /// Its activations and outputs use one scale and zero point.
  bool shares_qparams = false;
  /// It does not match if an earlier match has its weight or bias.
  bool exclusive_weights = false;
};

/// What a quantizer annotates.
struct Preset {
  std::string name{};
  std::string description{};
  /// The first to claim a node has it.
  std::vector<QuantPattern> patterns{};
  /// Operators that hand the scale and zero point of a quantized first argument on to their result.
  std::vector<std::string> pass_through{};
  /// A call that reads or returns one of these is left alone.
  std::vector<std::string> skip_dtypes{};
  /// As in MatchOptions.
  bool operators_only = false;
};

/// A weight or bias of a match.
struct Weight {
  /// What the match reads.
  Node node;
  /// The state behind it, past any dequantize, rearrangement and cast. Null if it is computed.
  Node state;
};

struct QuantMatch : Match {
  std::string pattern{};
  /// The tensors that it reads, other than weights, biases and state that the pattern does not name. Its
  /// results are `output_nodes`.
  std::vector<Node> activations{};
  std::vector<Weight> weights{};
  std::vector<Weight> biases{};
  /// As in its pattern.
  bool shares_qparams = false;
};

struct Unquantized {
  Node node;
  std::string reason;
};

/// Everything is in graph order, or by first node. "Computing" nodes are calls other than getitem,
/// assertions, arithmetic on sizes, quantize and dequantize.
struct QuantReport {
  std::vector<QuantMatch> matches;
  /// Computing nodes outside the matches that inherit their input's quantization.
  std::vector<Node> passed_through;
  /// All other computing nodes.
  std::vector<Unquantized> unquantized;
  std::size_t computing_nodes = 0;
  /// The state that matches have as a weight, and all state that is read. Tied names count once.
  std::int64_t quantized_weight_bytes = 0;
  std::int64_t weight_bytes = 0;
  /// The sets of two tensors or more that share a scale and zero point.
  std::vector<std::vector<Node>> shared_qparams;
  /// Only for a graph with quantize or dequantize nodes: the Q/DQ clusters that the preset covers, and the
  /// connected groups of the remaining computing nodes.
  std::vector<Region> quantized_clusters;
  std::vector<Region> float_islands;
  /// Where the preset seems not to do what its author meant, as with a misspelled operator.
  std::vector<std::string> notes;
  /// How many tensors have an unknown size, and are missing from `quantized_weight_bytes` and `weight_bytes`.
  std::size_t unknown_quantized_weights = 0;
  std::size_t unknown_weights = 0;
  KeepAlive keep_alive{};

  static constexpr auto bound_fields() {
    return std::tuple(&QuantReport::matches, &QuantReport::passed_through, &QuantReport::unquantized,
                      &QuantReport::computing_nodes, &QuantReport::quantized_weight_bytes,
                      &QuantReport::weight_bytes, &QuantReport::shared_qparams,
                      &QuantReport::quantized_clusters, &QuantReport::float_islands, &QuantReport::notes);
  }
};

/// A dry run of a quantizer. `filter_fn` judges computing nodes, never their weights.
QuantReport plan_quantization(const Graph& graph, const Preset& preset, const NodeFilter& filter_fn = {},
                              const Context& context = {});

}  // namespace FXPART_EXPORT fxpart

#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "fxpart/match.hpp"

namespace FXPART_EXPORT fxpart {

/// Where a tensor's scale and zero point come from.
enum class Treatment : std::uint8_t {
  in_float,      ///< It has none.
  activation,    ///< The configuration's input or output activation.
  weight,        ///< The configuration's weight.
  bias,          ///< The configuration's bias, which is usually float.
  derived_bias,  ///< int32, with the product of an input's and a weight's scales.
  fixed,         ///< Given numbers, in the activations' type.
  shared,        ///< Those of another tensor.
};

std::string_view to_string(Treatment treatment);

/// How a pattern quantizes a capture or its results.
struct TensorRule {
  Treatment treatment = Treatment::activation;
  /// A weight's channel axis, from the end if negative. By default it is that of the operator's output
  /// channels.
  std::optional<std::int64_t> axis{};
  /// Captures: the input and the weight of a derived bias, or the one that a shared tensor follows.
  std::vector<std::string> sources{};
  /// Of a fixed tensor.
  double scale = 1;
  std::int64_t zero_point = 0;
};

enum class QuantMode : std::uint8_t { static_ptq, static_qat, dynamic_ptq, dynamic_qat };

struct QuantPattern {
  std::string name;
  /// A capture called `weight` or `bias`, or ending in `_weight` or `_bias`, has that role.
  Pattern pattern;
  /// Its activations and outputs use one scale and zero point.
  bool shares_qparams = false;
  /// It does not match if an earlier match has its weight or bias.
  bool exclusive_weights = false;
  /// By capture. They beat the roles that names give. A rule for an inner value quantizes that edge too.
  std::map<std::string, TensorRule> tensors{};
  TensorRule output{};
  /// Where it applies. If empty, in the static modes, and in the dynamic ones to matches that have a weight.
  std::vector<QuantMode> modes{};
  /// It is tried after all others, and holds only where each activation is the result of a match.
  bool follows_matches = false;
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
  /// Operators from outside PyTorch that the patterns name. A graph that lacks one gets no note.
  std::vector<std::string> custom_operators{};
};

/// What a plan needs to know of a quantizer's configuration.
struct QuantConfig {
  /// The calls that it is for.
  NodeFilter scope{};
  bool is_dynamic = false;
  bool is_qat = false;
  /// What it quantizes.
  bool inputs = true;
  bool outputs = true;
  bool weights = true;
  bool biases = false;
};

/// A tensor as one call reads it, or, with a null `reader`, as all do.
struct QuantEdge {
  Node tensor;
  Node reader;
  bool operator==(const QuantEdge&) const = default;
};

/// What the quantizer puts on one edge.
struct QuantizedEdge : QuantEdge {
  /// Never `in_float`.
  Treatment treatment = Treatment::activation;
  /// An index into the plan's configurations.
  std::size_t config = 0;
  /// A weight's channel axis. Unset if it has fewer than two axes, or if the axis is not known. For a derived
  /// bias, its axis that runs along the weight's channels; without one it can be derived only per tensor.
  std::optional<std::size_t> axis{};
  /// Earlier edges, as in TensorRule.
  std::vector<QuantEdge> sources{};
  double scale = 1;
  std::int64_t zero_point = 0;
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
  /// The tensors that it reads, other than weights, biases, `float_inputs` and state that the pattern does
  /// not name. Its results are `output_nodes`.
  std::vector<Node> activations{};
  std::vector<Weight> weights{};
  std::vector<Weight> biases{};
  /// As in its pattern.
  bool shares_qparams = false;
  /// What it reads and the pattern leaves in float.
  std::vector<Node> float_inputs{};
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
  /// The state that is quantized, and all state that is read. Tied names count once.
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
  /// All that a quantizer has to annotate, call by call. What the graph has quantized already is left out.
  std::vector<QuantizedEdge> edges{};
  /// The state that is read and stays in float, and the state that nothing reads, the largest first. Each
  /// stored tensor is listed once.
  std::vector<Node> uncovered_weights{};
  std::vector<Node> unread_state{};

  static constexpr auto bound_fields() {
    return std::tuple(&QuantReport::matches, &QuantReport::passed_through, &QuantReport::unquantized,
                      &QuantReport::computing_nodes, &QuantReport::quantized_weight_bytes,
                      &QuantReport::weight_bytes, &QuantReport::shared_qparams,
                      &QuantReport::quantized_clusters, &QuantReport::float_islands, &QuantReport::notes);
  }
};

/// A dry run of a quantizer. `filter_fn` judges computing nodes, never their weights. The first of `configs`
/// whose scope has a call is the call's, and a match lies within one. Without any, the plan is a static one,
/// and for a graph that has quantize or dequantize nodes the report is of what is quantized already. Throws
/// QueryError for a rule that does not fit its pattern.
QuantReport plan_quantization(const Graph& graph, const Preset& preset, const NodeFilter& filter_fn = {},
                              const Context& context = {}, const std::vector<QuantConfig>& configs = {});

}  // namespace FXPART_EXPORT fxpart

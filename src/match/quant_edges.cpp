#include "match/quant_edges.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "graph/values.hpp"
#include "match/qdq_values.hpp"
#include "match/quant_rules.hpp"
#include "match/weight_axis.hpp"
#include "match/weights.hpp"

namespace fxpart {
namespace {

bool is_bias(Treatment treatment) {
  return treatment == Treatment::bias || treatment == Treatment::derived_bias;
}

bool is_stored(Treatment treatment) { return treatment == Treatment::weight || is_bias(treatment); }

/// The names under which a match has captured a tensor.
std::vector<std::string_view> names_of(Node tensor, const Match& match, const Operators& operators) {
  std::vector<std::string_view> names;
  for (const auto& [name, node] : match.captures) {
    if (is_same_value(node, tensor, operators)) names.emplace_back(name);
  }
  for (const CapturedArgument& list : match.arguments) {
    bool holds_it = false;
    list.value.for_each_node([&](NodeId id) { holds_it = holds_it || id == tensor.id(); });
    if (holds_it) names.emplace_back(list.name);
  }
  return names;
}

class EdgeDrafter {
 public:
  EdgeDrafter(const QuantMatch& match, std::span<const CaptureUse> uses, const QuantPattern& pattern,
              const QuantConfig& config, const Operators& operators)
      : match_(match),
        uses_(uses),
        pattern_(pattern),
        config_(config),
        operators_(operators),
        activations_(match.activations.begin(), match.activations.end()) {}

  std::vector<DraftEdge> run() {
    for (const Node call : match_.nodes) {
      if (operators_[call].is_qdq() || operators_[call].role == Role::assertion) continue;
      const auto first = std::ssize(drafts_);
      for (const Node input : call.inputs()) add_input(input, call);
      std::stable_partition(drafts_.begin() + first, drafts_.end(),
                            [](const DraftEdge& draft) { return !is_bias(draft.edge.treatment); });
      if (config_.outputs && is_observable(call) && std::ranges::binary_search(match_.output_nodes, call))
        add_result(call);
    }
    settle_derived_biases();
    return std::move(drafts_);
  }

 private:
  /// The capture that decides how `reader` gets a tensor. Of those that it has there, one with a stated rule
  /// comes first, then one with a role in its name. Empty if the tensor is not captured.
  [[nodiscard]] std::string_view deciding_capture(Node tensor, Node reader) const {
    const std::vector<std::string_view> names = names_of(tensor, match_, operators_);
    const auto rank = [&](std::string_view capture) {
      const std::string name(capture);
      const bool is_read_here = std::ranges::any_of(
          uses_, [&](const CaptureUse& use) { return use.name == capture && use.reader == reader; });
      return std::tuple(is_read_here, pattern_.tensors.contains(name),
                        rule_of(pattern_, name).treatment != Treatment::activation);
    };
    if (names.size() < 2) return names.empty() ? std::string_view() : names.front();
    return std::ranges::max(names, {}, rank);
  }

  void add_input(Node tensor, Node reader) {
    if (!is_observable(tensor)) return;
    const std::string_view capture = deciding_capture(tensor, reader);
    const TensorRule& rule = rule_of(pattern_, std::string(capture));
    if (rule.treatment == Treatment::weight) {
      if (config_.weights) add_weight({tensor, reader}, rule, capture);
    } else if (is_bias(rule.treatment)) {
      drafts_.push_back({{{tensor, reader}, rule.treatment}, capture});
    } else if (config_.inputs &&
               (activations_.contains(tensor) || is_quantized_by_rule(pattern_, std::string(capture)))) {
      add_activation({tensor, reader}, rule, capture);
    }
  }

  /// A rule for a capture of the result beats the pattern's rule for all results.
  void add_result(Node call) {
    for (const std::string_view capture : names_of(call, match_, operators_)) {
      const auto stated = pattern_.tensors.find(std::string(capture));
      if (stated != pattern_.tensors.end() && !is_stored(stated->second.treatment))
        return add_activation({call, {}}, stated->second, capture);
    }
    add_activation({call, {}}, pattern_.output, {});
  }

  void add_activation(QuantEdge edge, const TensorRule& own_rule, std::string_view capture) {
    if (own_rule.treatment == Treatment::in_float) return;
    const TensorRule* rule = &own_rule;
    std::optional<std::string_view> group = capture.empty() ? std::nullopt : std::optional(capture);
    if (own_rule.treatment == Treatment::shared) {
      const std::string& leader = leader_of(pattern_, own_rule.sources.front());
      rule = &rule_of(pattern_, leader);
      group = leader;
    }
    if (pattern_.shares_qparams && rule->treatment == Treatment::activation) group = "";
    QuantizedEdge made{edge, rule->treatment};
    made.scale = rule->scale;
    made.zero_point = rule->zero_point;
    drafts_.push_back({std::move(made), capture, group});
  }

  void add_weight(QuantEdge edge, const TensorRule& rule, std::string_view capture) {
    QuantizedEdge made{edge, Treatment::weight};
    const std::optional<std::vector<Dim>>& shape = edge.tensor.value().shape;
    const std::int64_t rank = shape ? std::ssize(*shape) : 0;
    if (!rule.axis) {
      if (rank >= 2) made.axis = output_channel_axis(edge.tensor, edge.reader, match_, operators_);
    } else if (!shape) {
      if (*rule.axis >= 0) made.axis = static_cast<std::size_t>(*rule.axis);
    } else if (*rule.axis < -rank || *rule.axis >= rank) {
      throw QueryError(fmt::format("the pattern {} quantizes {} along axis {}, but {} is {}", pattern_.name,
                                   capture, *rule.axis, edge.tensor.name(), to_string(edge.tensor.value())));
    } else if (rank >= 2) {
      made.axis = static_cast<std::size_t>(*rule.axis + (*rule.axis < 0 ? rank : 0));
    }
    drafts_.push_back({std::move(made), capture});
  }

  /// The axis of a bias that has one number, or one for each group, for each of the weight's channels.
  [[nodiscard]] std::optional<std::size_t> bias_axis(Node bias, const QuantizedEdge& weight) const {
    const std::optional<std::vector<Dim>>& shape = bias.value().shape;
    const std::optional<std::vector<Dim>>& weight_shape = weight.tensor.value().shape;
    if (!shape || !weight_shape) return 0;
    const std::size_t weight_axis = weight.axis.value_or(0);
    if (output_channel_axis(weight.tensor, weight.reader, match_, operators_).value_or(weight_axis) !=
            weight_axis ||
        weight_axis >= weight_shape->size() || shape->empty())
      return std::nullopt;
    const auto length = [](const Dim& dim) { return dim.size.value_or(0); };
    const auto longest = std::ranges::max_element(*shape, {}, length);
    const std::int64_t channels = length((*weight_shape)[weight_axis]);
    const bool is_a_line = std::ranges::count(*shape, 1, length) + 1 >= std::ssize(*shape);
    if (!is_a_line || channels < 1 || length(*longest) % channels != 0) return std::nullopt;
    return static_cast<std::size_t>(longest - shape->begin());
  }

  /// A scale can be derived only from static scales that come before it. Any other bias is the
  /// configuration's.
  void settle_derived_biases() {
    std::unordered_map<std::string_view, const QuantizedEdge*> earlier;
    for (DraftEdge& draft : drafts_) {
      earlier.try_emplace(draft.capture, &draft.edge);
      if (draft.edge.treatment != Treatment::derived_bias) continue;
      const auto is_earlier = [&](const std::string& source) { return earlier.contains(source); };
      const std::vector<std::string>& sources = rule_of(pattern_, std::string(draft.capture)).sources;
      if (config_.is_dynamic || !std::ranges::all_of(sources, is_earlier)) {
        draft.edge.treatment = Treatment::bias;
      } else {
        draft.edge.axis = bias_axis(draft.edge.tensor, *earlier.at(sources.back()));
      }
    }
    if (!config_.biases)
      std::erase_if(drafts_, [](const DraftEdge& draft) { return draft.edge.treatment == Treatment::bias; });
  }

  const QuantMatch& match_;
  std::span<const CaptureUse> uses_;
  const QuantPattern& pattern_;
  const QuantConfig& config_;
  const Operators& operators_;
  std::unordered_set<Node> activations_;
  std::vector<DraftEdge> drafts_;
};

}  // namespace

bool is_observable(Node node) {
  const std::string_view dtype = node.value().dtype;
  if (!dtype.empty())
    return node.value().kind == ValueKind::tensor &&
           (dtype == "float32" || dtype == "float16" || dtype == "bfloat16" || dtype == "float64");
  return may_be_tensor(node.value()) && node.nested() == nullptr &&
         std::ranges::none_of(node.users(), &Node::is_getitem);
}

std::vector<Node> observable_results(Node call) {
  std::vector<Node> results;
  append_with_getitems(call, results);
  std::erase_if(results, [](Node result) { return !is_observable(result); });
  return results;
}

QuantMatch with_roles(Match match, const QuantPattern& pattern, const Operators& operators) {
  QuantMatch result{std::move(match), pattern.name};
  result.shares_qparams = pattern.shares_qparams;
  for (const auto& [name, node] : result.captures) {
    const Treatment treatment = rule_of(pattern, name).treatment;
    if (treatment == Treatment::weight) result.weights.push_back({node, trace_to_state(node, operators)});
    if (is_bias(treatment)) result.biases.push_back({node, trace_to_state(node, operators)});
  }
  const auto sort_in = [&](Node input, bool counts_unnamed) {
    std::vector<Treatment> treatments;
    for (const std::string_view name : names_of(input, result, operators))
      treatments.push_back(rule_of(pattern, std::string(name)).treatment);
    if (std::erase(treatments, Treatment::in_float) > 0) {
      result.float_inputs.push_back(input);
      if (treatments.empty()) return;
    }
    if (treatments.empty() ? counts_unnamed : std::ranges::none_of(treatments, is_stored))
      result.activations.push_back(input);
  };
  for (const Node input : result.input_nodes) {
    if (may_be_tensor(input.value())) sort_in(input, true);
  }
  // Where there is no weight, as in `x + self.offset`, state is an operand like any other.
  for (const Node param : result.params) sort_in(param, result.weights.empty() && result.biases.empty());
  return result;
}

std::vector<DraftEdge> draft_edges(const QuantMatch& match, std::span<const CaptureUse> uses,
                                   const QuantPattern& pattern, const QuantConfig& config,
                                   const Operators& operators) {
  return EdgeDrafter(match, uses, pattern, config, operators).run();
}

bool is_quantized_already(const QuantEdge& edge, const Operators& operators) {
  if (edge.reader) return operators[edge.tensor].role == Role::dequantize;
  const auto quantizes = [&](Node user) { return operators[user].role == Role::quantize; };
  const auto computes_in_float = [&](Node user) {
    return !operators[user].is_qdq() && !operators[user].is_assertion_or_size();
  };
  return std::ranges::any_of(edge.tensor.users(), quantizes) &&
         std::ranges::none_of(edge.tensor.users(), computes_in_float);
}

bool is_quantized_already(const Weight& weight, const Operators& operators) {
  if (weight.state && !is_observable(weight.state)) return true;
  for (Node node = weight.node; node && node.is_call(); node = first_operand(node.producer())) {
    const Operator& op = operators[node.producer()];
    if (op.role == Role::dequantize || op.role == Role::quantize) return true;
    if (!op.is_view_or_cast()) break;
  }
  return false;
}

}  // namespace fxpart

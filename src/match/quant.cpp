#include "fxpart/quant.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "fxpart/qdq.hpp"
#include "graph/node_sets.hpp"
#include "graph/state.hpp"
#include "match/lookup.hpp"
#include "match/quant_notes.hpp"
#include "match/search.hpp"
#include "match/weights.hpp"

namespace fxpart {
namespace {

bool has_role(std::string_view capture, std::string_view role) {
  return capture.ends_with(role) &&
         (capture.size() == role.size() || capture[capture.size() - role.size() - 1] == '_');
}

bool may_be_tensor(Node node) {
  return node.value().kind == ValueKind::tensor || node.value().kind == ValueKind::unknown;
}

class Planner {
 public:
  Planner(const Graph& graph, const Preset& preset, const NodeFilter& filter, const Context& context)
      : graph_(graph),
        preset_(preset),
        filter_(filter),
        workspace_(graph, context),
        operators_(workspace_.operators()),
        claimed_by_(graph.size()),
        is_quantized_(graph.size()),
        qparams_(graph) {}

  QuantReport run() {
    passes_through_ = select_operators(preset_.pass_through, operators_, workspace_.context(), report_.notes);
    for (const QuantPattern& pattern : preset_.patterns) claim_all(pattern);
    std::ranges::sort(report_.matches, {}, &Region::nodes);
    for (const Node node : graph_.nodes()) {
      if (computes(node)) settle(node);
    }
    count_weight_bytes();
    std::vector<Node> quantized;
    std::ranges::copy_if(graph_.nodes(), std::back_inserter(quantized),
                         [&](Node node) { return is_quantized_[node.index()]; });
    report_.shared_qparams = qparams_.groups(quantized);
    std::erase_if(report_.shared_qparams, [](const std::vector<Node>& group) { return group.size() < 2; });
    if (std::ranges::any_of(operators_.all(), &Operator::is_qdq)) find_clusters_and_islands();
    add_notes(report_, preset_, workspace_);
    report_.keep_alive = graph_.keep_alive();
    return std::move(report_);
  }

 private:
  struct Reason {
    std::size_t score = 0;
    std::string text;
  };

  [[nodiscard]] bool computes(Node node) const {
    const Operator& op = operators_[node];
    if (!is_operation(node) || node.is_state() || op.is_qdq() || op.role == Role::assertion ||
        op.role == Role::size)
      return false;
    return may_be_tensor(node) && !runs_nested_graph(node);
  }

  [[nodiscard]] std::string_view skipped_dtype(Node node) const {
    const auto is_skipped = [&](Node value) {
      return std::ranges::count(preset_.skip_dtypes, value.value().dtype) > 0;
    };
    if (is_skipped(node)) return node.value().dtype;
    const auto input = std::ranges::find_if(node.inputs(), is_skipped);
    return input != node.inputs().end() ? (*input).value().dtype : std::string_view();
  }

  [[nodiscard]] bool is_selected(Node node) const { return !filter_ || filter_(node); }

  [[nodiscard]] QuantMatch with_roles(Match match, const QuantPattern& pattern) const {
    QuantMatch result{std::move(match), pattern.name};
    result.shares_qparams = pattern.shares_qparams;
    std::vector<Node> named;
    std::vector<Node> given_roles;
    for (const auto& [name, node] : result.captures) {
      const bool is_weight = has_role(name, "weight");
      if (is_weight || has_role(name, "bias")) {
        given_roles.push_back(node);
        std::vector<Weight>& weights = is_weight ? result.weights : result.biases;
        weights.push_back({node, trace_to_state(node, operators_)});
      } else {
        named.push_back(node);
      }
    }
    for (const Node input : result.input_nodes) {
      if (may_be_tensor(input) && std::ranges::count(given_roles, input) == 0)
        result.activations.push_back(input);
    }
    for (const Node param : result.params) {
      // Where there is no weight, as in `x + self.offset`, state is an operand like any other.
      if (std::ranges::count(given_roles, param) == 0 &&
          (given_roles.empty() || std::ranges::count(named, param) > 0))
        result.activations.push_back(param);
    }
    return result;
  }

  /// The first weight or bias that an earlier match uses. Null if there is none, or if the pattern may share
  /// them.
  [[nodiscard]] Node taken_weight(const QuantMatch& match, const QuantPattern& pattern) const {
    for (const auto* weights : {&match.weights, &match.biases}) {
      for (const Weight& weight : *weights) {
        if (pattern.exclusive_weights && used_weights_.contains(weight.node)) return weight.node;
      }
    }
    return {};
  }

  void claim(QuantMatch match, const QuantPattern& pattern) {
    for (const Node node : match.nodes) claimed_by_[node.index()] = &pattern;
    for (const auto* weights : {&match.weights, &match.biases}) {
      for (const Weight& weight : *weights) used_weights_.insert(weight.node);
    }
    for (const Node output : match.output_nodes) quantized_outputs_.insert(output);
    for (const auto* tensors : {&match.activations, &match.output_nodes}) {
      for (const Node tensor : *tensors) {
        is_quantized_[tensor.index()] = true;
        if (pattern.shares_qparams)
          qparams_.join(tensor, match.activations.empty() ? tensor : match.activations.front());
      }
    }
    report_.matches.push_back(std::move(match));
  }

  void note(Node node, std::size_t score, const QuantPattern& pattern, const std::string& why) {
    Reason& reason = reasons_[node];
    // Later patterns are usually simpler and explain a miss best, so they win ties.
    if (score >= reason.score) reason = {score, fmt::format("{}: {}", pattern.name, why)};
  }

  /// Says whether a match overlapped one that was claimed just before it.
  bool claim_each(std::vector<Match> matches, const QuantPattern& pattern) {
    const std::size_t claimed_before = report_.matches.size();
    bool had_overlap = false;
    for (Match& found : matches) {
      if (std::ranges::any_of(found.nodes, [&](Node node) { return claimed_by_[node.index()] != nullptr; })) {
        had_overlap = true;
        continue;
      }
      QuantMatch match = with_roles(std::move(found), pattern);
      if (const Node weight = taken_weight(match, pattern)) {
        const std::string why = fmt::format("{} already belongs to an earlier match", weight.name());
        for (const Node node : match.nodes) note(node, std::numeric_limits<std::size_t>::max(), pattern, why);
      } else {
        claim(std::move(match), pattern);
      }
    }
    return had_overlap && report_.matches.size() > claimed_before;
  }

  void claim_all(const QuantPattern& pattern) {
    const MatchOptions options{.filter =
                                   [&](Node node) {
                                     return claimed_by_[node.index()] == nullptr &&
                                            skipped_dtype(node).empty() && is_selected(node);
                                   },
                               .operators_only = preset_.operators_only};
    Search search(workspace_, pattern.pattern, options);
    MissTable misses;
    // A match that loses to an overlapping one may leave room for a smaller one.
    while (claim_each(search.run(&misses), pattern)) misses = {};
    for (const auto& [node, entry] : misses.entries()) {
      if (!entry.is_matched || claimed_by_[node.index()] != nullptr) continue;
      const MissTable::Attempt& attempt = *entry.attempt;
      const QuantPattern* owner = attempt.had_matched_node ? claimed_by_[attempt.node.index()] : nullptr;
      note(node, attempt.rank.score, pattern,
           owner != nullptr ? fmt::format("{} already belongs to {}", attempt.node.name(), owner->name)
                            : search.reason_of(attempt, misses));
    }
  }

  [[nodiscard]] bool passes_through(Node node) const { return passes_through_[operators_.index(node)]; }

  [[nodiscard]] std::string why_unquantized(Node node) const {
    if (!is_selected(node)) return "the filter excludes it";
    if (const std::string_view dtype = skipped_dtype(node); !dtype.empty())
      return fmt::format("the preset skips {}", dtype);
    const Node input = first_operand(node);
    if (passes_through(node) && input)
      return fmt::format("it only passes quantization on, and {} is no quantized result", input.name());
    if (const auto reason = reasons_.find(node); reason != reasons_.end()) return reason->second.text;
    return fmt::format("no pattern of the preset takes {}", operators_[node].name);
  }

  void settle(Node node) {
    ++report_.computing_nodes;
    if (claimed_by_[node.index()] != nullptr) return;
    const Node input = first_operand(node);
    const bool has_quantized_input =
        input && (quantized_outputs_.contains(input) || operators_[input].role == Role::dequantize);
    if (!has_quantized_input || !passes_through(node) || !is_selected(node) || !skipped_dtype(node).empty()) {
      report_.unquantized.push_back({node, why_unquantized(node)});
      return;
    }
    report_.passed_through.push_back(node);
    std::vector<Node> results;
    append_with_getitems(node, results);
    for (const Node result : results) {
      if (results.size() > 1 && !result.is_getitem()) continue;
      quantized_outputs_.insert(result);
      is_quantized_[result.index()] = is_quantized_[input.index()] = true;
      qparams_.join(result, input);
    }
  }

  void count_weight_bytes() {
    StateSum sum;
    for (const QuantMatch& match : report_.matches) {
      for (const Weight& weight : match.weights) {
        if (weight.state) sum.add(weight.state);
      }
    }
    report_.quantized_weight_bytes = sum.bytes();
    report_.unknown_quantized_weights = sum.unknown();
    for (const Node node : graph_.nodes()) {
      if (node.is_state() && !node.users().empty()) sum.add(node);
    }
    report_.weight_bytes = sum.bytes();
    report_.unknown_weights = sum.unknown();
  }

  void find_clusters_and_islands() {
    std::vector<bool> is_lowered(graph_.size());
    const auto is_covered = [&](Node node) {
      return !computes(node) || claimed_by_[node.index()] != nullptr || trace_to_state(node, operators_) ||
             std::ranges::binary_search(report_.passed_through, node);
    };
    for (Region& cluster : find_qdq_clusters(graph_, workspace_.context())) {
      if (!std::ranges::all_of(cluster.nodes, is_covered)) continue;
      for (const Node node : cluster.nodes) is_lowered[node.index()] = true;
      report_.quantized_clusters.push_back(std::move(cluster));
    }
    const auto is_float = [&](Node node) {
      return node.is_call() && computes(producer_of(node)) && !is_lowered[node.index()];
    };
    NodeSets islands(graph_);
    std::vector<Node> floats;
    for (const Node node : graph_.nodes()) {
      if (!is_float(node)) continue;
      floats.push_back(node);
      for (const Node input : node.inputs()) {
        if (is_float(input)) islands.join(node, input);
      }
    }
    for (std::vector<Node>& nodes : islands.groups(floats))
      report_.float_islands.push_back(make_region(std::move(nodes)));
  }

  const Graph& graph_;
  const Preset& preset_;
  const NodeFilter& filter_;
  Workspace workspace_;
  const Operators& operators_;
  /// By index in Operators.
  std::vector<bool> passes_through_;
  std::vector<const QuantPattern*> claimed_by_;
  /// Tensors that get a scale and zero point, and those of them that are a result of a quantized call.
  std::vector<bool> is_quantized_;
  std::unordered_set<Node> quantized_outputs_;
  std::unordered_set<Node> used_weights_;
  std::unordered_map<Node, Reason> reasons_;
  NodeSets qparams_;
  QuantReport report_;
};

}  // namespace

QuantReport plan_quantization(const Graph& graph, const Preset& preset, const NodeFilter& filter_fn,
                              const Context& context) {
  return Planner(graph, preset, filter_fn, context).run();
}

}  // namespace fxpart

// Which match of a preset gets each call, and why the other calls get none.

#include "fxpart/quant.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <limits>
#include <unordered_map>
#include <unordered_set>

#include "graph/calls.hpp"
#include "match/lookup.hpp"
#include "match/quant_coverage.hpp"
#include "match/quant_edges.hpp"
#include "match/quant_links.hpp"
#include "match/quant_notes.hpp"
#include "match/quant_rules.hpp"
#include "match/search.hpp"
#include "match/shared_writes.hpp"
#include "match/weights.hpp"

namespace fxpart {
namespace {

/// What a graph that is quantized already is held against, the most thorough first.
const std::vector<QuantConfig>& likely_configs() {
  static const std::vector<QuantConfig> configs{
      {}, {.is_dynamic = true, .inputs = false, .outputs = false}, {.inputs = false, .outputs = false}};
  return configs;
}

QuantMode mode_of(const QuantConfig& config) {
  if (config.is_dynamic) return config.is_qat ? QuantMode::dynamic_qat : QuantMode::dynamic_ptq;
  return config.is_qat ? QuantMode::static_qat : QuantMode::static_ptq;
}

/// Whether `prepare_pt2e` goes into a graph: the top one, and the bodies of its scans and while loops.
bool is_prepared(const Subgraph& subgraph, bool is_qat) {
  for (const Subgraph* inner = &subgraph; inner->parent != nullptr; inner = inner->parent) {
    const auto runs_as_body = [&](const Subgraph::Call& call) {
      const bool is_scan = call.node.target() == "higher_order.scan";
      const std::size_t position = is_scan ? 0 : 1;
      if ((!is_scan && call.node.target() != "higher_order.while_loop") ||
          position >= call.node.args().size())
        return false;
      const Node body = call.node.resolve(call.node.args()[position]);
      return body && body.nested() == inner;
    };
    if (is_qat || std::ranges::none_of(inner->calls, runs_as_body)) return false;
  }
  return true;
}

/// Whether the pattern quantizes a value inside its matches, so that its own output has Q/DQ nodes there.
bool has_inner_edges(const QuantPattern& pattern) {
  return std::ranges::any_of(parts_of(pattern.pattern), [&](const detail::PatternNode* part) {
    return part->kind == detail::PatternNode::Kind::named && !part->children.empty() &&
           is_quantized_by_rule(pattern, part->name);
  });
}

class Planner {
 public:
  Planner(const Graph& graph, const Preset& preset, const NodeFilter& filter, const Context& context,
          const std::vector<QuantConfig>& configs)
      : graph_(graph),
        preset_(preset),
        filter_(filter),
        workspace_(graph, context),
        operators_(workspace_.operators()),
        has_qdq_(std::ranges::any_of(operators_.all(), &Operator::is_qdq)),
        is_audit_(has_qdq_ && configs.empty()),
        configs_(configs.empty() ? std::span(likely_configs()).first(is_audit_ ? likely_configs().size() : 1)
                                 : std::span(configs)),
        config_by_node_(graph.size(), not_looked_up),
        claimed_by_(graph.size()),
        is_passed_(graph.size()),
        linker_(graph, results_) {}

  QuantReport run() {
    for (const QuantPattern& pattern : preset_.patterns) check_rules(pattern);
    passes_through_ = select_operators(preset_.pass_through, operators_, workspace_.context(), report_.notes);
    for (const bool follows : {false, true}) {
      for (std::size_t config = 0; config < configs_.size(); ++config) search_patterns(config, follows);
    }
    propagate();
    std::ranges::sort(claims_, {}, [](const Claim& claim) { return claim.match.nodes.back(); });
    link_claims();
    std::ranges::sort(report_.matches, {}, &Region::nodes);
    list_unquantized();
    add_weight_coverage(report_, quantized_state_, workspace_);
    if (has_qdq_) add_clusters_and_islands(report_, workspace_);
    add_notes(report_, preset_, workspace_);
    report_.keep_alive = graph_.keep_alive();
    return std::move(report_);
  }

 private:
  static constexpr std::size_t no_config = std::numeric_limits<std::size_t>::max();
  static constexpr std::size_t not_looked_up = no_config - 1;
  static constexpr std::size_t whole_match = std::numeric_limits<std::size_t>::max();

  struct Claim {
    QuantMatch match;
    const QuantPattern* pattern;
    std::size_t config;
    std::vector<DraftEdge> drafts;
    bool is_quantized_already = false;
  };

  struct Reason {
    std::size_t score = 0;
    /// Empty if no attempt came near.
    std::string text;
  };

  [[nodiscard]] std::string_view skipped_dtype(Node node) const {
    const auto is_skipped = [&](Node value) {
      return std::ranges::count(preset_.skip_dtypes, value.value().dtype) > 0;
    };
    if (is_skipped(node)) return node.value().dtype;
    const auto input = std::ranges::find_if(node.inputs(), is_skipped);
    return input != node.inputs().end() ? (*input).value().dtype : std::string_view();
  }

  [[nodiscard]] bool is_selected(Node node) const { return !filter_ || filter_(node); }

  /// `no_config` if none has the node in its scope, or if that one quantizes nothing.
  std::size_t config_of(Node node) {
    std::size_t& known = config_by_node_[node.index()];
    if (known != not_looked_up) return known;
    const auto config =
        std::ranges::find_if(configs_, [&](const QuantConfig& one) { return !one.scope || one.scope(node); });
    const bool quantizes =
        config != configs_.end() && (config->inputs || config->outputs || config->weights || config->biases);
    return known = quantizes ? static_cast<std::size_t>(config - configs_.begin()) : no_config;
  }

  [[nodiscard]] bool is_taken(Node node) const {
    return claimed_by_[node.index()] != nullptr || is_passed_[node.index()];
  }

  [[nodiscard]] bool is_reached(Node node, std::size_t config) const {
    return is_audit_ || is_prepared(node.subgraph(), configs_[config].is_qat);
  }

  void note(Node node, std::size_t score, const QuantPattern& pattern, const std::string& why) {
    Reason& reason = reasons_[node];
    // Later patterns are usually simpler and explain a miss best, so they win ties.
    if (score >= reason.score) reason = {score, fmt::format("{}: {}", pattern.name, why)};
  }

  void refuse(const Claim& claim, const std::string& why) {
    for (const Node node : claim.match.nodes) note(node, whole_match, *claim.pattern, why);
  }

  [[nodiscard]] Claim draft(Match found, const Search& search, const QuantPattern& pattern,
                            std::size_t config) const {
    Claim claim{with_roles(std::move(found), pattern, operators_), &pattern, config, {}};
    claim.drafts =
        draft_edges(claim.match, search.uses_in(claim.match), pattern, configs_[config], operators_);
    const std::vector<Weight>& weights = claim.match.weights;
    const auto is_stored_so = [&](const Weight& weight) { return is_quantized_already(weight, operators_); };
    claim.is_quantized_already = !weights.empty() && std::ranges::all_of(weights, is_stored_so);
    // An audit asks for all that the configuration would have quantized.
    if (weights.empty() || (is_audit_ && claim.is_quantized_already))
      claim.is_quantized_already =
          (!weights.empty() || !claim.drafts.empty()) && float_edge(claim) == nullptr;
    return claim;
  }

  /// The first activation that the claim would quantize and the graph has in float. Null if there is none.
  [[nodiscard]] const QuantizedEdge* float_edge(const Claim& claim) const {
    const auto found = std::ranges::find_if(claim.drafts, [&](const DraftEdge& one) {
      return one.edge.treatment != Treatment::weight && one.edge.treatment != Treatment::derived_bias &&
             !is_quantized_already(one.edge, operators_);
    });
    return found != claim.drafts.end() ? &found->edge : nullptr;
  }

  [[nodiscard]] std::string why_in_float(const Claim& claim) const {
    for (const Weight& weight : claim.match.weights) {
      if (!is_quantized_already(weight, operators_))
        return fmt::format("it reads {} in float",
                           weight.state ? weight.state.state().name : weight.node.name());
    }
    const QuantizedEdge* edge = float_edge(claim);
    if (edge == nullptr) return "it has no quantized tensor";
    return fmt::format("it {} {} in float", edge->reader ? "reads" : "returns", edge->tensor.name());
  }

  /// Empty if the edge can be quantized.
  std::string lost_write(const QuantEdge& edge) {
    const Node writer =
        (writes_ ? *writes_ : writes_.emplace(workspace_.effects(), operators_)).hidden_by(edge);
    return writer ? fmt::format("a quantized copy of {} would lose the in-place write of {}",
                                edge.tensor.name(), writer.name())
                  : std::string();
  }

  /// Empty if the claim holds.
  std::string objection_to(const Claim& claim) {
    const QuantMatch& match = claim.match;
    for (const auto* weights : {&match.weights, &match.biases}) {
      for (const Weight& weight : *weights) {
        if (claim.pattern->exclusive_weights && used_weights_.contains(weight.node))
          return fmt::format("{} already belongs to an earlier match", weight.node.name());
      }
    }
    if (claim.is_quantized_already) return {};
    if (is_audit_) return why_in_float(claim);
    if (!is_reached(match.nodes.front(), claim.config))
      return fmt::format("it lies in the nested graph {}, which torchao does not quantize",
                         match.nodes.front().subgraph().path);
    if (configs_[claim.config].is_dynamic && claim.pattern->modes.empty() && match.weights.empty())
      return "it has no weight, and the configuration is dynamic";
    for (const DraftEdge& one : claim.drafts) {
      if (std::string why = lost_write(one.edge); !why.empty()) return why;
    }
    if (!claim.drafts.empty()) return {};
    return std::ranges::any_of(match.activations, is_observable) || !match.weights.empty()
               ? "the configuration quantizes none of its tensors"
               : "it reads no float tensor";
  }

  void accept(Claim claim) {
    const QuantMatch& match = claim.match;
    for (const Node node : match.nodes) claimed_by_[node.index()] = claim.pattern;
    for (const auto* weights : {&match.weights, &match.biases}) {
      for (const Weight& weight : *weights) used_weights_.insert(weight.node);
    }
    for (const Node output : match.output_nodes) {
      if (std::ranges::none_of(output.users(), [&](Node user) { return match.contains(user); }))
        match_results_.insert(output);
    }
    for (const DraftEdge& one : claim.drafts) {
      if (!one.edge.reader && !claim.is_quantized_already)
        results_.all.emplace(one.edge.tensor, claim.config);
    }
    claim.drafts.shrink_to_fit();
    edge_count_ += claim.drafts.size();
    claims_.push_back(std::move(claim));
  }

  /// Says whether a match overlapped one that was claimed just before it.
  bool claim_each(std::vector<Match> matches, const Search& search, const QuantPattern& pattern,
                  std::size_t config) {
    const std::size_t claimed_before = claims_.size();
    bool had_overlap = false;
    for (Match& found : matches) {
      if (std::ranges::any_of(found.nodes, [&](Node node) { return is_taken(node); })) {
        had_overlap = true;
        continue;
      }
      Claim claim = draft(std::move(found), search, pattern, config);
      if (const std::string why = objection_to(claim); !why.empty()) {
        if (!is_audit_ || config == 0) refuse(claim, why);
      } else if (pattern.follows_matches) {
        followers_.push_back(std::move(claim));
      } else {
        accept(std::move(claim));
      }
    }
    return had_overlap && claims_.size() > claimed_before;
  }

  void claim_all(const QuantPattern& pattern, std::size_t config) {
    const auto is_free = [&](Node node) {
      return !is_taken(node) && skipped_dtype(node).empty() && is_selected(node) &&
             (is_audit_ || config_of(node) == config);
    };
    const MatchOptions options{.filter = is_free,
                               .operators_only = preset_.operators_only,
                               .through_qdq = has_qdq_ && has_inner_edges(pattern)};
    Search search(workspace_, pattern.pattern, options);
    if (!pattern.tensors.empty()) search.keep_uses();
    MissTable misses;
    // The configurations of an audit differ in no miss, so the first explains them.
    MissTable* const kept = !is_audit_ || config == 0 ? &misses : nullptr;
    // A match that loses to an overlapping one may leave room for a smaller one.
    while (claim_each(search.run(kept), search, pattern, config)) misses = {};
    for (const auto& [node, entry] : misses.entries()) {
      if (!entry.is_matched || is_taken(node) || (!is_audit_ && config_of(node) != config)) continue;
      const MissTable::Attempt& attempt = *entry.attempt;
      reasons_.try_emplace(node);
      if (!attempt.is_near) continue;
      const QuantPattern* owner = attempt.had_matched_node ? claimed_by_[attempt.node.index()] : nullptr;
      note(node, attempt.rank.score, pattern,
           owner != nullptr ? fmt::format("{} already belongs to {}", attempt.node.name(), owner->name)
                            : search.reason_of(attempt, misses));
    }
  }

  void search_patterns(std::size_t config, bool follows) {
    for (const QuantPattern& pattern : preset_.patterns) {
      const bool applies =
          pattern.modes.empty() || std::ranges::count(pattern.modes, mode_of(configs_[config])) > 0;
      if (applies && pattern.follows_matches == follows) claim_all(pattern, config);
    }
  }

  void try_follower(Claim claim) {
    if (std::ranges::any_of(claim.match.nodes, [&](Node node) { return is_taken(node); })) return;
    const std::vector<Node>& inputs = claim.match.activations;
    const auto stray =
        std::ranges::find_if(inputs, [&](Node input) { return !match_results_.contains(input); });
    if (claim.is_quantized_already || stray == inputs.end()) return accept(std::move(claim));
    refuse(claim, fmt::format("{} is the result of no match", stray->name()));
  }

  [[nodiscard]] bool passes_through(Node node) const { return passes_through_[operators_.index(node)]; }

  void try_passing(Node node) {
    const Node input = first_operand(node);
    if (!input || !passes_through(node) || is_taken(node) || !is_computing_node(node, operators_)) return;
    const std::vector<Node> results = observable_results(node);
    const bool is_done = is_quantized_already(QuantEdge{input, node}, operators_) &&
                         std::ranges::all_of(results, [&](Node result) {
                           return is_quantized_already(QuantEdge{result, {}}, operators_);
                         });
    if ((!is_done && !results_.all.contains(input)) || !is_selected(node) || !skipped_dtype(node).empty() ||
        config_of(node) == no_config)
      return;
    if (!is_done &&
        std::ranges::any_of(results, [&](Node result) { return !lost_write({result, {}}).empty(); }))
      return;
    is_passed_[node.index()] = true;
    report_.passed_through.push_back(node);
    for (const Node result : results) {
      match_results_.insert(result);
      if (!is_done) results_.all.emplace(result, results_.all.at(input));
      linker_.share(result, input);
    }
  }

  /// What depends on its inputs being quantized is decided in graph order.
  void propagate() {
    std::ranges::stable_sort(followers_, {}, [](const Claim& claim) { return claim.match.nodes.back(); });
    auto follower = followers_.begin();
    for (const Node node : graph_.nodes()) {
      workspace_.context().cancellation.poll();
      for (; follower != followers_.end() && follower->match.nodes.back() == node; ++follower)
        try_follower(std::move(*follower));
      try_passing(node);
    }
  }

  void link(Claim& claim) {
    std::vector<QuantizedEdge> edges =
        linker_.link_match(std::move(claim.drafts), *claim.pattern, claim.config);
    if (claim.is_quantized_already) return append_stored_state(claim.match, operators_, quantized_state_);
    for (QuantizedEdge& edge : edges) {
      if (const Node state = trace_to_state(edge.tensor, operators_); state && edge.reader)
        quantized_state_.push_back(state);
      report_.edges.push_back(std::move(edge));
    }
  }

  void link_claims() {
    const auto link_passed = [&](Node call) { linker_.link_passed(call, config_of(call), report_.edges); };
    auto passed = report_.passed_through.begin();
    report_.matches.reserve(claims_.size());
    report_.edges.reserve(edge_count_ + (2 * report_.passed_through.size()));
    // Each claim is freed as its parts move into the report.
    for (; !claims_.empty(); claims_.pop_front()) {
      Claim& claim = claims_.front();
      for (; passed != report_.passed_through.end() && *passed < claim.match.nodes.back(); ++passed)
        link_passed(*passed);
      link(claim);
      report_.matches.push_back(std::move(claim.match));
    }
    std::for_each(passed, report_.passed_through.end(), link_passed);
    const auto call_of = [](const QuantEdge& edge) { return edge.reader ? edge.reader : edge.tensor; };
    if (!std::ranges::is_sorted(report_.edges, {}, call_of))
      std::ranges::stable_sort(report_.edges, {}, call_of);
    report_.shared_qparams = linker_.shared_groups();
  }

  std::string why_unquantized(Node node) {
    if (!is_selected(node)) return "the filter excludes it";
    if (config_of(node) == no_config) return "no configuration quantizes it";
    if (const std::string_view dtype = skipped_dtype(node); !dtype.empty())
      return fmt::format("the preset skips {}", dtype);
    if (const Node input = first_operand(node); passes_through(node) && input) {
      if (results_.all.contains(input)) return "a quantized copy of its result would lose an in-place write";
      return operators_[input].role == Role::dequantize
                 ? "it only passes quantization on, and its result is not quantized"
                 : fmt::format("it only passes quantization on, and {} is no quantized result", input.name());
    }
    const auto reason = reasons_.find(node);
    if (reason != reasons_.end() && !reason->second.text.empty()) return reason->second.text;
    const QuantConfig& config = configs_[config_of(node)];
    return fmt::format("no pattern of the preset takes {}{}{}", operators_[node].name,
                       reason != reasons_.end() ? " in this place" : "",
                       config.is_dynamic ? " under a dynamic configuration" : "");
  }

  void list_unquantized() {
    for (const Node node : graph_.nodes()) {
      if (!is_computing_node(node, operators_)) continue;
      ++report_.computing_nodes;
      if (!is_taken(node)) report_.unquantized.push_back({node, why_unquantized(node)});
    }
  }

  const Graph& graph_;
  const Preset& preset_;
  const NodeFilter& filter_;
  Workspace workspace_;
  const Operators& operators_;
  bool has_qdq_;
  /// Whether it reports what the graph has quantized, and plans nothing.
  bool is_audit_;
  std::span<const QuantConfig> configs_;
  std::vector<std::size_t> config_by_node_;
  /// By index in Operators.
  std::vector<bool> passes_through_;
  std::vector<const QuantPattern*> claimed_by_;
  std::vector<bool> is_passed_;
  std::deque<Claim> claims_;
  std::size_t edge_count_ = 0;
  /// The matches of patterns that follow others, until their inputs are known.
  std::vector<Claim> followers_;
  QuantizedResults results_;
  /// What matches end in, quantized or not, and what is passed on from them.
  std::unordered_set<Node> match_results_;
  std::unordered_set<Node> used_weights_;
  std::vector<Node> quantized_state_;
  std::unordered_map<Node, Reason> reasons_;
  std::optional<SharedWrites> writes_;
  EdgeLinker linker_;
  QuantReport report_;
};

}  // namespace

QuantReport plan_quantization(const Graph& graph, const Preset& preset, const NodeFilter& filter_fn,
                              const Context& context, const std::vector<QuantConfig>& configs) {
  return Planner(graph, preset, filter_fn, context, configs).run();
}

}  // namespace fxpart

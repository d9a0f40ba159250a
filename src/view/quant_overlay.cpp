// What a graph has quantized, and what a preset would quantize.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "graph/calls.hpp"
#include "report/page.hpp"
#include "support/text.hpp"
#include "view/overlays.hpp"

namespace fxpart::view {
namespace {

std::vector<Node> stored_nodes(const std::vector<Weight>& weights) {
  std::vector<Node> nodes;
  nodes.reserve(weights.size());
  for (const auto& [node, state] : weights) nodes.push_back(state ? state : node);
  return nodes;
}

/// The calls that a plan still has to annotate.
std::unordered_set<Node> annotated_calls(const QuantReport& report) {
  std::unordered_set<Node> calls;
  for (const QuantizedEdge& edge : report.edges)
    calls.insert(producer_of(edge.reader ? edge.reader : edge.tensor));
  return calls;
}

/// Whether all that a call reads, but for vectors such as a bias, is dequantized, and its result is
/// quantized.
bool lies_between_qdq(Node call, const Operators& operators) {
  const auto is_dequantized = [&](Node input) { return operators[input].role == Role::dequantize; };
  const auto is_vector = [](Node input) {
    return input.is_state() && input.value().shape && input.value().shape->size() < 2;
  };
  return std::ranges::any_of(call.inputs(), is_dequantized) &&
         std::ranges::all_of(call.inputs(),
                             [&](Node input) { return is_dequantized(input) || is_vector(input); }) &&
         !call.users().empty() &&
         std::ranges::all_of(call.users(), [&](Node user) { return operators[user].role == Role::quantize; });
}

class QuantPainter {
 public:
  QuantPainter(const Graph& graph, const ViewOptions& options, const Preset& preset, const Context& context)
      : graph_(graph),
        options_(options),
        preset_(preset),
        context_(context),
        operators_(graph, context),
        has_qdq_(std::ranges::any_of(operators_.all(), &Operator::is_qdq)),
        report_(plan_quantization(graph, preset, options.filter, context, options.quant_configs)) {}

  Overlay paint() {
    overlay_.notes = report_.notes;
    overlay_.question = has_qdq_ ? "Why it is not quantized" : "Why it would stay in float";
    overlay_.findings_title = "In float, by operator";
    if (!preset_.name.empty()) overlay_.asked.emplace_back("Preset", preset_.name);
    if (!preset_.description.empty()) overlay_.asked.emplace_back("About", preset_.description);
    add_matches();
    add_summary();
    overlay_.categories.push_back({"passed on", Tone::inherited, report_.passed_through});
    add_unquantized();
    add_selection(overlay_, graph_, options_);
    return std::move(overlay_);
  }

 private:
  using Tone = Overlay::Category::Tone;

  void add_matches() {
    const std::unordered_set<Node> annotated = annotated_calls(report_);
    std::map<std::pair<std::string_view, bool>, std::size_t> category_of;
    for (const QuantMatch& match : report_.matches) {
      const bool is_planned =
          std::ranges::any_of(match.nodes, [&](Node node) { return annotated.contains(node); });
      planned_matches_ += is_planned ? 1 : 0;
      const auto [category, is_new] =
          category_of.try_emplace({match.pattern, is_planned}, overlay_.categories.size());
      if (is_new)
        overlay_.categories.push_back({.label = match.pattern, .note = is_planned ? "planned" : "quantized"});
      overlay_.regions.push_back(
          {.region = match,
           .category = category->second,
           .title = fmt::format("{} as {}", is_planned ? "In float; would be quantized" : "Quantized",
                                match.pattern),
           .tag = match.pattern,
           .roles = {{"Activations", match.activations},
                     {"Weights", stored_nodes(match.weights)},
                     {"Biases", stored_nodes(match.biases)}}});
    }
  }

  [[nodiscard]] std::string_view scope() const {
    if (has_qdq_) return "what the graph has quantized";
    return planned_matches_ == report_.matches.size()
               ? "what the preset would quantize"
               : "what is quantized, and what the preset would quantize";
  }

  void add_summary() {
    overlay_.summary = {
        {"Shows", std::string(scope())},
        {"Nodes", share(report_.computing_nodes - report_.unquantized.size(), report_.computing_nodes)},
        {"Weights", weight_share(report_)}};
    if (!has_qdq_) return;
    overlay_.summary.emplace_back(
        "Q/DQ", fmt::format("{}, {}", text::counted(report_.quantized_clusters.size(), "cluster"),
                            text::counted(report_.float_islands.size(), "float island")));
  }

  /// In a graph that is partly quantized, what the preset would make of each call.
  [[nodiscard]] std::unordered_map<Node, std::string> prospects() const {
    std::unordered_map<Node, std::string> found;
    if (!has_qdq_ || report_.unquantized.empty()) return found;
    const QuantReport plan = plan_quantization(graph_, preset_, options_.filter, context_, {QuantConfig{}});
    for (const QuantMatch& match : plan.matches) {
      for (const Node node : match.nodes) found[node] = "the preset would quantize it as " + match.pattern;
    }
    for (const Node node : plan.passed_through)
      found[node] = "the preset would pass quantization on through it";
    return found;
  }

  void add_unquantized() {
    const std::unordered_map<Node, std::string> planned = prospects();
    Overlay::Category foreign{"between DQ and Q", Tone::changed, {}, "not as the preset has it"};
    Overlay::Category in_reach{"in float", Tone::planned, {}, "the preset would quantize it"};
    Overlay::Category in_float{"in float", Tone::alert, {}, has_qdq_ ? "the preset would leave it" : ""};
    for (const auto& [node, reason] : report_.unquantized) {
      if (options_.filter && !options_.filter(node)) continue;
      overlay_.sited.nodes.push_back(node);
      overlay_.reasons[reason].push_back(node);
      if (const auto prospect = planned.find(node); prospect != planned.end()) {
        in_reach.nodes.push_back(node);
        overlay_.reasons[prospect->second].push_back(node);
      } else {
        (lies_between_qdq(node, operators_) ? foreign : in_float).nodes.push_back(node);
      }
    }
    std::vector<Node> floats;
    std::ranges::merge(in_reach.nodes, in_float.nodes, std::back_inserter(floats));
    overlay_.findings = by_operator(floats, operators_);
    overlay_.sited.label = "nodes in float";
    if (!foreign.nodes.empty()) overlay_.categories.push_back(std::move(foreign));
    if (has_qdq_) overlay_.categories.push_back(std::move(in_reach));
    overlay_.categories.push_back(std::move(in_float));
  }

  const Graph& graph_;
  const ViewOptions& options_;
  const Preset& preset_;
  const Context& context_;
  Operators operators_;
  /// The report is then of what the graph has, and plans nothing.
  bool has_qdq_;
  QuantReport report_;
  std::size_t planned_matches_ = 0;
  Overlay overlay_{.id = "quantization", .title = "Quantization", .noun = {"match", "matches"}};
};

}  // namespace

Overlay quantization_overlay(const Graph& graph, const ViewOptions& options, const Preset& preset,
                             const Context& context) {
  return QuantPainter(graph, options, preset, context).paint();
}

}  // namespace fxpart::view

#include "view/overlays.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "fxpart/match.hpp"
#include "fxpart/source_partition.hpp"
#include "graph/calls.hpp"
#include "ops/operators.hpp"
#include "report/page.hpp"
#include "support/text.hpp"

namespace fxpart::view {
namespace {

using Tone = Overlay::Category::Tone;

/// The nodes by operator, the most frequent first.
std::vector<NodeList> by_operator(std::span<const Node> nodes, const Operators& operators) {
  std::map<std::string_view, std::vector<Node>> groups;
  for (const Node node : nodes) groups[operators[node].packet].push_back(node);
  std::vector<NodeList> lists;
  lists.reserve(groups.size());
  for (auto& [name, members] : groups) lists.push_back({std::string(name), std::move(members)});
  std::ranges::sort(lists, [](const NodeList& a, const NodeList& b) {
    return a.nodes.size() != b.nodes.size() ? a.nodes.size() > b.nodes.size() : a.label < b.label;
  });
  return lists;
}

Overlay sources_overlay(const Graph& graph, const ViewOptions& options, const Context& context) {
  const SourcePartitions found = get_source_partitions(graph, options.sources, options.filter, context);
  Overlay overlay{
      .id = "sources", .title = "Sources", .noun = {"partition", "partitions"}, .notes = found.notes};
  std::unordered_map<std::size_t, std::size_t> first_parts;
  for (const auto& [source, partitions] : found) {
    for (const SourcePartition& partition : partitions) {
      Facts facts;
      if (!partition.module_path.empty()) facts.emplace_back("Module", partition.module_path);
      if (partition.call_index > 0) facts.emplace_back("Call", std::to_string(partition.call_index + 1));
      const std::size_t number = overlay.regions.size();
      const std::size_t first = first_parts.try_emplace(partition.call_id, number).first->second;
      if (first != number) facts.emplace_back("Same call as", fmt::format("Partition {}", first));
      overlay.regions.push_back({partition, overlay.categories.size(),
                                 fmt::format("Partition {}: {}", number, source),
                                 fmt::format("{} #{}", source, first), std::move(facts)});
      if (first != number) overlay.regions.back().continues = first;
    }
    overlay.categories.push_back({source});
  }
  overlay.summary = {{"Partitions", std::to_string(overlay.regions.size())}};
  if (first_parts.size() < overlay.regions.size()) {
    overlay.summary.emplace(overlay.summary.begin(), "Calls", std::to_string(first_parts.size()));
    overlay.noun = {"call", "calls"};
  }
  return overlay;
}

Overlay matches_overlay(const Graph& graph, const Pattern& pattern, const NodeFilter& filter,
                        const Context& context) {
  const ExplainedMatches found = explain_matches(graph, pattern, {.filter = filter}, context);
  Overlay overlay{.id = "matches",
                  .title = "Matches",
                  .noun = {"match", "matches"},
                  .notes = found.notes,
                  .categories = {{"matches", Tone::by_region}},
                  .question = "Why it did not match",
                  .findings_title = "Unmatched, by operator"};
  for (const Match& match : found.matches) {
    const std::size_t number = overlay.regions.size();
    overlay.regions.push_back({match, 0, fmt::format("Match {}", number), fmt::format("match {}", number)});
    for (const auto& [name, node] : match.captures) overlay.regions.back().roles.push_back({name, {node}});
  }
  Overlay::Category candidates{"unmatched", Tone::alert};
  for (const auto& [node, reason, is_candidate] : found.unmatched) {
    overlay.reasons[reason].push_back(node);
    if (is_candidate) candidates.nodes.push_back(node);
  }
  overlay.findings = by_operator(candidates.nodes, Operators(graph, context));
  overlay.categories.push_back(std::move(candidates));
  return overlay;
}

std::vector<Node> stored_nodes(const std::vector<Weight>& weights) {
  std::vector<Node> nodes;
  nodes.reserve(weights.size());
  for (const auto& [node, state] : weights) nodes.push_back(state ? state : node);
  return nodes;
}

Facts coverage_of(const QuantReport& report, const Preset& preset) {
  Facts facts{{"Nodes", share(report.computing_nodes - report.unquantized.size(), report.computing_nodes)},
              {"Weights", weight_share(report)}};
  if (!preset.name.empty()) facts.insert(facts.begin(), {"Preset", preset.name});
  if (!report.quantized_clusters.empty() || !report.float_islands.empty()) {
    facts.emplace_back("Q/DQ",
                       fmt::format("{}, {}", text::counted(report.quantized_clusters.size(), "cluster"),
                                   text::counted(report.float_islands.size(), "float island")));
  }
  return facts;
}

Overlay quantization_overlay(const Graph& graph, const Preset& preset, const NodeFilter& filter,
                             const Context& context) {
  const QuantReport report = plan_quantization(graph, preset, filter, context);
  Overlay overlay{.id = "quantization",
                  .title = "Quantization",
                  .noun = {"match", "matches"},
                  .summary = coverage_of(report, preset),
                  .question = "Why it stays in float",
                  .findings_title = "In float, by operator"};
  std::map<std::string_view, std::size_t> category_of;
  for (const QuantMatch& match : report.matches) {
    const auto [category, is_new] = category_of.try_emplace(match.pattern, overlay.categories.size());
    if (is_new) overlay.categories.push_back({match.pattern});
    overlay.regions.push_back({.region = match,
                               .category = category->second,
                               .title = fmt::format("Quantized as {}", match.pattern),
                               .tag = match.pattern,
                               .roles = {{"Activations", match.activations},
                                         {"Weights", stored_nodes(match.weights)},
                                         {"Biases", stored_nodes(match.biases)}}});
  }
  overlay.categories.push_back({"passed on", Tone::inherited, report.passed_through});
  Overlay::Category in_float{"in float", Tone::alert};
  for (const auto& [node, reason] : report.unquantized) {
    in_float.nodes.push_back(node);
    overlay.reasons[reason].push_back(node);
  }
  overlay.findings = by_operator(in_float.nodes, Operators(graph, context));
  overlay.categories.push_back(std::move(in_float));
  return overlay;
}

std::vector<std::string> notes_on(const Split& result, std::vector<std::string> notes) {
  if (!result.unknown_operators.empty()) {
    notes.push_back(fmt::format("no schema for {}; a write that its name does not tell would be missed",
                                fmt::join(result.unknown_operators, ", ")));
  }
  for (const auto& [regions, cycle] : result.conflicts) {
    notes.push_back(fmt::format("{} on the cycle {} cannot all stay whole",
                                text::counted(regions.size(), "keep-together region"),
                                join_names(cycle, " → ")));
  }
  return notes;
}

Overlay split_overlay(const Graph& graph, const SupportRules& rules, const Context& context) {
  const SplitRequest request = rules.for_graph(graph, context);
  const Split result = split(graph, request.support, request.options, context);
  const std::size_t at_top = result.schedules.empty() ? 0 : result.schedules.front().partitions;
  const std::size_t nested = result.partitions.size() - at_top;
  Overlay overlay{
      .id = "split",
      .title = "Split",
      .noun = {"partition", "partitions"},
      .summary = {{"Partitions", nested == 0 ? std::to_string(at_top)
                                             : fmt::format("{}, {} of them in nested graphs",
                                                           result.partitions.size(), nested)},
                  {"Calls", share(result.delegated_calls, result.delegated_calls + result.fallbacks.size())},
                  {"Moved", byte_size(result.bytes, result.unknown_sizes)}},
      .notes = notes_on(result, request.warnings),
      .categories = {{"partitions", Tone::by_region}, {"fell back", Tone::alert}},
      .question = "Why it fell back",
      .findings_title = "Fallbacks, by operator"};
  for (const Region& partition : result.partitions) {
    const std::size_t number = overlay.regions.size();
    overlay.regions.push_back(
        {partition, 0, fmt::format("Partition {}", number), fmt::format("P{}", number),
         Facts{{"Moves", byte_size(boundary_bytes(partition), unknown_boundary_sizes(partition))}}});
  }
  for (const auto& [node, reason] : result.fallbacks) {
    overlay.categories.back().nodes.push_back(node);
    overlay.reasons[reason].push_back(node);
  }
  overlay.findings = by_operator(overlay.categories.back().nodes, Operators(graph, context));
  std::map<std::string, std::size_t> partitions_with;
  for (const Suggestion& suggestion : suggest_operators(graph, request.support, request.options, context)) {
    if (suggestion.counted) partitions_with.emplace(suggestion.op, suggestion.partitions);
  }
  for (NodeList& finding : overlay.findings) {
    if (const auto count = partitions_with.find(finding.label); count != partitions_with.end())
      finding.note = text::counted(count->second, "partition") + " if supported";
  }
  return overlay;
}

}  // namespace

std::vector<Overlay> make_overlays(const Graph& graph, const ViewOptions& options, const Context& context) {
  std::vector<Overlay> overlays;
  if (!options.sources.empty()) overlays.push_back(sources_overlay(graph, options, context));
  if (options.pattern) overlays.push_back(matches_overlay(graph, *options.pattern, options.filter, context));
  if (options.preset)
    overlays.push_back(quantization_overlay(graph, *options.preset, options.filter, context));
  if (options.support) overlays.push_back(split_overlay(graph, *options.support, context));
  return overlays;
}

}  // namespace fxpart::view

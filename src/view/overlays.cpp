#include "view/overlays.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <unordered_map>

#include "fxpart/match.hpp"
#include "fxpart/sites.hpp"
#include "fxpart/source_partition.hpp"
#include "graph/calls.hpp"
#include "report/page.hpp"
#include "support/text.hpp"
#include "view/dead_ends.hpp"
#include "view/rule_text.hpp"

namespace fxpart::view {
namespace {

using Tone = Overlay::Category::Tone;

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
  overlay.sited = {overlay.noun.second, first_nodes(overlay)};
  add_selection(overlay, graph, options);
  return overlay;
}

Overlay matches_overlay(const Graph& graph, const ViewOptions& options, const Pattern& pattern,
                        const Context& context) {
  const NodeFilter& filter = options.filter;
  MatchOptions matching = options.match;
  matching.filter = filter;
  const ExplainedMatches found = explain_matches(graph, pattern, matching, context);
  Overlay overlay{.id = "matches",
                  .title = "Matches",
                  .noun = {"match", "matches"},
                  .asked = {{"Pattern", pattern_text(pattern)}},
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
  // A dead end is judged by a call's direct readers, which Q/DQ nodes would hide.
  const auto dead_ends = matching.through_qdq ? std::unordered_map<Node, std::string>()
                                              : find_dead_ends(graph, pattern, context);
  for (const auto& [node, reason, is_candidate] : found.unmatched) {
    if (filter && !filter(node)) continue;
    const auto dead_end = dead_ends.find(node);
    overlay.reasons[dead_end != dead_ends.end() ? dead_end->second : reason].push_back(node);
    if (is_candidate) candidates.nodes.push_back(node);
  }
  overlay.findings = by_operator(candidates.nodes, Operators(graph, context));
  overlay.categories.push_back(std::move(candidates));
  overlay.sited = {"matches", first_nodes(overlay)};
  colour_regions(overlay, graph);
  add_selection(overlay, graph, options);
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

Overlay split_overlay(const Graph& graph, const ViewOptions& options, const SupportRules& rules,
                      const Context& context) {
  const NodeFilter filter = options.filters_support ? options.filter : NodeFilter();
  const SplitRequest request = rules.for_graph(graph, context, filter);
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
      .asked = support_facts(rules),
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
    if (filter && !filter(node)) continue;
    overlay.categories.back().nodes.push_back(node);
    overlay.reasons[reason].push_back(node);
  }
  overlay.findings = by_operator(overlay.categories.back().nodes, Operators(graph, context));
  std::map<std::string, std::size_t> partitions_with;
  for (const Suggestion& suggestion :
       suggest_operators(graph, request.support, request.options, context, filter)) {
    if (suggestion.counted) partitions_with.emplace(suggestion.op, suggestion.partitions);
  }
  for (NodeList& finding : overlay.findings) {
    if (const auto count = partitions_with.find(finding.label); count != partitions_with.end())
      finding.note = text::counted(count->second, "partition") + " if supported";
  }
  overlay.sited = {"fallbacks", overlay.categories.back().nodes};
  colour_regions(overlay, graph);
  if (filter) add_selection(overlay, graph, options);
  return overlay;
}

std::string_view file_name(std::string_view path) { return path.substr(path.find_last_of("/\\") + 1); }

/// `model.py:12`, with the folder too if another of the lines is in a file of that name.
std::string short_place(const Frame& frame,
                        const std::map<std::string_view, std::set<std::string_view>>& files) {
  const std::string_view name = file_name(frame.file);
  return fmt::format("{}:{}", files.at(name).size() > 1 ? frame.file : name, frame.line);
}

Overlay lines_overlay(const NodeList& counted, const Context& context) {
  constexpr std::size_t most_coloured = 8;
  const Sites found = find_sites(counted.nodes, context);
  Overlay overlay{.id = "lines",
                  .title = "Lines",
                  .summary = {{"Counted", fmt::format("{}: {}", counted.label, counted.nodes.size())},
                              {"Lines", std::to_string(found.sites.size())}},
                  .findings_title = "Other lines"};
  std::map<std::string_view, std::set<std::string_view>> files;
  for (const Site& site : found.sites) files[file_name(site.frame.file)].insert(site.frame.file);
  Overlay::Category others{"other lines", Tone::inherited};
  for (const Site& site : found.sites) {
    const std::string place = short_place(site.frame, files);
    if (overlay.categories.size() < most_coloured) {
      overlay.categories.push_back({place, Tone::own, site.nodes, std::string(site.frame.code)});
    } else {
      overlay.findings.push_back({place, site.nodes, std::string(site.frame.code)});
      others.nodes.insert(others.nodes.end(), site.nodes.begin(), site.nodes.end());
    }
  }
  for (const Overlay::Category& rest : {others,
                                        {"framework frames only", Tone::excluded, found.framework_only},
                                        {"no Python stack", Tone::alert, found.no_stack}}) {
    if (!rest.nodes.empty()) overlay.categories.push_back(rest);
  }
  return overlay;
}

NodeList all_calls(const Graph& graph) {
  NodeList calls{"calls"};
  std::ranges::copy_if(graph.nodes(), std::back_inserter(calls.nodes), is_operation);
  return calls;
}

}  // namespace

std::vector<Overlay> make_overlays(const Graph& graph, const ViewOptions& options, const Context& context) {
  std::vector<Overlay> overlays;
  if (!options.sources.empty()) overlays.push_back(sources_overlay(graph, options, context));
  if (options.pattern) overlays.push_back(matches_overlay(graph, options, *options.pattern, context));
  if (options.preset) overlays.push_back(quantization_overlay(graph, options, *options.preset, context));
  if (options.support) overlays.push_back(split_overlay(graph, options, *options.support, context));
  if (options.lines) {
    NodeList counted = overlays.empty() ? all_calls(graph) : overlays.front().sited;
    if (options.filter) std::erase_if(counted.nodes, std::not_fn(options.filter));
    overlays.push_back(lines_overlay(counted, context));
    add_selection(overlays.back(), graph, options);
  }
  return overlays;
}

}  // namespace fxpart::view

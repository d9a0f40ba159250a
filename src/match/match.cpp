#include "fxpart/match.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "match/lookup.hpp"
#include "match/search.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

void drop_overlaps(std::vector<Match>& matches, std::size_t graph_size) {
  std::vector<bool> taken(graph_size);
  std::vector<Match> kept;
  for (Match& match : matches) {
    if (std::ranges::any_of(match.nodes, [&](Node node) { return taken[node.index()]; })) continue;
    for (const Node node : match.nodes) taken[node.index()] = true;
    kept.push_back(std::move(match));
  }
  matches = std::move(kept);
}

/// The best attempts, one for each anchor.
std::vector<Miss> nearest(Search& search, const MissTable& misses) {
  constexpr std::size_t most = 3;
  using AttemptAt = std::pair<const MissTable::Attempt*, Node>;
  std::vector<AttemptAt> ranked;
  for (const auto& [node, entry] : misses.entries()) ranked.emplace_back(entry.attempt.get(), node);
  std::ranges::sort(ranked, [](const AttemptAt& a, const AttemptAt& b) {
    return std::tie(b.first->rank.score, a.first->anchor, a.first->reason, b.second) <
           std::tie(a.first->rank.score, b.first->anchor, b.first->reason, a.second);
  });
  std::vector<Miss> result;
  for (const auto& [attempt, node] : ranked) {
    if (result.size() < most && std::ranges::count(result, attempt->anchor, &Miss::anchor) == 0)
      result.push_back(search.miss_at(node, misses));
  }
  return result;
}

std::vector<std::string> notes_on(const CompiledPattern& compiled, Workspace& workspace) {
  std::vector<std::string> notes;
  if (compiled.absent_sources().empty()) return notes;
  std::set<std::string> known;
  for (const Operator& op : workspace.operators().all()) known.insert(op.family);
  for (const SourceCount& source : list_sources(workspace.graph(), workspace.context())) {
    if (source.kind == SourceKind::module_class || source.kind == SourceKind::family)
      known.insert(source.source);
  }
  known.erase("");
  const std::vector<std::string> spellings(known.begin(), known.end());
  for (const std::string& source : compiled.absent_sources()) {
    notes.push_back(
        fmt::format("nothing in the graph is {}{}", source, text::did_you_mean(source, spellings)));
  }
  return notes;
}

/// Warns of captures that are named like operators. In `relu(conv2d)`, `conv2d` captures any node.
std::vector<std::string> notes_on_captures(const Pattern& pattern, const std::vector<Match>& matches,
                                           const Operators& operators) {
  std::set<std::string> notes;
  for (const detail::PatternNode* part : parts_of(pattern)) {
    const std::string& name = part->name;
    if (part->kind != detail::PatternNode::Kind::named || !part->children.empty() ||
        std::ranges::count(operators.all(), name, &Operator::family) == 0)
      continue;
    const auto binds_another = [&](const Match& match) {
      return match[name] && operators[match[name]].family != name;
    };
    if (std::ranges::any_of(matches, binds_another))
      notes.insert(fmt::format("{0} is a capture, which takes any node; a call is written {0}()", name));
  }
  return {notes.begin(), notes.end()};
}

/// Adds the nearest misses and the notes. `misses` is read only if there is no match.
void annotate(Matches& result, const Pattern& pattern, Search& search, Workspace& workspace,
              const MissTable& misses) {
  if (result.matches.empty()) {
    result.nearest_misses = nearest(search, misses);
    result.notes = notes_on(search.compiled(), workspace);
  } else {
    result.notes = notes_on_captures(pattern, result.matches, workspace.operators());
  }
  check_positions(pattern, workspace.operators(), workspace.context(), result.notes);
}

std::vector<bool> matched_nodes(const std::vector<Match>& matches, std::size_t graph_size) {
  std::vector<bool> is_matched(graph_size);
  for (const Match& match : matches) {
    for (const Node node : match.nodes) is_matched[node.index()] = true;
  }
  return is_matched;
}

std::string describe_overlap(Node node) {
  return fmt::format("the match with {} overlaps an earlier one", node.name());
}

/// The calls of an operator that the pattern does not name all get the same reason.
std::string why_unmatched(Node node, const Search& search, const MissTable& misses) {
  const bool is_named = misses.find(node) != nullptr || search.compiled().may_hold(node);
  return is_named ? search.reason_unmatched(node, misses)
                  : fmt::format("no call of the pattern names {}", called_target(node));
}

ExplainedMatches search_and_explain(const Graph& graph, const Pattern& pattern, const MatchOptions& options,
                                    const Context& context) {
  Workspace workspace(graph, context);
  Search search(workspace, pattern, options);
  MissTable misses;
  ExplainedMatches result{{search.run(&misses), {}, {}}, {}, graph.keep_alive()};
  const std::vector<bool> was_matched = matched_nodes(result.matches, graph.size());
  if (options.non_overlapping) drop_overlaps(result.matches, graph.size());
  const std::vector<bool> is_matched = matched_nodes(result.matches, graph.size());
  annotate(result, pattern, search, workspace, misses);
  for (const Node node : graph.nodes()) {
    if (!is_operation(node) || is_matched[node.index()]) continue;
    context.cancellation.poll();
    result.unmatched.push_back(
        {node, was_matched[node.index()] ? describe_overlap(node) : why_unmatched(node, search, misses),
         search.compiled().may_hold(node) && (!options.filter || options.filter(node))});
  }
  return result;
}

}  // namespace

Node Match::operator[](std::string_view name) const {
  const auto found = std::ranges::find(captures, name, &Capture::name);
  return found != captures.end() ? found->node : Node();
}

const Argument* Match::argument(std::string_view name) const {
  const auto found = std::ranges::find(arguments, name, &CapturedArgument::name);
  return found != arguments.end() ? &found->value : nullptr;
}

Matches find_matches(const Graph& graph, const Pattern& pattern, const MatchOptions& options,
                     const Context& context) {
  Workspace workspace(graph, context);
  Search search(workspace, pattern, options);
  Matches result{.matches = search.run(), .nearest_misses = {}, .notes = {}};
  if (options.non_overlapping) drop_overlaps(result.matches, graph.size());
  MissTable misses;
  if (result.matches.empty()) search.run(&misses);
  annotate(result, pattern, search, workspace, misses);
  return result;
}

ExplainedMatches explain_matches(const Graph& graph, const Pattern& pattern, const MatchOptions& options,
                                 const Context& context) {
  try {
    return search_and_explain(graph, pattern, options, context);
  } catch (const BudgetError&) {
    // A search that records no misses can skip the attempts that are sure to fail.
    ExplainedMatches result{find_matches(graph, pattern, options, context), {}, graph.keep_alive()};
    result.notes.emplace_back("the matches are complete, but explaining the misses takes too many steps");
    return result;
  }
}

Explanation explain_match(const Graph& graph, const Pattern& pattern, Node node, const MatchOptions& options,
                          const Context& context) {
  graph.check_contains(node);
  Workspace workspace(graph, context);
  MissTable misses;
  Search search(workspace, pattern, options);
  std::vector<Match> matches = search.run(&misses);
  const auto holds_node = [&](const Match& match) { return match.contains(node); };

  const bool was_matched = std::ranges::any_of(matches, holds_node);
  if (options.non_overlapping) drop_overlaps(matches, graph.size());
  if (const auto match = std::ranges::find_if(matches, holds_node); match != matches.end())
    return {std::move(*match), {}};
  if (was_matched) return {{}, Miss{node, node, describe_overlap(node), {}, graph.keep_alive()}};
  return {{}, search.why_unmatched(node, misses)};
}

Matches find_matches(const Graph& graph, std::string_view pattern, const MatchOptions& options,
                     const Context& context) {
  return find_matches(graph, Pattern::parse(pattern), options, context);
}

Explanation explain_match(const Graph& graph, std::string_view pattern, Node node,
                          const MatchOptions& options, const Context& context) {
  return explain_match(graph, Pattern::parse(pattern), node, options, context);
}

}  // namespace fxpart

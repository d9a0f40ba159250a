#include "fxpart/match.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "graph/text.hpp"
#include "match/lookup.hpp"
#include "match/search.hpp"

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

std::vector<Miss> nearest(const MissTable& misses) {
  constexpr std::size_t most = 3;
  std::vector<const ScoredMiss*> ranked;
  for (const auto& [node, scored] : misses) ranked.push_back(&scored);
  std::ranges::sort(ranked, [](const ScoredMiss* a, const ScoredMiss* b) {
    return std::tie(b->score, a->miss->anchor, a->miss->reason) <
           std::tie(a->score, b->miss->anchor, b->miss->reason);
  });
  std::vector<Miss> result;
  for (const ScoredMiss* scored : ranked) {
    if (result.size() < most && std::ranges::count(result, scored->miss->anchor, &Miss::anchor) == 0)
      result.push_back(*scored->miss);
  }
  return result;
}

std::vector<std::string> notes_on(const Program& program, Workspace& workspace) {
  std::vector<std::string> notes;
  if (program.absent_sources().empty()) return notes;
  std::set<std::string> known;
  for (const Operator& op : workspace.operators().all()) known.insert(op.family);
  for (const SourceCount& source : list_sources(workspace.graph(), workspace.context())) {
    if (source.kind == SourceKind::module_class || source.kind == SourceKind::family)
      known.insert(source.source);
  }
  known.erase("");
  const std::vector<std::string> spellings(known.begin(), known.end());
  for (const std::string& source : program.absent_sources()) {
    notes.push_back(
        fmt::format("nothing in the graph is {}{}", source, text::did_you_mean(source, spellings)));
  }
  return notes;
}

/// `relu(conv2d)` reads as two calls, but is one.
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

}  // namespace

Node Match::operator[](std::string_view name) const {
  const auto found = std::ranges::find(captures, name, &Capture::name);
  return found != captures.end() ? found->node : Node();
}

Matches find_matches(const Graph& graph, const Pattern& pattern, const MatchOptions& options,
                     const Context& context) {
  Workspace workspace(graph, context);
  Search search(workspace, pattern, options);
  Matches result{.matches = search.run(), .nearest_misses = {}, .notes = {}};
  if (options.non_overlapping) drop_overlaps(result.matches, graph.size());
  if (result.matches.empty()) {
    MissTable misses;
    search.run(&misses);
    result.nearest_misses = nearest(misses);
    result.notes = notes_on(search.program(), workspace);
  } else {
    result.notes = notes_on_captures(pattern, result.matches, workspace.operators());
  }
  return result;
}

Explanation explain_match(const Graph& graph, const Pattern& pattern, Node node, const MatchOptions& options,
                          const Context& context) {
  Workspace workspace(graph, context);
  MissTable misses;
  Search search(workspace, pattern, options);
  std::vector<Match> matches = search.run(&misses);
  const auto holds_node = [&](const Match& match) { return match.contains(node); };

  const bool was_matched = std::ranges::any_of(matches, holds_node);
  if (options.non_overlapping) drop_overlaps(matches, graph.size());
  if (const auto match = std::ranges::find_if(matches, holds_node); match != matches.end())
    return {std::move(*match), {}};
  if (was_matched)
    return {{}, Miss{node, node, fmt::format("the match with {} overlaps an earlier one", node.name()), {}}};
  return {{}, search.why_unmatched(node, misses)};
}

}  // namespace fxpart

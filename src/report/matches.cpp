// Chains and pattern matches as tables and as fields.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "fxpart/fields.hpp"
#include "graph/state.hpp"
#include "report/page.hpp"
#include "report/phrases.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

void list_matches(Page& page, std::span<const Match> matches) {
  std::vector<Row> rows;
  for (const Match& match : matches) {
    std::vector<std::string> captures;
    captures.reserve(match.captures.size());
    for (const auto& [name, node] : match.captures)
      captures.push_back(fmt::format("{}={}", name, outer_name(node)));
    for (const auto& [name, value, owner] : match.arguments)
      captures.push_back(fmt::format("{}={}", name, to_string(value, owner)));
    rows.push_back({std::to_string(rows.size()), match.nodes.front().subgraph().path, common_module(match),
                    page.names(match.nodes), fmt::format("{}", fmt::join(captures, ", "))});
  }
  page.table({">#", "graph", "module", "nodes", "captures"}, std::move(rows));
}

void list_misses(Page& page, std::span<const Miss> misses) {
  std::vector<Row> rows;
  for (const Miss& miss : misses)
    rows.push_back({miss.anchor.qualified_name(), page.names(miss.matched), miss.reason});
  page.table({"tried at", "matched", "but"}, std::move(rows));
}

}  // namespace

std::string to_text(const Sequences& sequences, TextStyle style, bool rejections) {
  Page page(style);
  page.heading(text::counted(sequences.matches.size(), "chain"));
  if (!sequences.matches.empty()) {
    Row headers{">#", "graph", "starts in"};
    for (const SourcePartition& partition : sequences.matches.front()) headers.push_back(partition.source);
    std::vector<Row> rows;
    for (const Chain& chain : sequences.matches) {
      rows.push_back({std::to_string(rows.size()), chain.front().nodes.front().subgraph().path,
                      std::string(chain.front().module_path)});
      for (const SourcePartition& partition : chain) rows.back().push_back(page.names(partition.nodes));
    }
    page.table(std::move(headers), std::move(rows));
  }
  if (sequences.rejected.empty()) return page.take();
  const bool lists_them = rejections || sequences.matches.empty();
  page.heading(fmt::format("{} connected but not fusible{}", sequences.rejected.size(),
                           lists_them ? "" : " (--explain says why)"));
  std::vector<Row> rows;
  for (const auto& [chain, reason] :
       lists_them ? std::span(sequences.rejected) : std::span<const RejectedChain>()) {
    std::vector<std::string> steps;
    for (const SourcePartition& partition : chain) steps.push_back(page.names(partition.nodes));
    rows.push_back(
        {chain.front().nodes.front().subgraph().path, fmt::format("{}", fmt::join(steps, " -> ")), reason});
  }
  page.excerpt({"graph", "step", "reason"}, std::move(rows));
  return page.take();
}

std::string to_text(const Matches& matches, TextStyle style) {
  Page page(style);
  page.heading(text::counted(matches.matches.size(), "match"));
  list_matches(page, matches.matches);
  if (!matches.nearest_misses.empty()) page.heading("Nearest misses");
  list_misses(page, matches.nearest_misses);
  return page.take();
}

std::string to_text(const Explanation& explanation, TextStyle style) {
  Page page(style);
  if (explanation.match) {
    page.heading("It is part of a match");
    list_matches(page, {&*explanation.match, 1});
  } else if (explanation.miss) {
    page.heading("No match: " + explanation.miss->reason);
    const Miss& miss = *explanation.miss;
    if (!miss.matched.empty())
      page.line(fmt::format("tried at {}, having matched {}", miss.anchor.qualified_name(),
                            page.names(miss.matched)));
  }
  return page.take();
}

namespace fields {
namespace {

List describe_chain(const Chain& chain) { return as_tuple(list_of(chain)); }

Record describe_rejected(const RejectedChain& rejected) {
  return {"RejectedChain", {{"chain", describe_chain(rejected.chain)}, {"reason", rejected.reason}}};
}

/// As graph JSON writes an argument, and as Python's `Node.args` gives it.
struct ArgumentDescriber {
  Node owner;

  Datum operator()(std::monostate /*none*/) const { return {}; }
  Datum operator()(bool flag) const { return flag; }
  Datum operator()(std::int64_t number) const { return number; }
  Datum operator()(const std::string& text) const { return text; }
  Datum operator()(NodeId id) const { return annotated({{"node", owner.resolve(id)}}); }
  Datum operator()(const Literal& literal) const {
    return Record{"Literal", {renamed("literal", "text", literal.text)}};
  }
  Datum operator()(double number) const {
    if (std::isfinite(number)) return number;
    return annotated({python_only("value", number), json_only("float", fmt::format("{}", number))});
  }
  Datum operator()(const Argument::List& items) const {
    return list_of(items, [*this](const Argument& item) { return std::visit(*this, item.variant()); });
  }
  Datum operator()(const Argument::Dict& entries) const {
    Record record = object();
    for (const auto& [key, value] : entries)
      record.fields.push_back({key, std::visit(*this, value.variant())});
    return annotated({{"dict", std::move(record)}});
  }
};

}  // namespace

Record describe(const Sequences& sequences) {
  return {"Sequences",
          {{"matches", list_of(sequences.matches, describe_chain)},
           {"rejected", list_of(sequences.rejected, describe_rejected)},
           json_only("notes", sequences.notes)}};
}

Record describe(const Match& match) {
  Record captures = object();
  for (const auto& [name, node] : match.captures) captures.fields.push_back({name, node});
  Record arguments = object();
  for (const auto& [name, value, owner] : match.arguments)
    arguments.fields.push_back({name, std::visit(ArgumentDescriber{owner}, value.variant())});
  return extended(describe(static_cast<const Region&>(match)), "Match",
                  {{"captures", std::move(captures)}, {"arguments", std::move(arguments)}});
}

Record describe(const Miss& miss) {
  return {"Miss",
          {graph_of(miss.node),
           {"anchor", miss.anchor},
           {"node", miss.node},
           {"reason", miss.reason},
           {"matched", miss.matched}}};
}

Record describe(const Matches& matches) {
  return {
      "Matches",
      {{"matches", matches.matches}, {"nearest_misses", matches.nearest_misses}, {"notes", matches.notes}}};
}

Record describe(const Explanation& explanation) {
  return {"Explanation", {{"match", explanation.match}, {"miss", explanation.miss}}};
}

}  // namespace fields
}  // namespace fxpart

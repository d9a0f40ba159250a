// Effects and backend splits as tables.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "graph/text.hpp"
#include "report/page.hpp"

namespace fxpart {
namespace {

void list_effects(Page& page, std::string_view noun, std::string_view column,
                  std::span<const Effect> effects) {
  page.heading(text::counted(effects.size(), noun));
  std::vector<Row> rows;
  for (const auto& [node, input, basis] : effects) {
    rows.push_back({node.qualified_name(), std::string(node.target()), std::string(input.name()),
                    basis == Basis::schema ? "" : std::string(to_string(basis))});
  }
  page.excerpt({"node", "operator", std::string(column), "known by"}, std::move(rows));
}

void list_lines(Page& page, std::string_view title, std::span<const std::string> lines) {
  if (!lines.empty()) page.heading(title);
  for (const std::string& line : lines) page.line(line);
}

void list_schedule(Page& page, const Split& split, const Schedule& schedule) {
  std::vector<Row> rows;
  for (auto step = schedule.order.begin(); step != schedule.order.end();) {
    if (const std::optional<std::size_t> index = step->partition) {
      const Region& partition = split.partitions[*index];
      rows.push_back({fmt::format("partition {}", *index), std::to_string(partition.nodes.size()),
                      byte_size(boundary_bytes(partition)), page.names(partition.nodes)});
      ++step;
      continue;
    }
    std::vector<Node> nodes;
    for (; step != schedule.order.end() && !step->partition; ++step) nodes.push_back(step->node);
    rows.push_back({"fallback", std::to_string(nodes.size()), "", page.names(nodes)});
  }
  const std::string& path = schedule.subgraph->path;
  page.heading(split.schedules.size() == 1
                   ? "Execution order"
                   : fmt::format("Execution order of {}: {}, {} bytes", path.empty() ? "the top graph" : path,
                                 text::counted(schedule.partitions, "partition"), schedule.bytes));
  page.excerpt({"step", ">size", ">in and out", "nodes"}, std::move(rows));
  if (schedule.fewest > 1) {
    page.line(fmt::format("No fewer than {} will do: this path leaves the backend {}: {}", schedule.fewest,
                          text::counted(schedule.fewest - 1, "time"), page.names(schedule.proof, " -> ")));
  }
}

void list_fallbacks(Page& page, const std::vector<Fallback>& fallbacks) {
  if (fallbacks.empty()) return;
  std::vector<std::string_view> reasons;
  std::map<std::string_view, std::vector<std::string>> nodes_by_reason;
  for (const auto& [node, reason] : fallbacks) {
    if (!nodes_by_reason.contains(reason)) reasons.emplace_back(reason);
    nodes_by_reason[reason].push_back(node.qualified_name());
  }
  std::vector<Row> rows;
  for (const std::string_view reason : reasons) {
    std::vector<std::string>& nodes = nodes_by_reason[reason];
    rows.push_back({std::to_string(nodes.size()), std::string(reason), page.list(std::move(nodes))});
  }
  page.heading("Fallbacks");
  page.excerpt({">calls", "reason", "nodes"}, std::move(rows));
}

}  // namespace

std::string to_text(const Effects& effects, TextStyle style) {
  Page page(style);
  const std::vector<Mutation> mutations = effects.mutations();
  page.heading(mutations.empty() ? "The graph mutates no input, buffer or parameter" : "The graph mutates");
  std::vector<Row> rows;
  rows.reserve(mutations.size());
  for (const auto& [input, writers] : mutations) {
    rows.push_back({std::string(input.is_state() ? input.state().name : input.name()),
                    std::string(input.is_state() ? to_string(input.state().kind) : "input"),
                    page.names(writers)});
  }
  page.excerpt({"name", "kind", "written by"}, std::exchange(rows, {}));
  list_lines(page, "This contradicts the signature", effects.contradictions());
  list_lines(page, "These have no schema, and are taken to be pure unless their name ends in _",
             effects.unknown_operators());
  list_effects(page, "write", "writes", effects.writes());
  list_effects(page, "alias", "may alias", effects.aliases());

  for (const std::vector<Node>& group : effects.storage_groups())
    rows.push_back({std::to_string(rows.size()), group.front().subgraph().path, page.names(group)});
  page.heading(text::counted(rows.size(), "storage group"));
  page.excerpt({">#", "graph", "values"}, std::exchange(rows, {}));

  for (const Ordering& ordering : effects.orderings())
    rows.push_back(
        {ordering.before.qualified_name(), std::string(ordering.after.name()), to_string(ordering)});
  page.heading(text::counted(rows.size(), "ordering") + " beyond the data edges");
  page.excerpt({"before", "after", "because"}, std::move(rows));
  return page.take();
}

std::string to_text(const Split& split, TextStyle style) {
  Page page(style);
  const std::size_t nested =
      split.schedules.empty() ? 0 : split.partitions.size() - split.schedules.front().partitions;
  page.heading(text::counted(split.partitions.size() - nested, "partition") +
               (nested == 0 ? "" : fmt::format(", and {} in nested graphs", nested)));
  page.table(
      {"", ""},
      {{"calls", share(split.delegated_calls, split.delegated_calls + split.fallbacks.size())},
       {"bytes moved", split.bytes < 1024 ? byte_size(split.bytes)
                                          : fmt::format("{} ({})", split.bytes, byte_size(split.bytes))}});
  for (const Schedule& schedule : split.schedules) list_schedule(page, split, schedule);
  list_fallbacks(page, split.fallbacks);
  std::vector<std::string> conflicts;
  conflicts.reserve(split.conflicts.size());
  for (const auto& [regions, cycle] : split.conflicts) {
    conflicts.push_back(fmt::format("{} on the cycle {} -> {}", text::counted(regions.size(), "region"),
                                    page.names(cycle, " -> "), cycle.front().name()));
  }
  list_lines(page, "Keep-together regions that cannot all stay whole", conflicts);
  return page.take();
}

std::string to_text(std::span<const Suggestion> suggestions, TextStyle style) {
  Page page(style);
  if (!suggestions.empty()) page.heading("If one more operator were supported");
  std::vector<Row> rows;
  for (const auto& [op, calls, partitions] : suggestions)
    rows.push_back({op, std::to_string(calls), std::to_string(partitions)});
  page.excerpt({"operator", ">calls", ">partitions then"}, std::move(rows));
  return page.take();
}

std::string to_text(std::span<const Violation> violations, TextStyle style) {
  Page page(style);
  page.heading(violations.empty() ? "The partitions are valid" : "The partitions are not valid");
  for (const Violation& violation : violations) page.line(violation.message);
  return page.take();
}

}  // namespace fxpart

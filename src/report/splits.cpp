// Backend splits as tables and as fields.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <utility>

#include "fxpart/fields.hpp"
#include "graph/calls.hpp"
#include "report/page.hpp"
#include "report/phrases.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// The exact number, or a lower bound: `3080`, `at least 3080`, `unknown`.
std::string exact_bytes(std::int64_t bytes, std::size_t unknown_sizes) {
  if (unknown_sizes == 0) return std::to_string(bytes);
  return bytes == 0 ? "unknown" : fmt::format("at least {}", bytes);
}

std::string bytes_moved(const Split& split) {
  if (split.unknown_sizes > 0) {
    return fmt::format("{} ({} of unknown size)", exact_bytes(split.bytes, split.unknown_sizes),
                       text::counted(split.unknown_sizes, "value"));
  }
  return split.bytes < 1024 ? byte_size(split.bytes)
                            : fmt::format("{} ({})", split.bytes, byte_size(split.bytes));
}

void list_schedule(Page& page, const Split& split, const Schedule& schedule) {
  std::vector<Row> rows;
  for (auto step = schedule.order.begin(); step != schedule.order.end();) {
    if (const std::optional<std::size_t> index = step->partition) {
      const Region& partition = split.partitions[*index];
      const std::string backend = split.backend_of.empty() ? "" : " on " + split.backend_of[*index];
      rows.push_back({fmt::format("partition {}{}", *index, backend), std::to_string(partition.nodes.size()),
                      byte_size(boundary_bytes(partition), unknown_boundary_sizes(partition)),
                      page.names(partition.nodes)});
      ++step;
      continue;
    }
    std::vector<Node> nodes;
    for (; step != schedule.order.end() && !step->partition; ++step) nodes.push_back(step->node);
    const auto is_check = [&](Node node) {
      return !std::ranges::binary_search(split.fallbacks, node, {}, &Fallback::node);
    };
    const bool has_only_checks = std::ranges::all_of(nodes, is_check);
    if (!has_only_checks) std::erase_if(nodes, is_check);
    rows.push_back({has_only_checks ? "check on host" : "fallback", std::to_string(nodes.size()), "",
                    page.names(nodes)});
  }
  const std::string& path = schedule.subgraph->path;
  page.heading(split.schedules.size() == 1
                   ? "Execution order"
                   : fmt::format("Execution order of {}: {}, {} bytes", path.empty() ? "the top graph" : path,
                                 text::counted(schedule.partitions, "partition"),
                                 exact_bytes(schedule.bytes, schedule.unknown_sizes)));
  page.excerpt({"step", ">size", ">in and out", "nodes"}, std::move(rows));
  if (schedule.fewest > 1) {
    page.line(fmt::format("No fewer than {} will do{}: this path leaves the backend {}: {}", schedule.fewest,
                          split.backends.empty() ? "" : " for " + split.backends.front(),
                          text::counted(schedule.fewest - 1, "time"), page.names(schedule.proof, " -> ")));
  }
}

void list_backends(Page& page, const Split& split) {
  if (split.backends.empty()) return;
  std::vector<Row> rows;
  for (const std::string& backend : split.backends) {
    std::size_t partitions = 0;
    std::size_t nodes = 0;
    for (std::size_t i = 0; i < split.partitions.size(); ++i) {
      if (split.backend_of[i] != backend) continue;
      ++partitions;
      nodes += split.partitions[i].nodes.size();
    }
    rows.push_back({backend, std::to_string(partitions), std::to_string(nodes)});
  }
  page.heading("Backends, by priority");
  page.excerpt({"backend", ">partitions", ">nodes"}, std::move(rows));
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

std::string to_text(const Split& split, TextStyle style) {
  Page page(style);
  const std::size_t nested =
      split.schedules.empty() ? 0 : split.partitions.size() - split.schedules.front().partitions;
  page.heading(text::counted(split.partitions.size(), "partition") +
               (nested == 0 ? "" : fmt::format(", {} of them in nested graphs", nested)));
  page.table({"", ""},
             {{"calls", share(split.delegated_calls, split.delegated_calls + split.fallbacks.size())},
              {"bytes moved", bytes_moved(split)}});
  list_backends(page, split);
  for (const Schedule& schedule : split.schedules) list_schedule(page, split, schedule);
  list_fallbacks(page, split.fallbacks);
  std::vector<std::string> conflicts;
  conflicts.reserve(split.conflicts.size());
  for (const auto& [regions, cycle] : split.conflicts) {
    conflicts.push_back(fmt::format("{} on the cycle {} -> {}", text::counted(regions.size(), "region"),
                                    page.names(cycle, " -> "), cycle.front().name()));
  }
  page.section("Keep-together regions that cannot all stay whole", conflicts);
  return page.take();
}

std::string to_text(const SplitReport& report, TextStyle style) {
  const std::string table = to_text(report.split, style);
  return report.suggestions.empty() ? table : table + "\n" + to_text(report.suggestions, style);
}

std::string to_text(std::span<const Suggestion> suggestions, TextStyle style) {
  Page page(style);
  if (!suggestions.empty()) page.heading("If one more operator were supported");
  std::vector<Row> rows;
  for (const auto& [op, calls, partitions, counted] : suggestions)
    rows.push_back({op, std::to_string(calls), counted ? std::to_string(partitions) : "not counted"});
  page.excerpt({"operator", ">calls", ">partitions then"}, std::move(rows));
  return page.take();
}

std::string to_text(std::span<const Violation> violations, TextStyle style) {
  Page page(style);
  page.heading(violations.empty() ? "The partitions are valid" : "The partitions are not valid");
  for (const Violation& violation : violations) page.line(violation.message);
  return page.take();
}

namespace fields {
namespace {

Record describe_backend_partition(const Region& region) {
  return extended(describe(region), {json_only("bytes", boundary_bytes(region)),
                                     json_only("unknown_sizes", unknown_boundary_sizes(region))});
}

Record describe_fallback(const Fallback& fallback) {
  return {"Fallback",
          {graph_of(fallback.node),
           {"node", fallback.node},
           json_only("target", fallback.node.target()),
           {"reason", fallback.reason}}};
}

Record describe_step(const Schedule::Step& step, const Split& split) {
  if (step.partition)
    return {"Step",
            {{"partition", step.partition}, python_only("nodes", split.partitions[*step.partition].nodes)}};
  std::vector<Node> nodes;
  append_with_getitems(step.node, nodes);
  return {
      "Step",
      {json_only("node", step.node), python_only("partition", {}), python_only("nodes", std::move(nodes))}};
}

Record describe_schedule(const Schedule& schedule, const Split& split) {
  const auto step_of = [&split](const Schedule::Step& step) { return describe_step(step, split); };
  return {"Schedule",
          {renamed("graph", "subgraph", schedule.subgraph->path),
           {"partitions", schedule.partitions},
           {"bytes", schedule.bytes},
           {"order", list_of(schedule.order, step_of)},
           {"fewest", schedule.fewest},
           {"proof", schedule.proof},
           {"unknown_sizes", schedule.unknown_sizes}}};
}

/// `region_of` describes a keep-together region, given its index.
Record describe_split(const Split& split, const std::function<Datum(std::size_t)>& region_of) {
  const auto schedule_of = [&split](const Schedule& schedule) { return describe_schedule(schedule, split); };
  const auto conflict_of = [region_of](const Conflict& conflict) -> Record {
    return {"Conflict",
            {graph_of(conflict.cycle.front()),
             {"regions", list_of(conflict.regions, region_of)},
             {"cycle", conflict.cycle}}};
  };
  return {"Split",
          {{"partitions", list_of(split.partitions, describe_backend_partition)},
           {"fallbacks", list_of(split.fallbacks, describe_fallback)},
           {"schedules", list_of(split.schedules, schedule_of)},
           {"conflicts", list_of(split.conflicts, conflict_of)},
           json_group("coverage", {json_only("calls", split.delegated_calls + split.fallbacks.size()),
                                   {"delegated_calls", split.delegated_calls}}),
           {"bytes", split.bytes},
           {"unknown_operators", split.unknown_operators},
           {"unknown_sizes", split.unknown_sizes},
           {"backends", split.backends},
           {"backend_of", split.backend_of}}};
}

}  // namespace

Record describe(const Split& split) {
  return describe_split(split, [](std::size_t index) { return index; });
}

Record describe(const SplitReport& report) {
  const auto region_of = [&report](std::size_t index) { return Datum(report.keep_together.at(index)); };
  return extended(describe_split(report.split, region_of), {json_only("suggestions", report.suggestions)});
}

Record describe(const Suggestion& suggestion) {
  Record record{"Suggestion",
                {renamed("operator", "op", suggestion.op),
                 {"calls", suggestion.calls},
                 {"partitions", suggestion.partitions}}};
  if (!suggestion.counted) record.fields.push_back({"counted", false});
  return record;
}

Record describe(const Violation& violation) {
  constexpr std::array kinds{"membership", "cycle", "hazard"};
  return {"Violation",
          {graph_of(violation.nodes.front()),
           {"kind", kinds.at(static_cast<std::size_t>(violation.kind))},
           {"message", violation.message},
           {"partitions", violation.partitions},
           {"nodes", violation.nodes},
           {"hazards", violation.hazards}}};
}

}  // namespace fields
}  // namespace fxpart

// Sources, their partitions and connectivity as tables and as fields.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <unordered_map>

#include "fxpart/fields.hpp"
#include "report/page.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

Row partition_row(const Page& page, const SourcePartition& partition, std::size_t number) {
  std::vector<std::string> inputs;
  inputs.reserve(partition.input_nodes.size());
  for (const Node input : partition.input_nodes) {
    inputs.push_back(
        fmt::format("{}{}", input.name(), input.value().kind == ValueKind::size ? " (size)" : ""));
  }
  std::vector<std::string> params;
  for (const Node param : partition.params) {
    std::string_view name = param.state().name;
    if (!partition.module_path.empty() && text::has_dotted_prefix(name, partition.module_path))
      name.remove_prefix(partition.module_path.size());
    params.push_back(fmt::format("{} {}", name, to_string(param.value())));
    params.back() = text::trim(params.back());
  }
  const std::string call =
      partition.call_index == 0 ? "" : fmt::format(" (call {})", partition.call_index + 1);
  const bool has_place =
      !partition.module_path.empty() || !partition.nodes.front().meta_view().nn_module_stack.empty();
  return {std::to_string(number),
          partition.nodes.front().subgraph().path,
          has_place
              ? fmt::format("{}{}", partition.module_path.empty() ? "(root)" : partition.module_path, call)
              : "",
          page.names(partition.nodes),
          page.list(std::move(inputs)),
          page.names(partition.output_nodes),
          page.list(std::move(params))};
}

}  // namespace

std::string to_text(std::span<const SourceCount> sources, TextStyle style) {
  constexpr std::array titles{"Classes", "Functions that the model's own code calls", "Families",
                              "Operators"};
  Page page(style);
  if (sources.empty()) page.heading("0 sources");
  for (auto source = sources.begin(); source != sources.end();) {
    const SourceKind kind = source->kind;
    std::vector<Row> rows;
    for (; source != sources.end() && source->kind == kind; ++source)
      rows.push_back({source->source, std::to_string(source->calls)});
    page.heading(titles.at(static_cast<std::size_t>(kind)));
    page.table({"source", ">calls"}, std::move(rows));
  }
  return page.take();
}

std::string to_text(const SourcePartitions& partitions, TextStyle style, bool edges) {
  Page page(style);
  const auto readers = edges ? partition_graph(partitions.all()) : std::vector<std::vector<std::size_t>>();
  std::size_t number = 0;
  for (const auto& [source, found] : partitions) {
    const std::size_t calls = first_nodes_of_calls(found).size();
    page.heading(fmt::format("{}: {}{}", source,
                             calls < found.size() ? text::counted(calls, "call") + " in " : "",
                             text::counted(found.size(), "partition")));
    std::vector<Row> rows;
    std::unordered_map<std::size_t, std::size_t> first_parts;
    for (const SourcePartition& partition : found) {
      rows.push_back(partition_row(page, partition, number));
      const std::size_t first = first_parts.try_emplace(partition.call_id, number).first->second;
      rows.back().push_back(first != number ? std::to_string(first) : "");
      rows.back().push_back(edges ? fmt::format("{}", fmt::join(readers[number], ", ")) : "");
      ++number;
    }
    page.table({">#", "graph", "module", "nodes", "inputs", "outputs", "params", "same call as", "read by"},
               std::move(rows));
  }
  return page.take();
}

std::string to_text(const Connectivity& connectivity, TextStyle style) {
  Page page(style);
  const auto answer = [](bool yes) { return yes ? "yes" : "no"; };
  std::vector<Row> rows{
      {"direct", answer(connectivity.direct), ""},
      {"reachable", answer(connectivity.reachable), page.names(connectivity.path, " -> ")},
      {"mergeable", answer(connectivity.mergeable),
       connectivity.mergeable ? ""
                              : "this path leaves and returns: " + page.names(connectivity.detour, " -> ")},
  };
  for (const Ordering& hazard : connectivity.hazards) rows.push_back({"hazard", "yes", to_string(hazard)});
  page.excerpt({"", "", ""}, std::move(rows));
  return page.take();
}

namespace fields {

Record describe(const SourceCount& source) {
  return {"SourceCount",
          {{"source", source.source},
           {"kind", to_string(source.kind)},
           {"partitions", source.partitions},
           {"calls", source.calls}}};
}

Record describe(const SourcePartition& partition) {
  return extended(describe(static_cast<const Region&>(partition)), "SourcePartition",
                  {{"source", SourceName{partition.source}},
                   {"module_path", partition.module_path},
                   {"call_index", partition.call_index},
                   {"call_id", partition.call_id}});
}

Record describe(const SourcePartitions& partitions) {
  const List all{[&partitions](const List::Visit& visit) {
    for (const SourcePartitions::Entry& entry : partitions) list_of(entry.partitions).for_each(visit);
  }};
  return object({{"partitions", all}, {"notes", partitions.notes}});
}

Record describe(const Connectivity& connectivity) {
  return {"Connectivity",
          {{"direct", connectivity.direct},
           {"reachable", connectivity.reachable},
           {"mergeable", connectivity.mergeable},
           {"path", connectivity.path},
           {"detour", connectivity.detour},
           {"hazards", connectivity.hazards},
           {"lifted", connectivity.lifted}}};
}

}  // namespace fields
}  // namespace fxpart

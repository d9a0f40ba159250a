// Graphs, source partitions and connectivity as tables.

#include <fmt/format.h>

#include <array>

#include "graph/text.hpp"
#include "report/page.hpp"

namespace fxpart {
namespace {

std::string typed_names(const Page& page, std::span<const Node> nodes) {
  std::vector<std::string> items;
  for (const Node node : nodes) {
    const std::string type = to_string(node.value());
    items.push_back(type.empty() ? std::string(node.name()) : fmt::format("{}: {}", node.name(), type));
  }
  return page.list(std::move(items));
}

std::string definition_of(Node node) {
  if (node.is_state()) return fmt::format("{} {}", to_string(node.state().kind), node.state().name);
  if (node.nested() != nullptr) return "graph " + node.nested()->path;
  if (node.op() == Op::placeholder) return "input";
  std::vector<std::string> arguments;
  for (const Argument& argument : node.args()) arguments.push_back(to_string(argument, node));
  for (const auto& [key, argument] : node.kwargs())
    arguments.push_back(key + "=" + to_string(argument, node));
  if (node.op() == Op::output) return fmt::format("return {}", fmt::join(arguments, ", "));
  const std::string_view kind = node.op() == Op::call_module ? "self." : "";
  return fmt::format("{}{}({})", node.op() == Op::call_method ? "Tensor." : kind, node.target(),
                     fmt::join(arguments, ", "));
}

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
      !partition.module_path.empty() || !partition.nodes.front().meta().nn_module_stack.empty();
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

std::string to_text(const Summary& summary, TextStyle style) {
  Page page(style);
  const Provenance& provenance = summary.provenance;
  std::vector<Row> facts;
  const auto fact = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) facts.push_back({std::string(name), value});
  };
  page.heading("Graph");
  fact("format", provenance.format +
                     (provenance.schema_version.empty() ? "" : ", schema " + provenance.schema_version));
  fact("model", provenance.model);
  fact("PyTorch", provenance.torch_version);
  fact("dialect", provenance.dialect);
  fact("nodes", fmt::format("{} in {}", summary.nodes, text::counted(summary.graphs, "graph")));
  fact("calls", fmt::format("{} of {}", summary.calls, text::counted(summary.operators, "operator")));
  fact("inputs", typed_names(page, summary.inputs));
  fact("outputs", typed_names(page, summary.outputs));
  for (const auto& [kind, total] : summary.state) {
    fact(fmt::format("{}s", to_string(kind)),
         fmt::format("{}, {}", total.count, total.bytes > 0 ? byte_size(total.bytes) : "size not recorded"));
  }
  page.table({"", ""}, std::move(facts));

  page.heading("Metadata");
  std::vector<Row> rows;
  for (const auto& [key, calls, consequence] : summary.metadata) {
    const std::string some =
        calls == summary.calls ? "all calls" : fmt::format("{} of {} calls", calls, summary.calls);
    rows.push_back({key, calls == 0 ? "absent" : some, consequence});
  }
  page.table({"", "", ""}, std::move(rows));
  return page.take();
}

std::string to_text(std::span<const Node> nodes, TextStyle style) {
  Page page(style);
  if (nodes.empty()) page.heading("0 nodes");
  for (auto node = nodes.begin(); node != nodes.end();) {
    const Subgraph& subgraph = node->subgraph();
    std::vector<Row> rows;
    for (; node != nodes.end() && &node->subgraph() == &subgraph; ++node) {
      rows.push_back({std::string(node->name()), to_string(node->value()),
                      node->is_call() ? std::string(node->module_path()) : "", definition_of(*node)});
    }
    page.heading((subgraph.path.empty() ? "" : subgraph.path + ": ") + text::counted(rows.size(), "node"));
    page.table({"node", "value", "module", "definition"}, std::move(rows));
  }
  return page.take();
}

std::string to_text(std::span<const SourceCount> sources, TextStyle style) {
  constexpr std::array titles{"Classes", "Functions that the model's own code calls", "Families",
                              "Operators"};
  Page page(style);
  if (sources.empty()) page.heading("0 sources");
  for (auto source = sources.begin(); source != sources.end();) {
    const SourceKind kind = source->kind;
    std::vector<Row> rows;
    for (; source != sources.end() && source->kind == kind; ++source)
      rows.push_back({source->source, std::to_string(source->partitions)});
    page.heading(titles.at(static_cast<std::size_t>(kind)));
    page.table({"source", ">partitions"}, std::move(rows));
  }
  return page.take();
}

std::string to_text(const SourcePartitions& partitions, TextStyle style, bool edges) {
  Page page(style);
  const auto readers = edges ? partition_graph(partitions.all()) : std::vector<std::vector<std::size_t>>();
  std::size_t number = 0;
  for (const auto& [source, found] : partitions) {
    page.heading(fmt::format("{}: {}", source, text::counted(found.size(), "partition")));
    std::vector<Row> rows;
    for (const SourcePartition& partition : found) {
      rows.push_back(partition_row(page, partition, number));
      rows.back().push_back(edges ? fmt::format("{}", fmt::join(readers[number], ", ")) : "");
      ++number;
    }
    page.table({">#", "graph", "module", "nodes", "inputs", "outputs", "params", "read by"}, std::move(rows));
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

}  // namespace fxpart

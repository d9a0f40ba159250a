// Graphs, regions, source partitions and connectivity as JSON.

#include "fxpart/json.hpp"
#include "io/graph_json.hpp"

namespace fxpart {
namespace {

using nlohmann::json;

json text_or_null(std::string_view text) { return text.empty() ? json() : json(text); }

/// Adds `kind`, `dtype`, `shape` and `bytes`. A symbolic size is its expression.
json with_value(json object, const Value& value) {
  object.emplace("kind", to_string(value.kind));
  object["dtype"] = text_or_null(value.dtype);
  object["bytes"] = value.bytes();
  json& shape = object["shape"];
  if (!value.shape) return object;
  shape = json::array();
  for (const Dim& dim : *value.shape)
    shape.push_back(dim.expression.empty() && dim.size ? json(*dim.size) : text_or_null(dim.expression));
  return object;
}

json describe_values(std::span<const Node> nodes) {
  json list = json::array();
  for (const Node node : nodes) list.push_back(with_value({{"node", node}}, node.value()));
  return list;
}

}  // namespace

void to_json(json& json, Node node) { json = node ? nlohmann::json(node.name()) : nlohmann::json(); }

json describe_nodes(std::span<const Node> nodes) {
  json list = json::array();
  for (const Node node : nodes) {
    json entry{{"graph", node.subgraph().path},
               {"name", node},
               {"op", to_string(node.op())},
               {"target", node.target()},
               {"inputs", std::vector<Node>(node.inputs().begin(), node.inputs().end())},
               {"module_path", node.module_path()}};
    if (node.is_state())
      entry["state"] = {{"kind", to_string(node.state().kind)}, {"name", node.state().name}};
    list.push_back(with_value(std::move(entry), node.value()));
  }
  return {{"nodes", std::move(list)}};
}

void to_json(json& json, const Graph& graph) { json = json::parse(to_graph_json(graph)); }
void from_json(const json& json, Graph& graph) { graph = read_graph_json(JsonTree(json)); }

void to_json(json& json, const Summary& summary) {
  const Provenance& provenance = summary.provenance;
  json = {{"format", text_or_null(provenance.format)},
          {"model", text_or_null(provenance.model)},
          {"torch_version", text_or_null(provenance.torch_version)},
          {"schema_version", text_or_null(provenance.schema_version)},
          {"dialect", text_or_null(provenance.dialect)},
          {"graphs", summary.graphs},
          {"nodes", summary.nodes},
          {"calls", summary.calls},
          {"operators", summary.operators},
          {"inputs", describe_values(summary.inputs)},
          {"outputs", describe_values(summary.outputs)}};
  for (const StateKind kind :
       {StateKind::parameter, StateKind::buffer, StateKind::constant, StateKind::attribute}) {
    const StateTotal total = summary.state.contains(kind) ? summary.state.at(kind) : StateTotal{};
    json["state"][to_string(kind)] = {{"count", total.count}, {"bytes", total.bytes}};
  }
  for (const auto& [key, calls, consequence] : summary.metadata) {
    json["metadata"][key] = {{"calls", calls}, {"consequence", text_or_null(consequence)}};
  }
}

void to_json(json& json, const Region& region) {
  json = {{"graph", region.nodes.empty() ? "" : region.nodes.front().subgraph().path},
          {"nodes", region.nodes},
          {"inputs", region.input_nodes},
          {"outputs", region.output_nodes},
          {"params", region.params}};
  auto& sizes = json["size_inputs"] = json::array();
  for (const Node input : region.input_nodes) {
    if (input.value().kind == ValueKind::size) sizes.push_back(input);
  }
  auto& details = json["param_details"] = json::array();
  for (const Node param : region.params) {
    details.push_back(
        with_value({{"node", param}, {"name", param.state().name}, {"kind", to_string(param.state().kind)}},
                   param.value()));
  }
}

void to_json(json& json, const SourceCount& source) {
  json = {{"source", source.source}, {"kind", to_string(source.kind)}, {"partitions", source.partitions}};
}

void to_json(json& json, const SourcePartition& partition) {
  to_json(json, static_cast<const Region&>(partition));
  json["source"] = partition.source;
  json["module_path"] = partition.module_path;
  json["call_index"] = partition.call_index;
  json["call_id"] = partition.call_id;
}

void to_json(json& json, const SourcePartitions& partitions) {
  json = {{"partitions", partitions.all()}, {"notes", partitions.notes}};
}

void to_json(json& json, const Connectivity& connectivity) {
  json = {{"direct", connectivity.direct},       {"reachable", connectivity.reachable},
          {"mergeable", connectivity.mergeable}, {"path", connectivity.path},
          {"detour", connectivity.detour},       {"hazards", connectivity.hazards},
          {"lifted", connectivity.lifted}};
}

}  // namespace fxpart

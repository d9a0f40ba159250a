#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "fxpart/io.hpp"
#include "io/bytes.hpp"
#include "io/graph_json.hpp"

namespace fxpart {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

struct ArgumentWriter {
  Node owner;

  [[nodiscard]] Json write(const Argument& argument) const { return std::visit(*this, argument.variant()); }

  /// Tools reorder an object's keys, and a node's inputs follow the order of its keywords, so entries that
  /// are not sorted already go in a list.
  [[nodiscard]] Json write_entries(const Argument::Dict& entries) const {
    const bool is_sorted = std::ranges::adjacent_find(entries, std::ranges::greater_equal(),
                                                      &Argument::Dict::value_type::first) == entries.end();
    Json result = is_sorted ? Json::object() : Json::array();
    for (const auto& [key, value] : entries) {
      if (is_sorted) {
        result[key] = write(value);
      } else {
        result.push_back(Json::array({key, write(value)}));
      }
    }
    return result;
  }

  Json operator()(std::monostate /*none*/) const { return nullptr; }
  Json operator()(bool value) const { return value; }
  Json operator()(std::int64_t value) const { return value; }
  Json operator()(const std::string& value) const { return value; }
  Json operator()(const Literal& value) const { return {{"literal", value.text}}; }
  Json operator()(NodeId id) const { return {{"node", owner.resolve(id).name()}}; }
  Json operator()(const Argument::Dict& entries) const { return {{"dict", write_entries(entries)}}; }

  Json operator()(double value) const {
    return std::isfinite(value) ? Json(value) : Json{{"float", fmt::format("{}", value)}};
  }

  Json operator()(const Argument::List& items) const {
    Json result = Json::array();
    for (const Argument& item : items) result.push_back(write(item));
    return result;
  }
};

void put_text(Json& object, const char* key, std::string_view text) {
  if (!text.empty()) object[key] = text;
}

Json write_dim(const Dim& dim) {
  if (dim.expression.empty()) return dim.size ? Json(*dim.size) : Json();
  return dim.size ? Json{{"expression", dim.expression}, {"example", *dim.size}} : Json(dim.expression);
}

Json write_value(const Value& value) {
  Json result = Json::object();
  if (value.kind != ValueKind::tensor) result["kind"] = to_string(value.kind);
  put_text(result, "dtype", value.dtype);
  if (value.shape) {
    Json& shape = result["shape"] = Json::array();
    for (const Dim& dim : *value.shape) shape.push_back(write_dim(dim));
  }
  return result;
}

Json write_metadata(const Metadata& meta) {
  Json result = Json::object();
  for (const auto& [name, callable] : meta.source_fn_stack) {
    result["source_fn_stack"].push_back(Json::array({name, callable}));
  }
  if (meta.torch_fn) result["torch_fn"] = Json::array({meta.torch_fn->name, meta.torch_fn->callable});
  for (const auto& [key, path, class_name] : meta.nn_module_stack) {
    result["nn_module_stack"].push_back(Json::array({key, path, class_name}));
  }
  put_text(result, "stack_trace", meta.stack_trace);
  put_text(result, "custom", meta.custom);
  return result;
}

Json write_node(Node node) {
  const ArgumentWriter writer{node};
  Json result{{"name", node.name()}, {"op", to_string(node.op())}};
  put_text(result, "target", node.target());
  if (!node.args().empty()) result["args"] = writer(node.args());
  if (!node.kwargs().empty()) result["kwargs"] = writer.write_entries(node.kwargs());
  if (!node.spec().arg_names.empty()) result["arg_names"] = node.spec().arg_names;
  if (node.value() != Value{}) result["value"] = write_value(node.value());
  if (node.is_state())
    result["state"] = {{"kind", to_string(node.state().kind)}, {"name", node.state().name}};
  if (node.meta() != Metadata{}) result["meta"] = write_metadata(node.meta());
  return result;
}

/// Appends the members "nodes" and "graphs" of the subgraph at `index`. Returns the index past its nested
/// ones.
std::size_t write_subgraph(std::string& text, const Graph& graph, std::size_t index,
                           const std::string& indent) {
  const Subgraph& subgraph = graph.subgraphs()[index];
  text += "\"nodes\":[";
  for (const Node node : subgraph.nodes) {
    text.append(node == subgraph.nodes.front() ? "\n" : ",\n").append(indent).append(dump(write_node(node)));
  }
  text += ']';
  std::size_t next = index + 1;
  while (next < graph.subgraphs().size() && graph.subgraphs()[next].parent == &subgraph) {
    text.append(next == index + 1 ? ",\"graphs\":{\n" : ",\n").append(indent);
    text.append(dump(graph.subgraphs()[next].name)).append(":{");
    next = write_subgraph(text, graph, next, indent + "  ");
    text += '}';
  }
  if (next > index + 1) text += '}';
  return next;
}

}  // namespace

std::string to_graph_json(const Graph& graph) {
  const Provenance& provenance = graph.provenance();
  Json head{{"format", graph_json_format}, {"version", graph_json_version}};
  put_text(head, "model", provenance.model);
  put_text(head, "torch_version", provenance.torch_version);
  put_text(head, "schema_version", provenance.schema_version);
  put_text(head, "dialect", provenance.dialect);
  if (provenance.mutations) {
    Json& list = head["mutations"] = Json::array();
    for (const auto& [node, target] : *provenance.mutations)
      list.push_back({{"node", node}, {"target", target}});
  }
  std::string text = dump(head);
  text.back() = ',';
  write_subgraph(text, graph, 0, "  ");
  return text.append("}\n");
}

void save(const Graph& graph, const std::filesystem::path& file) { write_file(file, to_graph_json(graph)); }

}  // namespace fxpart

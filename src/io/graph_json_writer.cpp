#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "fxpart/io.hpp"
#include "io/bytes.hpp"
#include "io/graph_json.hpp"
#include "io/json_value.hpp"

namespace fxpart {
namespace {

using Json = JsonValue;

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
        result.add(key, write(value));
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
  put_text(result, "symbolic_value", value.expression);
  if (value.is_subclass) result["subclass_bytes"] = value.inner_bytes;
  return result;
}

bool has_metadata(const MetadataView& meta) {
  return !meta.source_fn_stack.empty() || meta.torch_fn || !meta.nn_module_stack.empty() ||
         !meta.stack_trace.empty() || !meta.custom.empty();
}

Json write_metadata(const MetadataView& meta) {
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
  for (const std::string_view name : node.arg_names()) result["arg_names"].push_back(name);
  if (node.value() != Value{}) result["value"] = write_value(node.value());
  // An inner tensor's state follows from its operand's.
  if (node.is_state() && !node.is_call()) {
    result["state"] = {{"kind", to_string(node.state().kind)}, {"name", node.state().name}};
    put_text(result["state"], "tied_to", node.state().tied_to);
  }
  if (const MetadataView meta = node.meta_view(); has_metadata(meta)) result["meta"] = write_metadata(meta);
  if (node.storage() != 0) result["storage_id"] = node.storage();
  if (const auto strides = node.strides())
    result["example_strides"] = std::vector(strides->begin(), strides->end());
  return result;
}

/// Appends the members "nodes" and "graphs" of the subgraph at `index`. Returns the index past its nested
/// ones.
std::size_t write_subgraph(std::string& text, const Graph& graph, std::size_t index,
                           const std::string& indent, const Cancellation& cancellation) {
  const Subgraph& subgraph = graph.subgraphs()[index];
  text += "\"nodes\":[";
  for (const Node node : subgraph.nodes) {
    cancellation.poll();
    text.append(node == subgraph.nodes.front() ? "\n" : ",\n").append(indent).append(write_node(node).dump());
  }
  text += ']';
  std::size_t next = index + 1;
  while (next < graph.subgraphs().size() && graph.subgraphs()[next].parent == &subgraph) {
    text.append(next == index + 1 ? ",\"graphs\":{\n" : ",\n").append(indent);
    text.append(Json(graph.subgraphs()[next].name).dump()).append(":{");
    next = write_subgraph(text, graph, next, indent + "  ", cancellation);
    text += '}';
  }
  if (next > index + 1) text += '}';
  return next;
}

}  // namespace

std::string to_graph_json(const Graph& graph, const Context& context) {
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
  for (const auto& [node, gradient_of] : provenance.training_outputs) {
    Json output{{"node", node}};
    put_text(output, "gradient_of", gradient_of);
    head["training_outputs"].push_back(std::move(output));
  }
  for (const auto& [expression, min, max] : provenance.ranges) {
    Json range{{"expression", expression}};
    if (min) range["min"] = *min;
    if (max) range["max"] = *max;
    head["size_ranges"].push_back(std::move(range));
  }
  if (!provenance.guards.empty()) head["input_guards"] = provenance.guards;
  std::string text = head.dump();
  text.back() = ',';
  write_subgraph(text, graph, 0, "  ", context.cancellation);
  return text.append("}\n");
}

void save(const Graph& graph, const std::filesystem::path& file, const WriteOptions& options,
          const Context& context) {
  write_file(file, to_graph_json(graph, context), options);
}

}  // namespace fxpart

#include <fmt/format.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "fxpart/builder.hpp"
#include "fxpart/error.hpp"
#include "fxpart/io.hpp"
#include "graph/text.hpp"
#include "io/graph_json.hpp"
#include "io/json_field.hpp"
#include "io/json_text.hpp"

namespace fxpart {
namespace {

template <class Enum>
Enum read_enum(const JsonField& field, Enum first, Enum last) {
  std::vector<std::string_view> names;
  for (auto i = static_cast<int>(first); i <= static_cast<int>(last); ++i) {
    const std::string_view name = to_string(static_cast<Enum>(i));
    if (name == field.string()) return static_cast<Enum>(i);
    names.push_back(name);
  }
  field.expected(fmt::format("one of {}", fmt::join(names, ", ")));
}

std::vector<std::string_view> read_tuple(const JsonField& field, std::size_t size, std::string_view shape) {
  if (!field.is_array() || field.json().size() != size) field.expected(shape);
  std::vector<std::string_view> parts;
  for (const JsonField& item : field.items()) parts.push_back(item.string());
  return parts;
}

std::vector<JsonField> list_of(const JsonField& object, std::string_view key) {
  const auto field = object.find(key);
  return field ? field->items() : std::vector<JsonField>();
}

SourceFrame read_source_frame(const JsonField& field) {
  const auto parts = read_tuple(field, 2, "[name, callable]");
  return {parts[0], parts[1]};
}

Dim read_dim(const JsonField& field) {
  if (field.json().is_null()) return {};
  if (field.is_string()) return {.expression = field.string()};
  if (!field.json().is_object()) return {.size = field.integer()};
  const auto example = field.find("example");
  return {.size = example ? std::optional(example->integer()) : std::nullopt,
          .expression = field["expression"].string()};
}

Value read_value(const JsonField& field) {
  const auto kind = field.find("kind");
  Value value{.kind = kind ? read_enum(*kind, ValueKind::unknown, ValueKind::object) : ValueKind::tensor,
              .dtype = field.string_of("dtype")};
  if (const auto shape = field.find("shape")) {
    std::vector<Dim>& dims = value.shape.emplace();
    for (const JsonField& dim : shape->items()) dims.push_back(read_dim(dim));
  }
  return value;
}

class Reader {
 public:
  explicit Reader(GraphBuilder builder) : builder_(std::move(builder)) {}

  void read_graph(const JsonField& graph) {
    for (const JsonField& node : graph["nodes"].items()) read_node(node);
    if (const auto nested = graph.find("graphs")) {
      for (const auto& [name, inner] : nested->members()) Reader(builder_.nested(name)).read_graph(inner);
    }
  }

 private:
  /// An object, or a list of [key, value] pairs where the order matters.
  Argument::Dict read_entries(const JsonField& field) {
    Argument::Dict entries;
    if (!field.is_array()) {
      for (const auto& [key, value] : field.members()) entries.emplace_back(key, read_argument(value));
      return entries;
    }
    for (const JsonField& pair : field.items()) {
      const std::vector<JsonField> parts = pair.items();
      if (parts.size() != 2) pair.expected("[key, value]");
      entries.emplace_back(parts[0].string(), read_argument(parts[1]));
    }
    return entries;
  }

  Argument read_tagged(const JsonField& field) {
    if (const auto node = field.find("node")) return builder_.reference(node->string());
    if (const auto literal = field.find("literal")) return Literal{std::string(literal->string())};
    if (const auto entries = field.find("dict")) return Argument::dict(read_entries(*entries));
    const auto real = field.find("float");
    if (!real) field.expected(R"(an object with "node", "literal", "float" or "dict")");
    double value = 0;
    const std::string_view text = real->string();
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size()) real->expected(R"("inf", "-inf" or "nan")");
    return value;
  }

  Argument read_argument(const JsonField& field) {
    const nlohmann::json& value = field.json();
    if (value.is_null()) return {};
    if (value.is_boolean()) return field.boolean();
    if (value.is_number_float()) return value.get<double>();
    if (value.is_number()) return field.integer();
    if (value.is_string()) return std::string(field.string());
    if (value.is_object()) return read_tagged(field);
    Argument::List items;
    for (const JsonField& item : field.items()) items.push_back(read_argument(item));
    return Argument::list(std::move(items));
  }

  Metadata read_metadata(const JsonField& field) {
    Metadata meta{.stack_trace = field.string_of("stack_trace"), .custom = field.string_of("custom")};
    for (const JsonField& frame : list_of(field, "source_fn_stack")) {
      meta.source_fn_stack.push_back(read_source_frame(frame));
    }
    if (const auto torch_fn = field.find("torch_fn")) meta.torch_fn = read_source_frame(*torch_fn);
    for (const JsonField& frame : list_of(field, "nn_module_stack")) {
      const auto parts = read_tuple(frame, 3, "[key, path, class]");
      meta.nn_module_stack.push_back({parts[0], parts[1], parts[2]});
    }
    paths_.normalize(meta.nn_module_stack);
    return meta;
  }

  void read_node(const JsonField& field) {
    NodeSpec node{.name = field["name"].string(),
                  .op = read_enum(field["op"], Op::placeholder, Op::output),
                  .target = field.string_of("target")};
    for (const JsonField& argument : list_of(field, "args")) node.args.push_back(read_argument(argument));
    if (const auto kwargs = field.find("kwargs")) node.kwargs = read_entries(*kwargs);
    for (const JsonField& name : list_of(field, "arg_names")) node.arg_names.push_back(name.string());
    if (const auto value = field.find("value")) node.value = read_value(*value);
    if (const auto state = field.find("state")) {
      node.state = {read_enum((*state)["kind"], StateKind::parameter, StateKind::attribute),
                    state->string_of("name")};
    }
    if (const auto meta = field.find("meta")) node.meta = read_metadata(*meta);
    builder_.add(std::move(node));
  }

  GraphBuilder builder_;
  ModulePaths paths_;
};

Provenance read_provenance(const JsonField& root) {
  Provenance provenance{.format = "graph-json",
                        .model = std::string(root.string_of("model")),
                        .torch_version = std::string(root.string_of("torch_version")),
                        .schema_version = std::string(root.string_of("schema_version")),
                        .dialect = std::string(root.string_of("dialect"))};
  if (const auto mutations = root.find("mutations")) {
    auto& declared = provenance.mutations.emplace();
    for (const JsonField& mutation : mutations->items()) {
      declared.push_back({std::string(mutation["node"].string()), std::string(mutation["target"].string())});
    }
  }
  return provenance;
}

}  // namespace

Graph read_graph_json(const nlohmann::json& document) {
  const JsonField root(document);
  if (document.is_object() &&
      (document.contains("nodes") || document.value("format", nlohmann::json()) == graph_json_format)) {
    root.check_format(graph_json_format, graph_json_version);
    GraphBuilder builder;
    Reader(builder).read_graph(root);
    return builder.build(read_provenance(root));
  }
  throw InputError(
      InputError::Kind::wrong_format, "top level",
      R"(this JSON is no graph: it has neither "graph_module" (export JSON) nor "nodes" (graph JSON))");
}

Graph read_graph_json(std::string_view text) { return read_graph_json(parse_json(text)); }

}  // namespace fxpart

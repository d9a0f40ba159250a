#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <exception>
#include <span>
#include <utility>

#include "fxpart/builder.hpp"
#include "fxpart/error.hpp"
#include "fxpart/io.hpp"
#include "io/graph_json.hpp"
#include "io/json_field.hpp"
#include "io/json_text.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

template <class Enum>
Enum read_enum(const JsonField& field, Enum first, Enum last) {
  for (auto i = static_cast<int>(first); i <= static_cast<int>(last); ++i) {
    if (to_string(static_cast<Enum>(i)) == field.string()) return static_cast<Enum>(i);
  }
  std::vector<std::string_view> names;
  for (auto i = static_cast<int>(first); i <= static_cast<int>(last); ++i)
    names.push_back(to_string(static_cast<Enum>(i)));
  field.expected(fmt::format("one of {}", fmt::join(names, ", ")));
}

template <std::size_t size>
std::array<std::string_view, size> read_tuple(const JsonField& field, std::string_view shape) {
  if (!field.is_array() || field.size() != size) field.expected(shape);
  std::array<std::string_view, size> parts;
  for (std::size_t i = 0; const JsonField& item : field.items()) parts.at(i++) = item.string();
  return parts;
}

/// The items of a list that may be absent, each passed through `read`.
template <class Read>
auto read_items(const std::optional<JsonField>& list, const Read& read) {
  std::vector<std::invoke_result_t<Read, JsonField>> result;
  if (!list) return result;
  result.reserve(list->size());
  for (const JsonField& item : list->items()) result.push_back(read(item));
  return result;
}

SourceFrame read_source_frame(const JsonField& field) {
  const auto [name, callable] = read_tuple<2>(field, "[name, callable]");
  return {name, callable};
}

ModuleFrame read_module_frame(const JsonField& field) {
  const auto [key, path, class_name] = read_tuple<3>(field, "[key, path, class]");
  return {key, path, class_name};
}

Dim read_dim(const JsonField& field) {
  if (field.type() == JsonField::Type::null) return {};
  if (field.is_string()) return {.expression = field.string()};
  if (!field.is_object()) return {.size = field.integer()};
  field.check_spelling({"example"});
  const auto example = field.find("example");
  return {.size = example ? std::optional(example->integer()) : std::nullopt,
          .expression = field["expression"].string()};
}

Value read_value(const JsonField& field) {
  field.check_spelling({"kind", "dtype", "shape"});
  const auto kind = field.find("kind");
  Value value{.kind = kind ? read_enum(*kind, ValueKind::unknown, ValueKind::object) : ValueKind::tensor,
              .dtype = field.string_of("dtype")};
  if (const auto shape = field.find("shape")) value.shape = read_items(shape, read_dim);
  value.expression = field.string_of("symbolic_value");
  if (const auto bytes = field.find("subclass_bytes")) {
    if (bytes->integer() < 0) bytes->expected("a number of bytes, or 0 if it is unknown");
    value.is_subclass = true;
    value.inner_bytes = bytes->integer();
  }
  return value;
}

SizeRange read_size_range(const JsonField& field) {
  const auto bound = [&](std::string_view key) {
    const auto given = field.find(key);
    return given ? std::optional(given->integer()) : std::nullopt;
  };
  field.check_spelling({"min", "max"});
  return {std::string(field["expression"].string()), bound("min"), bound("max")};
}

TrainingOutput read_training_output(const JsonField& field) {
  field.check_spelling({"gradient_of"});
  return {std::string(field["node"].string()), std::string(field.string_of("gradient_of"))};
}

Provenance read_provenance(const JsonField& root) {
  Provenance provenance{.format = "graph-json",
                        .model = std::string(root.string_of("model")),
                        .torch_version = std::string(root.string_of("torch_version")),
                        .schema_version = std::string(root.string_of("schema_version")),
                        .dialect = std::string(root.string_of("dialect")),
                        .training_outputs = read_items(root.find("training_outputs"), read_training_output),
                        .ranges = read_items(root.find("size_ranges"), read_size_range),
                        .guards = root.strings_of("input_guards")};
  if (const auto mutations = root.find("mutations")) {
    auto& declared = provenance.mutations.emplace();
    for (const JsonField& mutation : mutations->items()) {
      declared.push_back({std::string(mutation["node"].string()), std::string(mutation["target"].string())});
    }
  }
  return provenance;
}

/// Unknown keys are skipped, but skipping one of these would silently drop the node's edges.
void refuse_misnamed_arguments(const JsonField& node) {
  for (const JsonField& member : node.members()) {
    if (member.is_array() && member.size() > 0 &&
        text::is_one_of(member.key(), {"inputs", "input", "arg", "arguments"}))
      member.refuse(R"(what a node reads goes under "args", as in "args": [{"node": "x"}])");
  }
}

using JsonLevels = std::span<const JsonDocument::Level>;

/// Whether the levels lead to a graph's list of nodes: `nodes`, `graphs.NAME.nodes`, and so on.
bool leads_to_nodes(JsonLevels levels) {
  if (levels.back().key != "nodes" || levels.size() % 2 != 0) return false;
  for (std::size_t i = 0; i + 1 < levels.size(); ++i) {
    if (!levels[i].is_object || (i % 2 == 1 && levels[i].key != "graphs")) return false;
  }
  return true;
}

/// Takes the nodes one by one as the parser finishes them, so that the document is never whole in memory.
class Reader {
 public:
  explicit Reader(const Context& context) : top_(context.limits, context.cancellation), builder_(top_) {}

  JsonDocument::Stream stream() {
    const auto wants = [this](JsonLevels levels) {
      const bool holds_nodes = leads_to_nodes(levels);
      if (holds_nodes) attempt([&] { enter_graph(levels); });
      return holds_nodes;
    };
    return {wants, [this](const JsonField& node) { attempt([&] { read_node(node); }); }};
  }

  /// Reads what was not streamed.
  Graph finish(const JsonField& root) {
    if (root.is_object())
      root.check_spelling({"format", "version", "nodes", "graphs", "model", "torch_version", "schema_version",
                           "dialect", "mutations"});
    const auto format = root.is_object() ? root.find("format") : std::nullopt;
    const bool says_graph = format && format->is_string() && format->string() == graph_json_format;
    if (!says_graph && !(root.is_object() && root.find("nodes"))) {
      throw InputError(
          InputError::Kind::wrong_format, "top level",
          R"(this JSON is no graph: it has neither "graph_module" (export JSON) nor "nodes" (graph JSON))");
    }
    root.check_format(graph_json_format, graph_json_version);
    if (failure_) std::rethrow_exception(failure_);
    read_graph(root, top_);
    return top_.build(read_provenance(root));
  }

 private:
  /// Broken syntax or a newer version, further on, explains a fault better than the fault does, so it waits.
  template <class Step>
  void attempt(const Step& step) {
    try {
      if (!failure_) step();
    } catch (const InputError& error) {
      if (error.kind() == InputError::Kind::too_large) throw;
      failure_ = std::current_exception();
    }
  }

  void enter_graph(JsonLevels levels) {
    builder_ = top_;
    for (std::size_t i = 2; i < levels.size(); i += 2) builder_ = builder_.nested(levels[i].key);
  }

  void read_graph(const JsonField& graph, GraphBuilder builder) {
    builder_ = builder;
    graph.check_spelling({"graphs"});
    for (const JsonField& node : graph["nodes"].items()) read_node(node);
    if (const auto nested = graph.find("graphs")) {
      for (const JsonField& inner : nested->members()) read_graph(inner, builder.nested(inner.key()));
    }
  }

  /// An object, or a list of [key, value] pairs where the order matters.
  Argument::Dict read_entries(const JsonField& field) {
    Argument::Dict entries;
    if (!field.is_array()) {
      for (const JsonField& member : field.members())
        entries.emplace_back(member.key(), read_argument(member));
      std::ranges::sort(entries, {}, &Argument::Dict::value_type::first);
      return entries;
    }
    for (const JsonField& pair : field.items()) {
      auto part = pair.items().begin();
      if (pair.size() != 2) pair.expected("[key, value]");
      const std::string_view key = (*part).string();
      entries.emplace_back(key, read_argument(*++part));
    }
    return entries;
  }

  Argument read_tagged(const JsonField& field) {
    if (const auto node = field.find("node")) return builder_.reference(node->string());
    if (const auto literal = field.find("literal")) return Literal{std::string(literal->string())};
    if (const auto entries = field.find("dict")) return Argument::dict(read_entries(*entries));
    const auto real = field.find("float");
    if (!real) field.expected(R"(an object with "node", "literal", "float" or "dict")");
    const std::optional<double> value = text::to_real(real->string());
    if (!value) real->expected(R"("inf", "-inf" or "nan")");
    return *value;
  }

  Argument::List read_list(const std::optional<JsonField>& list) {
    return read_items(list, [&](const JsonField& item) { return read_argument(item); });
  }

  Argument read_argument(const JsonField& field) {
    switch (field.type()) {
      case JsonField::Type::null:
        return {};
      case JsonField::Type::boolean:
        return field.boolean();
      case JsonField::Type::real:
        return field.real();
      case JsonField::Type::huge_integer:
        return Literal{field.digits()};
      case JsonField::Type::string:
        return std::string(field.string());
      case JsonField::Type::object:
        return read_tagged(field);
      case JsonField::Type::array:
        return Argument::list(read_list(field));
      default:
        return field.integer();
    }
  }

  Metadata read_metadata(const JsonField& field) {
    field.check_spelling({"source_fn_stack", "torch_fn", "nn_module_stack", "stack_trace", "custom"});
    Metadata meta{.source_fn_stack = read_items(field.find("source_fn_stack"), read_source_frame),
                  .nn_module_stack = read_items(field.find("nn_module_stack"), read_module_frame),
                  .stack_trace = field.string_of("stack_trace"),
                  .custom = field.string_of("custom")};
    if (const auto torch_fn = field.find("torch_fn")) meta.torch_fn = read_source_frame(*torch_fn);
    paths_.normalize(meta.nn_module_stack);
    return meta;
  }

  void read_node(const JsonField& field) {
    field.check_spelling({"target", "args", "kwargs", "arg_names", "value", "state", "meta"});
    NodeSpec node{.name = field["name"].string(),
                  .op = read_enum(field["op"], Op::placeholder, Op::output),
                  .target = field.string_of("target"),
                  .args = read_list(field.find("args")),
                  .arg_names = read_items(field.find("arg_names"), std::mem_fn(&JsonField::string))};
    if (node.name.empty()) field["name"].expected("a name");
    if (text::trim(node.target) != node.target) field["target"].expected("a name without spaces around it");
    if (const auto kwargs = field.find("kwargs")) node.kwargs = read_entries(*kwargs);
    if (node.args.empty() && node.kwargs.empty()) refuse_misnamed_arguments(field);

    if (const auto value = field.find("value")) node.value = read_value(*value);
    if (const auto state = field.find("state")) {
      state->check_spelling({"name"});
      node.state = {read_enum((*state)["kind"], StateKind::parameter, StateKind::attribute),
                    state->string_of("name"), state->string_of("tied_to")};
    }
    if (const auto meta = field.find("meta")) node.meta = read_metadata(*meta);
    if (const auto storage = field.find("storage_id")) {
      if (!std::in_range<std::uint32_t>(storage->integer())) storage->expected("a number from 0 to 2^32 - 1");
      node.storage = static_cast<std::uint32_t>(storage->integer());
    }
    if (const auto strides = field.find("example_strides"))
      node.strides = read_items(strides, std::mem_fn(&JsonField::integer));
    builder_.add(std::move(node));
  }

  GraphBuilder top_;
  /// Of the graph in hand.
  GraphBuilder builder_;
  ModulePaths paths_;
  std::exception_ptr failure_;
};

}  // namespace

Graph read_graph_json(const JsonDocument& document) { return Reader(Context()).finish(document.root()); }

Graph read_graph_json(std::string_view text, const Context& context) {
  Reader reader(context);
  JsonDocument document(context.limits, reader.stream(), context.cancellation);
  parse_json(text, document);
  return reader.finish(document.root());
}

std::optional<Graph> read_strict_graph_json(std::istream& stream, const Context& context) {
  Reader reader(context);
  JsonDocument document(context.limits, reader.stream(), context.cancellation);
  if (!parse_strict_json(stream, document) || document.root().find("graph_module")) return std::nullopt;
  return reader.finish(document.root());
}

}  // namespace fxpart

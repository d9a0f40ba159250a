#include "io/export_encoding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <span>
#include <vector>

#include "fxpart/error.hpp"
#include "io/export_codes.hpp"
#include "io/json_value.hpp"
#include "support/saturating.hpp"
#include "support/text.hpp"

namespace fxpart::exported {
namespace {

std::string real_json(double number) {
  if (std::isnan(number)) return R"("NaN")";
  if (std::isinf(number)) return number > 0 ? R"("Infinity")" : R"("-Infinity")";
  return JsonValue(number).dump();
}

/// The kind of argument that a plain constant is, such as `int`, and its JSON. The kind is empty for others.
std::pair<std::string_view, std::string> plain_constant(const Argument& argument) {
  if (argument.is_none()) return {"none", "true"};
  if (const auto* flag = argument.get_if<bool>()) return {"bool", *flag ? "true" : "false"};
  if (const auto* whole = argument.get_if<std::int64_t>()) return {"int", std::to_string(*whole)};
  if (const auto* real = argument.get_if<double>()) return {"float", real_json(*real)};
  if (const auto* words = argument.get_if<std::string>())
    return {"string", JsonOutput().string(*words).text()};
  return {};
}

/// Empty unless the literal reads as `cpu` or `cuda:1` do.
std::string device_json(std::string_view literal) {
  const std::string_view type = literal.substr(0, literal.find(':'));
  const bool has_index = type.size() < literal.size();
  const std::string_view index = has_index ? literal.substr(type.size() + 1) : "null";
  if (type.empty() || !std::ranges::all_of(type, text::is_lower) || (has_index && !text::is_number(index)))
    return "";
  return fmt::format(R"({{"type": "{}", "index": {}}})", type, index);
}

/// Empty if the format has no such constant.
std::string literal_json(std::string_view literal) {
  if (literal.starts_with("torch.ops."))
    return fmt::format(R"({{"as_operator": {}}})", JsonOutput().string(literal).text());
  if (!text::consume(literal, "torch.")) {
    const std::string device = device_json(literal);
    return device.empty() ? "" : fmt::format(R"({{"as_device": {}}})", device);
  }
  if (const auto code = code_of(dtypes, literal)) return fmt::format(R"({{"as_scalar_type": {}}})", *code);
  if (const auto code = code_of(layouts, literal)) return fmt::format(R"({{"as_layout": {}}})", *code);
  const auto code = code_of(memory_formats, literal);
  return code ? fmt::format(R"({{"as_memory_format": {}}})", *code) : "";
}

/// `sym_int` for `sym_int_values`.
std::string_view kind_in(std::string_view table) { return table.substr(0, table.rfind('_')); }

template <class Frames, class Format>
std::string joined_frames(const Frames& frames, const Format& format) {
  std::string joined;
  for (const auto& frame : frames) joined.append(joined.empty() ? "" : ";").append(format(frame));
  return joined;
}

}  // namespace

void refuse_node(Node node, std::string_view cause) {
  throw QueryError(fmt::format("{} cannot be written into a program: {}", node.qualified_name(), cause));
}

std::string stored_target(std::string_view target) {
  const bool is_python = target.starts_with("torch.") || target.starts_with("math.");
  if (target.starts_with("operator.")) return fmt::format("_{}", target);
  return fmt::format("{}{}", is_python ? "" : "torch.ops.", target);
}

void encode_metadata(JsonOutput& out, const MetadataView& meta) {
  const auto add = [&](std::string_view key, std::string_view content) {
    if (!content.empty()) out.member(key).string(content);
  };
  out.raw("{");
  add("stack_trace", meta.stack_trace);
  add("nn_module_stack", joined_frames(meta.nn_module_stack, [](const ModuleFrame& frame) {
        return fmt::format("{},{},{}", frame.key, frame.path, frame.class_name);
      }));
  add("source_fn_stack", joined_frames(meta.source_fn_stack, [](const SourceFrame& frame) {
        return fmt::format("{},{}", frame.name, frame.callable);
      }));
  if (meta.torch_fn) add("torch_fn", fmt::format("{};{}", meta.torch_fn->name, meta.torch_fn->callable));
  add("custom", meta.custom);
  out.raw("}");
}

const StoredNode* Encoder::same_value(Node node) const {
  const StoredNode* stored = home_.find(node.name());
  if (stored == nullptr) return nullptr;
  const Value& was = stored->node.value();
  const Value& is = node.value();
  const bool is_same = was.kind == is.kind && was.dtype == is.dtype && was.shape == is.shape &&
                       was.expression == is.expression;
  return is_same ? stored : nullptr;
}

std::string_view Encoder::table_of(Node node) const {
  if (const StoredNode* stored = same_value(node)) return stored->table;
  if (const StoredNode* number = document_.number_like(node.value())) return number->table;
  switch (node.value().kind) {
    case ValueKind::unknown:
      return "";
    case ValueKind::tensor:
      return "tensor_values";
    case ValueKind::size:
      return "sym_int_values";
    default:
      refuse_node(node, "a new value must be a tensor, a size, or a scalar that the program had");
  }
}

void Encoder::value(JsonOutput& out, Node node) {
  if (const StoredNode* stored = same_value(node)) {
    out.borrow(stored->value);
  } else if (const StoredNode* number = document_.number_like(node.value())) {
    out.raw(number->value);
  } else if (node.value().kind == ValueKind::tensor) {
    tensor(out, node);
  } else if (text::is_number(node.value().expression)) {
    out.raw(fmt::format(R"({{"as_int": {}}})", node.value().expression));
  } else {
    size(out, {.expression = node.value().expression}, node);
  }
}

void Encoder::size(JsonOutput& out, const Dim& dim, Node node) const {
  if (dim.expression.empty() && !dim.size) refuse_node(node, "one of its sizes is unknown");
  const std::string fixed = dim.size ? fmt::format(R"({{"as_int": {}}})", *dim.size) : "null";
  if (dim.expression.empty()) {
    out.raw(fixed);
    return;
  }
  // PyTorch reads Python's syntax too, and knows the symbols from the values before.
  const std::string spelling = document_.spelling(dim.expression);
  out.raw(R"({"as_expr": {"expr_str": )").string(spelling.empty() ? dim.expression : spelling);
  out.raw(R"(, "hint": )").raw(fixed).raw("}}");
}

void Encoder::tensor(JsonOutput& out, Node node) {
  const Value& described = node.value();
  const std::optional<std::int64_t> dtype = code_of(dtypes, described.dtype);
  if (!dtype || !described.shape) refuse_node(node, "its dtype and shape must be known");
  const std::vector<Dim>& shape = *described.shape;
  out.raw(fmt::format(R"({{"dtype": {}, "sizes": )", *dtype));
  out.list(shape, [&](const Dim& dim) { size(out, dim, node); });
  out.raw(R"(, "requires_grad": false, "device": )").raw(devices_[node] = device_of(node));
  out.raw(R"(, "strides": )").list(shape, [&](const Dim& dim) {
    std::optional<std::int64_t> example = 1;
    std::int64_t fixed = 1;
    std::string symbolic;
    for (const Dim& inner : std::span(&dim + 1, shape.data() + shape.size())) {
      const std::int64_t count = std::max<std::int64_t>(inner.size.value_or(1), 1);
      example = example && inner.size ? std::optional(saturating_multiply(*example, count)) : std::nullopt;
      if (inner.expression.empty()) fixed = saturating_multiply(fixed, count);
      if (inner.expression.empty()) continue;
      const std::string spelling = document_.spelling(inner.expression);
      fmt::format_to(std::back_inserter(symbolic), ", {}", spelling.empty() ? inner.expression : spelling);
    }
    const std::string product = symbolic.empty() ? "" : fmt::format("Mul(Integer({}){})", fixed, symbolic);
    size(out, {example, product}, node);
  });
  out.raw(fmt::format(R"(, "storage_offset": {{"as_int": 0}}, "layout": {}}})",
                      code_of(layouts, "strided").value_or(0)));
}

std::string Encoder::device_of(Node node) {
  for (const auto& [keyword, given] : node.kwargs()) {
    const auto* literal = given.get_if<Literal>();
    if (keyword == "device" && literal != nullptr && !device_json(literal->text).empty())
      return device_json(literal->text);
  }
  // A tensor without dimensions may be on the CPU while the others are not.
  std::string device = device_json("cpu");
  for (const Node input : node.producer().inputs()) {
    if (input.value().kind != ValueKind::tensor) continue;
    const StoredNode* stored = same_value(input);
    const std::string known =
        stored != nullptr ? std::string(RawJson::cut(stored->value, 1)["device"].text) : devices_[input];
    if (!known.empty()) device = known;
    if (input.value().shape && !input.value().shape->empty()) break;
  }
  return device;
}

void Encoder::reference(JsonOutput& out, Node node) const {
  const std::string_view kind = kind_in(table_of(node));
  if (kind.empty()) refuse_node(node, "it is read, and has no value that says what it is");
  out.raw(R"({"as_)").raw(kind).raw(R"(": )");
  if (kind == "custom_obj") {
    out.raw(same_value(node)->value);
  } else {
    out.raw("{").member(kind == "tensor" ? "name" : "as_name").string(node.name()).raw("}");
  }
  out.raw("}");
}

void Encoder::argument(JsonOutput& out, const Argument& given, Node owner) const {
  if (const Node node = owner.resolve(given)) return reference(out, node);
  if (const auto* list = given.get_if<Argument::List>()) return items(out, *list, owner);
  if (const auto* entries = given.get_if<Argument::Dict>()) {
    out.raw(R"({"as_string_to_argument": {)");
    for (const auto& [key, entry] : *entries) argument(out.member(key), entry, owner);
    out.raw("}}");
  } else if (const auto* literal = given.get_if<Literal>()) {
    const std::string json = literal_json(literal->text);
    if (json.empty()) refuse_node(owner, fmt::format("fxpart cannot write the constant {}", literal->text));
    out.raw(json);
  } else {
    const auto [kind, json] = plain_constant(given);
    out.raw(fmt::format(R"({{"as_{}": {}}})", kind, json));
  }
}

/// The format has a kind of list for each kind of item, and for a few mixtures.
void Encoder::items(JsonOutput& out, const Argument::List& list, Node owner) const {
  const auto kind_of = [&](const Argument& item) {
    const Node node = owner.resolve(item);
    return node ? kind_in(table_of(node)) : plain_constant(item).first;
  };
  const auto all_are = [&](std::initializer_list<std::string_view> kinds) {
    return std::ranges::all_of(list,
                               [&](const Argument& item) { return text::is_one_of(kind_of(item), kinds); });
  };
  const auto write = [&](std::string_view kind, const auto& write_item) {
    out.raw(R"({"as_)").raw(kind).raw(R"(s": )").list(list, write_item).raw("}");
  };
  const auto whole = [&](const Argument& item) { argument(out, item, owner); };
  const auto named = [&](std::string_view key) {
    return [&, key](const Argument& item) {
      const Node node = owner.resolve(item);
      if (node) out.raw("{").member(key).string(node.name()).raw("}");
      if (!node) whole(item);
    };
  };
  for (const std::string_view kind : {"int", "bool", "string", "float"}) {
    if (all_are({kind}))
      return write(kind, [&](const Argument& item) { out.raw(plain_constant(item).second); });
  }
  if (all_are({"int", "float"})) {
    return write("float", [&](const Argument& item) {
      out.raw(plain_constant(item).second).raw(kind_of(item) == "int" ? ".0" : "");
    });
  }
  if (all_are({"tensor"})) return write("tensor", named("name"));
  if (all_are({"tensor", "none"})) return write("optional_tensor", whole);
  if (all_are({"sym_int", "int"})) return write("sym_int", named("as_name"));
  if (all_are({"sym_bool", "bool"})) return write("sym_bool", named("as_name"));
  if (all_are({"sym_float", "float"})) return write("sym_float", named("as_name"));
  refuse_node(owner, fmt::format("the format has no list like {}", to_string(Argument::list(list), owner)));
}

}  // namespace fxpart::exported

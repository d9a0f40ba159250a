#include "io/export_body.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "io/executorch.hpp"
#include "io/export_codes.hpp"

namespace fxpart::exported {
namespace {

Argument mention(Body& body, Mention mention) {
  body.mentions.push_back(std::move(mention));
  return static_cast<NodeId>(body.mentions.size() - 1);
}

/// An open slice ends at the largest integer, which a tool that holds numbers as doubles rounds up.
void restore_open_end(Input& input) {
  const auto* number = input.argument.get_if<Literal>();
  if (number != nullptr && number->text == "9223372036854775808" &&
      text::is_one_of(input.name, {"start", "end", "max"}))
    input.argument = std::numeric_limits<std::int64_t>::max();
}

}  // namespace

std::string dtype_name(std::int64_t code) { return name_of(dtypes, code); }

void BodyParser::read_body(Json& value, Body& body) {
  int lists = 0;
  json_.members(value, [&](std::string_view key, Json& member) {
    if (key == "inputs" || key == "outputs") {
      (key == "inputs" ? body.inputs : body.outputs) = read_arguments(member, body);
      ++lists;
    } else if (key == "nodes") {
      body.calls_text = member.raw_json_token().data();
      read_calls(member, body);
      ++lists;
    } else if (key == "tensor_values") {
      read_tensors(member, body);
    } else if (text::is_one_of(key, {"sym_int_values", "sym_bool_values", "sym_float_values"})) {
      const ValueKind kind = key == "sym_int_values" ? ValueKind::size : ValueKind::scalar;
      json_.members(member, [&](std::string_view name, Json& description) {
        body.symbolic_values.emplace_back(
            name, StoredValue{{.kind = kind, .expression = read_symbolic_value(description)}});
        return true;
      });
    } else if (key == "is_single_tensor_return") {
      body.returns_single_value = json_.boolean(member);
    } else {
      return false;
    }
    return true;
  });
  if (lists != 3) json_.expected(R"(a graph with "inputs", "nodes" and "outputs")");
}

void BodyParser::read_calls(Json& value, Body& body) {
  json_.items(value, [&](Json& item) { body.calls.push_back(read_call(item, body)); });
}

void BodyParser::read_tensors(Json& value, Body& body) {
  json_.members(value, [&](std::string_view name, Json& description) {
    read_tensor(description,
                body.tensors.emplace_back(name, StoredValue{{.kind = ValueKind::tensor}}).second);
    return true;
  });
}

StoredCall BodyParser::read_call(Json& value, Body& body) {
  StoredCall call;
  json_.members(value, [&](std::string_view key, Json& member) {
    if (key == "target") {
      call.target = json_.string(member);
    } else if (key == "inputs") {
      call.inputs.reserve(2);
      json_.items(member, [&](Json& item) { call.inputs.push_back(read_input(item, body)); });
    } else if (key == "outputs") {
      call.outputs = read_arguments(member, body);
    } else if (key == "metadata") {
      read_metadata(member, call);
    } else if (key == "name") {
      call.name = json_.string(member);
    } else if (key == "is_hop_single_tensor_return") {
      call.returns_tuple = !json_.boolean(member);
    } else {
      return false;
    }
    return true;
  });
  if (call.target.empty()) json_.expected(R"(a node with a "target")");
  unpack_executorch_call(call, body);
  return call;
}

Input BodyParser::read_input(Json& value, Body& body) {
  Input input;
  bool has_argument = false;
  json_.members(value, [&](std::string_view key, Json& member) {
    if (key == "name") {
      input.name = json_.string(member);
    } else if (key == "arg") {
      input.argument = read_argument(member, body);
      has_argument = true;
    } else if (key == "kind") {
      const std::int64_t kind = json_.integer(member);
      if (kind == 1 || kind == 2) input.passing = kind == 1 ? Passing::positional : Passing::keyword;
    } else {
      return false;
    }
    return true;
  });
  if (!has_argument) json_.expected(R"(an input with an "arg")");
  restore_open_end(input);
  return input;
}

void BodyParser::read_metadata(Json& value, StoredCall& call) {
  json_.members(value, [&](std::string_view key, Json& member) {
    if (key == "stack_trace") {
      call.stack_trace = json_.string(member);
    } else if (key == "nn_module_stack") {
      call.nn_module_stack = json_.string(member);
    } else if (key == "torch_fn") {
      call.torch_fn = json_.string(member);
    } else if (key == "source_fn_stack" || key == "source_fn") {
      call.source_fn_stack = json_.string(member);
    } else if (key == "custom") {
      call.custom = json_.string(member);
    } else {
      return false;
    }
    return true;
  });
}

std::string_view BodyParser::read_name(Json& value) {
  if (JsonWalker::first_character(value) == '"') return json_.string(value);
  std::string_view name;
  json_.members(value, [&](std::string_view key, Json& member) {
    if (key == "name") name = json_.string(member);
    return key == "name";
  });
  if (name.empty()) json_.expected(R"(a "name")");
  return name;
}

template <class Read>
Argument BodyParser::read_list(Json& value, const Read& read) {
  Argument::List items;
  json_.items(value, [&](Json& item) { items.push_back(read(item)); });
  return Argument::list(std::move(items));
}

Argument::List BodyParser::read_arguments(Json& value, Body& body) {
  Argument::List items;
  json_.items(value, [&](Json& item) { items.push_back(read_argument(item, body)); });
  return items;
}

Argument BodyParser::read_argument(Json& value, Body& body) {
  std::optional<Argument> argument;
  std::string_view unknown_kind;
  json_.members(value, [&](std::string_view kind, Json& member) {
    if (argument || !kind.starts_with("as_")) return false;
    argument = read_mention(kind, member, body);
    if (!argument) argument = read_constant(kind, member);
    if (!argument) {
      unknown_kind = kind;
      skip_unknown_argument(member);
    }
    return true;
  });
  if (argument) return std::move(*argument);
  if (unknown_kind.empty()) json_.expected(R"(an argument, such as {"as_int": 1})");
  return Literal{fmt::format("<{}>", unknown_kind)};
}

/// A constant of a kind that we do not know is harmless. Skipping a reference would lose an edge.
void BodyParser::skip_unknown_argument(Json& value) {
  const char first = JsonWalker::first_character(value);
  if (first == '[') {
    json_.items(value, [&](Json& item) { skip_unknown_argument(item); });
  } else if (first == '{') {
    json_.members(value, [&](std::string_view key, Json& member) {
      if (key == "name" || key == "as_name") {
        throw InputError(InputError::Kind::newer_version, json_.path(),
                         "this kind of argument is newer than this fxpart and names a value; upgrade fxpart");
      }
      skip_unknown_argument(member);
      return true;
    });
  } else {
    json_.skip(value);
  }
}

std::optional<Argument> BodyParser::read_mention(std::string_view kind, Json& value, Body& body) {
  const auto tensor = [&](Json& item) { return mention(body, {read_name(item), ValueKind::tensor}); };
  if (kind == "as_tensor") return tensor(value);
  if (kind == "as_tensors") return read_list(value, tensor);
  if (kind.starts_with("as_sym_") &&
      text::is_one_of(kind.substr(7), {"int", "ints", "bool", "bools", "float", "floats"})) {
    const ValueKind symbolic = kind.starts_with("as_sym_int") ? ValueKind::size : ValueKind::scalar;
    const auto one = [&](Json& item) { return read_symbolic(item, symbolic, body); };
    return kind.ends_with('s') ? read_list(value, one) : one(value);
  }
  if (kind == "as_optional_tensors") return Argument::list(read_arguments(value, body));
  if (kind == "as_optional_tensor") return read_argument(value, body);
  if (kind == "as_nested_tensors")
    return read_list(value, [&](Json& inner) { return read_list(inner, tensor); });
  if (kind == "as_custom_obj") return read_custom_object(value, body);
  if (kind == "as_graph") return read_nested_graph(value, body);
  if (kind != "as_string_to_argument") return std::nullopt;
  Argument::Dict entries;
  json_.members(value, [&](std::string_view key, Json& member) {
    entries.emplace_back(key, read_argument(member, body));
    return true;
  });
  return Argument::dict(std::move(entries));
}

std::optional<Argument> BodyParser::read_constant(std::string_view kind, Json& value) {
  const auto whole = [&](Json& item) { return read_whole_number(item); };
  const auto real = [&](Json& item) { return Argument(json_.real(item)); };
  const auto string = [&](Json& item) { return Argument(std::string(json_.string(item))); };
  const auto named = [&](std::span<const Code> codes) {
    return Literal{"torch." + name_of(codes, json_.integer(value))};
  };
  if (kind == "as_int" || kind == "as_bool") return whole(value);
  if (kind == "as_ints" || kind == "as_bools") return read_list(value, whole);
  if (kind == "as_float") return real(value);
  if (kind == "as_floats") return read_list(value, real);
  if (kind == "as_string") return string(value);
  if (kind == "as_strings") return read_list(value, string);
  if (kind == "as_int_lists") return read_list(value, [&](Json& inner) { return read_list(inner, whole); });
  if (kind == "as_float_lists") return read_list(value, [&](Json& inner) { return read_list(inner, real); });
  if (kind == "as_scalar_type") return named(dtypes);
  if (kind == "as_layout") return named(layouts);
  if (kind == "as_memory_format") return named(memory_formats);
  if (kind == "as_operator") return Literal{std::string(json_.string(value))};
  if (kind == "as_device") return read_device(value);
  if (kind == "as_complex") return read_complex(value);
  if (kind != "as_none") return std::nullopt;
  json_.skip(value);
  return Argument();
}

Argument BodyParser::read_symbolic(Json& value, ValueKind kind, Body& body) {
  std::optional<Argument> result;
  json_.members(value, [&](std::string_view key, Json& member) {
    if (result) return false;
    result = key == "as_name" ? mention(body, {json_.string(member), kind}) : read_constant(key, member);
    return result.has_value();
  });
  if (!result) json_.expected(R"("as_name" or a constant)");
  return std::move(*result);
}

Argument BodyParser::read_nested_graph(Json& value, Body& body) {
  Mention graph;
  json_.members(value, [&](std::string_view key, Json& member) {
    if (key == "name") graph.name = json_.string(member);
    if (key == "graph") read_body(member, *(graph.nested = std::make_unique<Body>()));
    return key == "name" || key == "graph";
  });
  if (graph.name.empty() || !graph.nested) json_.expected(R"(a "name" and a "graph")");
  return mention(body, std::move(graph));
}

/// An object that is a constant, and no input or result, is pickled under a name that no node has.
Argument BodyParser::read_custom_object(Json& value, Body& body) {
  std::string_view name;
  std::string_view class_name = "object";
  json_.members(value, [&](std::string_view key, Json& member) {
    if (key != "name" && key != "class_fqn") return false;
    (key == "name" ? name : class_name) = json_.string(member);
    return true;
  });
  if (name.empty()) json_.expected(R"(a "name")");
  if (name.starts_with("_custom_obj_")) return Literal{fmt::format("<{}>", class_name)};
  return mention(body, {name, ValueKind::object});
}

/// An integer that needs more than 64 bits with its sign is kept as its digits.
Argument BodyParser::read_whole_number(Json& value) {
  // 2.4 and 2.5 file some bools under `as_int`.
  const char first = JsonWalker::first_character(value);
  if (first == 't' || first == 'f') return json_.boolean(value);
  const std::string_view token = text::trim(value.raw_json_token());
  const std::string_view digits = token.substr(first == '-' ? 1 : 0);
  const std::string_view largest = first == '-' ? "9223372036854775808" : "9223372036854775807";
  const bool is_large = std::pair(digits.size(), digits) > std::pair(largest.size(), largest);
  // This is how JavaScript prints the largest integer.
  const bool is_rounded = digits == "9223372036854776000";
  if (is_large && !is_rounded && text::is_number(digits) && digits.front() != '0')
    return Literal{std::string(token)};
  return json_.integer(value);
}

Argument BodyParser::read_device(Json& value) {
  std::string type;
  std::string index;
  json_.members(value, [&](std::string_view key, Json& member) {
    if (key == "type") type = json_.string(member);
    if (key == "index") index = fmt::format(":{}", json_.integer(member));
    return key == "type" || key == "index";
  });
  return Literal{type + index};
}

Argument BodyParser::read_complex(Json& value) {
  double real = 0;
  double imaginary = 0;
  json_.members(value, [&](std::string_view key, Json& member) {
    if (key != "real" && key != "imag") return false;
    (key == "real" ? real : imaginary) = json_.real(member);
    return true;
  });
  // As Python prints it: the real part of `-2j` is a negative zero, which shows.
  const bool is_imaginary = real == 0 && !std::signbit(real);
  return Literal{is_imaginary ? fmt::format("{}j", imaginary) : fmt::format("({}{:+}j)", real, imaginary)};
}

void BodyParser::read_tensor(Json& value, StoredValue& stored) {
  Value& tensor = stored.value;
  json_.members(value, [&](std::string_view key, Json& member) {
    if (key == "dtype") {
      const std::int64_t code = json_.integer(member);
      const auto* const known = std::ranges::find(dtypes, code, &Code::first);
      tensor.dtype = known != dtypes.end() ? known->second : keep(name_of(dtypes, code));
    } else if (key == "sizes") {
      std::vector<Dim>& shape = tensor.shape.emplace();
      shape.reserve(4);
      json_.items(member, [&](Json& item) { shape.push_back(read_dim(item)); });
    } else if (key == "strides" && JsonWalker::first_character(member) == '[') {
      stored.strides.emplace().reserve(4);
      json_.items(member, [&](Json& item) { stored.strides->push_back(read_dim(item).size.value_or(-1)); });
    } else if (key == "meta") {
      read_tensor(member, stored);
    } else {
      return false;
    }
    return true;
  });
}

/// Reads a size, an expression with its hint, or the hint, which 2.1 writes as a bare integer.
Dim BodyParser::read_dim(Json& value) {
  if (JsonWalker::first_character(value) != '{') return {.size = json_.integer(value)};
  Dim dim;
  json_.members(value, [&](std::string_view key, Json& member) {
    if (key == "as_int" || key == "hint") {
      dim.size = read_dim(member).size;
    } else if (key == "as_expr") {
      dim = read_dim(member);
    } else if (key == "expr_str") {
      dim.expression = read_expression(member);
    } else {
      return false;
    }
    return true;
  });
  return dim;
}

std::string_view BodyParser::read_expression(Json& value) {
  const auto [entry, is_new] = expressions_.emplace(json_.string(value), "");
  if (is_new) entry->second = keep(normalize_expression(entry->first));
  return entry->second;
}

/// Reads an expression or a constant. 2.1 writes the expression of a bool as a bare string.
std::string_view BodyParser::read_symbolic_value(Json& value) {
  if (JsonWalker::first_character(value) == '"') return read_expression(value);
  std::string_view expression;
  if (JsonWalker::first_character(value) != '{') {
    json_.skip(value);
    return expression;
  }
  json_.members(value, [&](std::string_view key, Json& member) {
    if (key == "as_expr" || key == "expr_str") {
      expression = read_symbolic_value(member);
      return true;
    }
    const std::optional<Argument> constant = read_constant(key, member);
    if (constant) expression = keep(normalize_expression(to_string(*constant)));
    return constant.has_value();
  });
  return expression;
}

std::string_view BodyParser::keep(std::string text) { return *kept_.insert(std::move(text)).first; }

}  // namespace fxpart::exported

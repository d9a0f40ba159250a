#include "edit/callees.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "fxpart/error.hpp"
#include "graph/values.hpp"
#include "ops/names.hpp"
#include "support/embedded.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// Holds arguments against a schema's types, such as `Tensor?[]` or `SymInt[2]`.
class TypeFitter {
 public:
  explicit TypeFitter(const ValueOfId& value_of) : value_of_(value_of) {}

  bool fit(Argument& argument, std::string_view type) const {
    const auto* id = argument.get_if<NodeId>();
    if (id != nullptr && value_of_(*id).kind == ValueKind::unknown) return true;
    if (type.ends_with('?')) return argument.is_none() || fit(argument, type.substr(0, type.size() - 1));
    if (type.ends_with(']')) return fit_list(argument, type);
    return id != nullptr ? fits_node(value_of_(*id).kind, type) : fit_constant(argument, type);
  }

 private:
  bool fit_list(Argument& argument, std::string_view type) const {
    const std::size_t bracket = type.rfind('[');
    const auto* given = argument.get_if<Argument::List>();
    // In `int[2]`, one number stands for both.
    constexpr std::size_t longest = 64;
    std::size_t length = 0;
    std::from_chars(type.data() + bracket + 1, type.data() + type.size(), length);
    if (given == nullptr && (length == 0 || length > longest)) return false;
    Argument::List items = given != nullptr ? *given : Argument::List(length, argument);
    if (!std::ranges::all_of(items, [&](Argument& item) { return fit(item, type.substr(0, bracket)); }))
      return false;
    argument = Argument::list(std::move(items));
    return true;
  }

  static bool is_plain_type(std::string_view type) {
    return text::is_one_of(type, {"Tensor", "int", "SymInt", "float", "SymFloat", "bool", "SymBool", "Scalar",
                                  "str", "ScalarType", "Layout", "MemoryFormat", "Device"});
  }

  static bool fits_node(ValueKind kind, std::string_view type) {
    if (!is_plain_type(type)) return true;
    if (kind == ValueKind::tensor) return type == "Tensor";
    if (kind == ValueKind::object) return false;
    return text::is_one_of(type, {"int", "SymInt", "float", "SymFloat", "Scalar"}) ||
           (kind == ValueKind::scalar && text::is_one_of(type, {"bool", "SymBool"}));
  }

  static bool is_device_name(std::string_view name) {
    const std::size_t colon = name.find(':');
    return (colon == text::npos || text::is_number(name.substr(colon + 1))) &&
           text::is_one_of(name.substr(0, colon),
                           {"cpu", "cuda", "ipu", "xpu", "hip", "ve", "fpga", "maia", "xla", "lazy", "vulkan",
                            "mps", "meta", "hpu", "mtia", "privateuseone"});
  }

  static bool fit_literal(Argument& argument, std::string_view type) {
    if (const auto* name = argument.get_if<std::string>(); name != nullptr && type == "Device")
      argument = Literal{*name};
    const auto* literal = argument.get_if<Literal>();
    if (literal == nullptr) return false;
    const std::string_view name = literal->text;
    if (type == "Device") return is_device_name(name);
    if (type == "Layout") return name == "torch.strided" || name.starts_with("torch.sparse_");
    if (type == "MemoryFormat") {
      return text::is_one_of(name, {"torch.contiguous_format", "torch.preserve_format", "torch.channels_last",
                                    "torch.channels_last_3d"});
    }
    if (const std::string_view dtype = lasting_dtype(name); !dtype.empty())
      argument = Literal{fmt::format("torch.{}", dtype)};
    return is_dtype_name(text::last_part(argument.get_if<Literal>()->text));
  }

  static bool fit_constant(Argument& argument, std::string_view type) {
    const auto* integer = argument.get_if<std::int64_t>();
    const bool is_bool = argument.get_if<bool>() != nullptr;
    if (text::is_one_of(type, {"ScalarType", "Layout", "MemoryFormat", "Device"}))
      return fit_literal(argument, type);
    if (type == "int" || type == "SymInt") return integer != nullptr;
    if (type == "bool" || type == "SymBool") return is_bool;
    if (type == "str") return argument.get_if<std::string>() != nullptr;
    if (type == "Scalar") {
      const auto* complex = argument.get_if<Literal>();
      return integer != nullptr || is_bool || argument.get_if<double>() != nullptr ||
             (complex != nullptr && complex->text.find('j') != text::npos);
    }
    if (type != "float" && type != "SymFloat") return !is_plain_type(type);
    if (integer != nullptr) argument = static_cast<double>(*integer);
    return argument.get_if<double>() != nullptr;
  }

  const ValueOfId& value_of_;
};

std::string describe_given(const Argument& argument, const ValueOfId& value_of) {
  if (const auto* id = argument.get_if<NodeId>()) return fmt::format("a {}", to_string(value_of(*id).kind));
  return mentions_node(argument) ? "this list" : to_string(argument);
}

/// Unset if the dtype cannot be told.
std::optional<PromotedOperand> promoted_operand(const Argument& argument, const ValueOfId& value_of) {
  using Standing = PromotedOperand::Standing;
  if (argument.get_if<bool>() != nullptr) return PromotedOperand{"bool"};
  if (argument.get_if<std::int64_t>() != nullptr) return PromotedOperand{"int64"};
  if (argument.get_if<double>() != nullptr) return PromotedOperand{"float32"};
  const auto* id = argument.get_if<NodeId>();
  if (id == nullptr) return std::nullopt;
  const Value& value = value_of(*id);
  if (value.kind == ValueKind::size) return PromotedOperand{"int64"};
  if (value.kind != ValueKind::tensor || !value.shape || value.dtype.empty()) return std::nullopt;
  return PromotedOperand{value.dtype, value.shape->empty() ? Standing::no_axes : Standing::has_axes};
}

/// Unset if it cannot be told.
std::optional<std::vector<Dim>> broadcast_operands(const NewCall& call, const ValueOfId& value_of) {
  std::vector<const Value*> tensors;
  const auto add = [&](NodeId id) {
    const Value& value = value_of(id);
    if (!is_size_or_scalar(value)) tensors.push_back(&value);
  };
  for (const Argument& argument : call.args) argument.for_each_node(add);
  for (const auto& keyword : call.kwargs) keyword.second.for_each_node(add);
  std::vector<Dim> shape;
  bool is_static = true;
  for (const Value* tensor : tensors) {
    if (!tensor->shape) return std::nullopt;
    is_static &= std::ranges::all_of(*tensor->shape, &std::string_view::empty, &Dim::expression);
    if (broadcast_with(shape, *tensor->shape)) continue;
    if (!is_static) return std::nullopt;
    throw QueryError(fmt::format("{} cannot broadcast {} with {}", call.target, to_string(*tensors.front()),
                                 to_string(*tensor)));
  }
  return shape;
}

bool only_converts(std::string_view target) {
  return text::is_one_of(target, {"aten.to.dtype", "aten.to.dtype_layout", "aten.to.device", "aten.to.other",
                                  "aten._to_copy.default", "aten.type_as.default", "aten.contiguous.default",
                                  "aten.alias.default", "aten.detach.default"});
}

/// The tensor that an argument names, else an unknown value.
Value tensor_named(const Argument* argument, const ValueOfId& value_of) {
  const auto* id = argument != nullptr ? argument->get_if<NodeId>() : nullptr;
  if (id == nullptr || value_of(*id).kind != ValueKind::tensor) return {};
  return {.kind = ValueKind::tensor, .dtype = value_of(*id).dtype, .shape = value_of(*id).shape};
}

void check_names(const Schema& schema, const NewCall& call) {
  const std::vector<SchemaArgument>& parameters = schema.arguments;
  const auto positional =
      static_cast<std::size_t>(std::ranges::count(parameters, false, &SchemaArgument::keyword_only));
  if (call.args.size() > positional) {
    throw QueryError(fmt::format("{} takes {} by position, not {}", call.target,
                                 text::counted(positional, "argument"), call.args.size()));
  }
  std::vector<bool> is_given(parameters.size());
  std::fill_n(is_given.begin(), call.args.size(), true);
  for (const auto& [name, given] : call.kwargs) {
    const auto at = static_cast<std::size_t>(std::ranges::find(parameters, name, &SchemaArgument::name) -
                                             parameters.begin());
    if (at == parameters.size()) {
      std::vector<std::string_view> names;
      std::ranges::transform(parameters, std::back_inserter(names), &SchemaArgument::name);
      throw QueryError(
          fmt::format("{} has no argument {}; it has {}", call.target, name, fmt::join(names, ", ")));
    }
    if (is_given[at]) throw QueryError(fmt::format("{} is given {} twice", call.target, name));
    is_given[at] = true;
  }
  for (std::size_t at = 0; at < parameters.size(); ++at) {
    if (is_given[at] || parameters[at].default_value) continue;
    throw QueryError(
        fmt::format("{} needs the argument {} ({})", call.target, parameters[at].name, parameters[at].type));
  }
}

/// Throws unless `target` may be a function or an operator that fxpart has never heard of.
void refuse_misspelled(std::string_view target, const Schemas& schemas) {
  const OperatorName name = parse_operator_name(target);
  std::vector<std::string> overloads;
  for (Schema& schema : schemas.overloads(fmt::format("{}.{}", name.space, name.base)))
    overloads.push_back(std::move(schema.name));
  if (!overloads.empty()) {
    throw QueryError(fmt::format("{} {}; write {}", target,
                                 name.overload.empty() ? "lacks its overload" : "is no overload",
                                 fmt::join(overloads, " or ")));
  }
  if (name.space != "aten") return;
  std::vector<std::string> packets;
  for (std::string_view line : text::split(embedded_file("schemas.txt"), '\n')) {
    if (text::consume(line, "aten::")) packets.emplace_back(line.substr(0, line.find_first_of(".(")));
  }
  packets.erase(std::ranges::unique(packets).begin(), packets.end());
  throw QueryError(
      fmt::format("ATen has no operator {}{}", name.base, text::did_you_mean(name.base, packets)));
}

}  // namespace

const Argument* NewCallee::argument(const NewCall& call, std::string_view parameter) const {
  if (const Argument* given = find_keyword(call.kwargs, parameter)) return given;
  for (std::size_t at = 0; schema && at < schema->arguments.size(); ++at) {
    const SchemaArgument& declared = schema->arguments[at];
    if (declared.name != parameter) continue;
    if (at < call.args.size()) return &call.args[at];
    return declared.default_value ? &*declared.default_value : nullptr;
  }
  return nullptr;
}

bool NewCallee::has_several_results() const {
  return schema && (schema->returns.size() > 1 ||
                    (schema->returns.size() == 1 && schema->returns.front().type == "Tensor[]"));
}

bool NewCallee::is_inferred() const { return schema && (elementwise || only_converts(target)); }

void NewCallee::check(NewCall& call, const ValueOfId& value_of) const {
  call.target = target;
  if (!schema) return;
  check_names(*schema, call);
  const TypeFitter fitter(value_of);
  const auto fit = [&](Argument& given, const SchemaArgument& parameter) {
    if (fitter.fit(given, parameter.type)) return;
    const bool takes_number = elementwise && !parameter.is_written &&
                              std::ranges::count(elementwise->takes_number, parameter.name) > 0;
    if (takes_number && fitter.fit(given, "Scalar")) return;
    throw QueryError(fmt::format("{} needs {} for {}, not {}", target, parameter.type, parameter.name,
                                 describe_given(given, value_of)));
  };
  for (std::size_t at = 0; at < call.args.size(); ++at) fit(call.args[at], schema->arguments[at]);
  for (auto& [name, given] : call.kwargs)
    fit(given, *std::ranges::find(schema->arguments, name, &SchemaArgument::name));
}

Value NewCallee::infer(const NewCall& call, const ValueOfId& value_of) const {
  if (!schema || !is_inferred()) return {};
  if (!elementwise || schema->arguments.front().is_written) {
    Value value = tensor_named(argument(call, schema->arguments.front().name), value_of);
    if (elementwise || value.kind == ValueKind::unknown) return value;
    const Argument* dtype = argument(call, "dtype");
    if (const Argument* other = argument(call, "other")) value.dtype = tensor_named(other, value_of).dtype;
    if (dtype != nullptr && !dtype->is_none())
      value.dtype = dtype->get_if<Literal>() != nullptr ? lasting_dtype(dtype->get_if<Literal>()->text) : "";
    return value.dtype.empty() ? Value() : value;
  }
  std::vector<PromotedOperand> operands;
  for (const std::string_view parameter : elementwise->promoted) {
    const Argument* given = argument(call, parameter);
    if (given == nullptr || given->is_none()) continue;
    const std::optional<PromotedOperand> operand = promoted_operand(*given, value_of);
    if (!operand) return {};
    operands.push_back(*operand);
  }
  const std::string_view dtype = elementwise_dtype(*elementwise, operands);
  if (dtype == "-") throw QueryError(fmt::format("{} does not take {}", target, operands.front().dtype));
  std::optional<std::vector<Dim>> shape = broadcast_operands(call, value_of);
  if (dtype.empty() || !shape) return {};
  return {.kind = ValueKind::tensor, .dtype = dtype, .shape = std::move(shape)};
}

const NewCallee& NewCallees::operator[](std::string_view target) {
  text::consume(target, "torch.ops.");
  if (const auto found = known_.find(target); found != known_.end()) return found->second;
  if (target.empty()) throw QueryError("a call needs a target");
  const OperatorName name = parse_operator_name(target);
  NewCallee callee;
  callee.target = target;
  if (!name.overload.empty()) callee.schema = schemas_.find(target);
  if (!callee.schema) refuse_misspelled(target, schemas_);
  callee.base = callee.schema || name.overload == "default" ? name.base : text::last_part(target);
  if (callee.schema) {
    callee.elementwise = elementwise_rule(target);
    callee.observed = observed_operator(text::qualifier(target));
    callee.is_converted_by_autocast = first_line_from(embedded_file("autocast.txt"), target) == target;
  }
  return known_.emplace(target, std::move(callee)).first->second;
}

bool may_be_same_value(const Value& a, const Value& b) {
  if (a.kind == ValueKind::unknown || b.kind == ValueKind::unknown) return true;
  const auto agree = [](std::string_view x, std::string_view y) { return x.empty() || y.empty() || x == y; };
  const auto may_be_same_size = [](const Dim& x, const Dim& y) { return x == y || is_same_size(x, y); };
  return a.kind == b.kind && agree(a.dtype, b.dtype) && agree(a.expression, b.expression) &&
         (!a.shape || !b.shape || std::ranges::equal(*a.shape, *b.shape, may_be_same_size));
}

}  // namespace fxpart

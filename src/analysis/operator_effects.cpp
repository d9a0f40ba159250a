#include "analysis/operator_effects.hpp"

#include <algorithm>

#include "graph/text.hpp"
#include "ops/names.hpp"

namespace fxpart {
namespace {

/// Whether the argument is the constant `value`, rather than another or a node.
bool is_constant(const Operator& op, Node call, std::string_view parameter, const Argument& value) {
  const Argument* argument = op.argument(call, parameter);
  return argument != nullptr && *argument == value;
}

bool updates_statistics(const Operator& op, Node call) {
  return !is_constant(op, call, "training", false) && !is_constant(op, call, "use_input_stats", false);
}

bool may_drop_nothing(const Operator& op, Node call) {
  return !is_constant(op, call, "train", true) || is_constant(op, call, "p", 0.0) ||
         is_constant(op, call, "p", 0);
}

bool has_one_tensor(const Operator& /*op*/, Node call) { return call.inputs().size() == 1; }

bool is_told_in_place(const Operator& op, Node call) { return is_constant(op, call, "inplace", true); }

/// Whether a call of a layer, method or Python function may hand back its input or a view of it.
bool may_return_input(const Operator& op, Node call) {
  if (is_told_in_place(op, call)) return true;
  if (call.op() != Op::call_module)
    return (op.role == Role::cast && op.family != "clone") || op.family.find("dropout") != text::npos;
  const std::vector<ModuleFrame>& stack = call.meta().nn_module_stack;
  const std::string_view layer = stack.empty() ? "" : text::last_part(stack.back().class_name);
  return text::is_one_of(layer, {"Identity", "Flatten", "Unflatten"}) || layer.find("Dropout") != text::npos;
}

}  // namespace

OperatorEffects::OperatorEffects(const Operator& op) {
  if (const Schema* schema = op.schema()) {
    add_from_schema(*schema);
    if (op.name.starts_with("aten.")) add_implicit(op, *schema);
  } else if (!op.name.empty()) {
    add_from_name(op);
  }
}

void OperatorEffects::add_from_schema(const Schema& schema) {
  for (std::size_t position = 0; position < schema.arguments.size(); ++position) {
    const SchemaArgument& argument = schema.arguments[position];
    if (argument.is_written) writes.push_back({position});
    for (std::size_t result = 0; result < schema.returns.size(); ++result) {
      const auto& sets = schema.returns[result].alias_sets;
      if (std::ranges::find_first_of(sets, argument.alias_sets) == sets.end()) continue;
      aliases.push_back(
          {position, Basis::schema, schema.returns.size() > 1 ? std::optional(result) : std::nullopt});
    }
  }
}

/// Each of these was seen by running the operator; the PyTorch tests keep the list honest.
void OperatorEffects::add_implicit(const Operator& op, const Schema& schema) {
  const auto alias = [&](std::size_t position, decltype(Rule::holds) holds = nullptr) {
    aliases.push_back({position, Basis::implicit, std::nullopt, holds});
  };
  if (text::is_one_of(op.base,
                      {"batch_norm", "native_batch_norm", "_batch_norm_impl_index", "cudnn_batch_norm",
                       "miopen_batch_norm", "instance_norm", "batch_norm_update_stats"})) {
    for (std::size_t position = 0; position < schema.arguments.size(); ++position) {
      const SchemaArgument& argument = schema.arguments[position];
      if (argument.name.starts_with("running_") && !argument.is_written) {
        writes.push_back({position, Basis::implicit, std::nullopt, updates_statistics});
      }
    }
  } else if (text::is_one_of(op.base,
                             {"dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"})) {
    alias(0, may_drop_nothing);
  } else if (text::is_one_of(op.base,
                             {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "unsafe_chunk",
                              "type_as", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_tensors",
                              "meshgrid", "sum_to_size", "to_dense", "conj_physical", "data"})) {
    if (aliases.empty()) alias(0);
  } else if (op.base == "einsum" || op.base == "cartesian_prod") {
    alias(op.base == "einsum" ? 1 : 0, has_one_tensor);
  } else if (op.base == "set_") {
    alias(1);
  }
}

void OperatorEffects::add_from_name(const Operator& op) {
  const std::string_view space = parse_operator_name(op.name).space;
  const bool is_python_operator = space == "operator";
  is_unknown = !is_python_operator && op.role != Role::size && op.base != "_guards_fn" &&
               !text::is_one_of(space, {"higher_order", "builtins"});
  // Python's `and_` and `or_` end as they do only to avoid keywords.
  const bool is_in_place = is_python_operator
                               ? op.base == "setitem" || is_in_place_name("__" + op.base + "__")
                               : is_in_place_name(op.base);
  const bool is_view = op.role == Role::view || op.base == "getitem";
  writes.push_back({0, Basis::name, std::nullopt, is_in_place ? nullptr : is_told_in_place});
  aliases.push_back({0, Basis::name, std::nullopt, is_in_place || is_view ? nullptr : may_return_input});
}

}  // namespace fxpart

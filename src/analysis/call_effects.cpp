#include "analysis/call_effects.hpp"

#include <algorithm>
#include <cstdint>

#include "graph/calls.hpp"
#include "graph/values.hpp"
#include "ops/names.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

using Accesses = std::vector<CallEffects::Access>;

void add_nodes(Accesses& accesses, Node call, const Argument* argument, Basis basis,
               std::optional<std::size_t> result = std::nullopt) {
  if (argument == nullptr) return;
  argument->for_each_node([&](NodeId id) { accesses.push_back({call.resolve(id), basis, result}); });
}

/// Python's names for a first parameter vary, so if it is not passed by position, any keyword may be it.
void add_first_argument(Accesses& accesses, Node call, Basis basis) {
  if (!call.args().empty()) return add_nodes(accesses, call, &call.args().front(), basis);
  for (const auto& keyword : call.kwargs()) add_nodes(accesses, call, &keyword.second, basis);
}

void add_in_place(CallEffects& effects, Node call, Basis basis) {
  add_first_argument(effects.writes, call, basis);
  add_first_argument(effects.aliases, call, basis);
}

/// Applies one entry of the table of observed effects to one call.
class ObservedCall {
 public:
  /// `schema` is null for a Python callable.
  ObservedCall(Node call, const Observed& observed, const Schema* schema)
      : call_(call),
        observed_(observed),
        schema_(schema),
        basis_(schema != nullptr ? Basis::implicit : Basis::observed) {}

  void add_to(CallEffects& effects) const {
    if (!has_state(observed_.write_switches, State::off)) add_writes(effects);
    const bool may_draw = observed_.draws && !has_state(observed_.draw_switches, State::off);
    if (may_draw) effects.side_effects.push_back(Ordering::Kind::random);
    effects.results_alias |= observed_.results_alias;
    effects.trusts_examples &= !observed_.fakes_hide_alias;

    const bool surely_draws = may_draw && !has_state(observed_.draw_switches, State::computed);
    if (observed_.aliases_unless_drawn && surely_draws) return;
    if (observed_.aliases_if_alone && count_operands() > 1) return;
    if (observed_.aliases == Observed::Aliases::first_argument)
      add_first_argument(effects.aliases, call_, basis_);
    if (observed_.aliases == Observed::Aliases::any_argument) {
      for (const Node input : call_.inputs()) effects.aliases.push_back({input, basis_});
    }
  }

 private:
  enum class State : std::uint8_t { off, on, computed };

  /// A node that is passed twice counts twice.
  [[nodiscard]] std::size_t count_operands() const {
    std::size_t count = 0;
    for (const Argument& operand : call_.args()) operand.for_each_node([&](NodeId /*id*/) { ++count; });
    return count;
  }

  [[nodiscard]] const Argument* argument(const Observed::Parameter& parameter) const {
    if (schema_ != nullptr) return schema_->argument(call_, parameter.name);
    if (parameter.position && *parameter.position < call_.args().size())
      return &call_.args()[*parameter.position];
    return find_keyword(call_.kwargs(), parameter.name);
  }

  [[nodiscard]] State state_of(const Observed::Parameter& parameter) const {
    const Argument* given = argument(parameter);
    if (given == nullptr || given->is_none()) return parameter.is_on_by_default ? State::on : State::off;
    if (call_.resolve(*given)) return State::computed;
    return *given == Argument(false) || *given == Argument(0) || *given == Argument(0.0) ? State::off
                                                                                         : State::on;
  }

  [[nodiscard]] bool has_state(const std::vector<Observed::Parameter>& switches, State state) const {
    return std::ranges::any_of(switches, [&](const auto& parameter) { return state_of(parameter) == state; });
  }

  void add_writes(CallEffects& effects) const {
    if (observed_.writes_state) effects.side_effects.push_back(Ordering::Kind::layer_state);
    for (const Observed::Parameter& parameter : observed_.writes) {
      if (parameter.position == 0) {
        add_in_place(effects, call_, basis_);
      } else {
        add_nodes(effects.writes, call_, argument(parameter), basis_);
      }
    }
  }

  Node call_;
  const Observed& observed_;
  const Schema* schema_;
  Basis basis_;
};

void add_declared(CallEffects& effects, Node call, const Schema& schema) {
  for (std::size_t position = 0; position < schema.arguments.size(); ++position) {
    const SchemaArgument& parameter = schema.arguments[position];
    if (parameter.is_written)
      add_nodes(effects.writes, call, find_argument(schema, call, position), Basis::schema);
    for (std::size_t result = 0; result < schema.returns.size(); ++result) {
      const auto& sets = schema.returns[result].alias_sets;
      if (std::ranges::find_first_of(sets, parameter.alias_sets) == sets.end()) continue;
      add_nodes(effects.aliases, call, find_argument(schema, call, position), Basis::schema,
                schema.returns.size() > 1 ? std::optional(result) : std::nullopt);
    }
  }
  if (schema.is_random) effects.side_effects.push_back(Ordering::Kind::random);
}

/// Whether the call passes each parameter that the overload needs, and no other.
bool fits_overload(Node call, const Schema& schema) {
  for (std::size_t position = 0; position < schema.arguments.size(); ++position) {
    const bool is_misplaced = schema.arguments[position].keyword_only && position < call.args().size();
    if (is_misplaced || find_argument(schema, call, position) == nullptr) return false;
  }
  return call.args().size() <= schema.arguments.size() &&
         std::ranges::all_of(call.kwargs(), [&](const auto& keyword) {
           return std::ranges::count(schema.arguments, keyword.first, &SchemaArgument::name) > 0;
         });
}

bool is_collective(std::string_view name) {
  return name.starts_with("c10d") || name.starts_with("_c10d") ||
         text::is_one_of(text::qualifier(name), {"torch.distributed", "torch.distributed.distributed_c10d"});
}

/// A collective's schema declares no write. One that runs in the background goes on writing until it is
/// waited for, so the wait counts as a write too.
void add_collective(CallEffects& effects, Node call, const Operator& op) {
  effects.side_effects.push_back(Ordering::Kind::collective);
  if (op.name.starts_with("torch.") || op.base == "batch_p2p_ops") {
    for (const Node input : call.inputs()) effects.writes.push_back({input, Basis::implicit});
  } else if (is_in_place_name(op.base) || text::is_one_of(op.base, {"wait_tensor", "irecv"})) {
    add_in_place(effects, call, Basis::implicit);
  }
}

bool is_named_in_place(const Operator& op) {
  // Python's `and_` and `or_` do not work in place. Their underscore only avoids a keyword.
  const bool is_python_operator = op.name.starts_with("operator.");
  const std::string name = is_python_operator ? "__" + op.base + "__" : op.base;
  if (text::is_one_of(name, {"__setitem__", "__delitem__", "__setattr__", "setattr"})) return true;
  // The target of a user's function can look like an operator's, with the function in the overload's place.
  return is_in_place_name(name) || (!is_python_operator && is_in_place_name(text::last_part(op.name)));
}

void add_named(CallEffects& effects, Node call, const Operator& op) {
  const Argument* inplace = op.argument(call, "inplace");
  const bool is_told = inplace != nullptr && (*inplace == Argument(true) || call.resolve(*inplace));
  if (is_told || (call.op() != Op::call_module && is_named_in_place(op)))
    add_in_place(effects, call, Basis::name);
  add_nodes(effects.writes, call, op.argument(call, "out"), Basis::name);
  add_nodes(effects.aliases, call, op.argument(call, "out"), Basis::name);
}

/// The autograd engine reads and writes tensors that are no arguments, so nothing may cross it.
bool runs_autograd(const Operator& op) {
  return text::is_one_of(op.name, {"backward", "torch.autograd.backward", "torch.autograd.grad",
                                   "torch._functorch.eager_transforms._autograd_grad"});
}

bool only_checks_or_counts(const Operator& op) {
  if (op.is_assertion_or_size()) return true;
  if (op.name.starts_with("torch._check") || op.name.starts_with("torch._constrain")) return true;
  return op.name.starts_with("builtins.") &&
         text::is_one_of(op.base, {"len", "int", "float", "bool", "complex", "str", "isinstance", "print"});
}

/// Whether a higher-order operator returns only the results of its nested graphs, stacked or as they are.
bool returns_only_graph_results(const Operator& op) {
  return text::is_one_of(
      op.base, {"cond", "wrap", "wrap_with_set_grad_enabled", "wrap_with_autocast", "invoke_subgraph",
                "hints_wrapper", "tag_activation_checkpoint", "map_impl", "flex_attention"});
}

bool is_functional_wrapper(const Operator& op) {
  return text::is_one_of(op.base, {"auto_functionalized", "auto_functionalized_v2", "with_effects",
                                   "out_dtype", "triton_kernel_wrapper_functional"});
}

/// A call whose result nothing reads is there for some other effect.
bool is_called_for_effect(Node call) {
  return call.users().empty() && call.value().kind == ValueKind::unknown && call.subgraph().output;
}

}  // namespace

CallJudge::CallJudge(const Graph& graph, const Context& context)
    : context_(context), operators_(graph, context, Wrappers::keep), is_mode_switch_(graph.size()) {}

CallJudge::Callee& CallJudge::callee_of(Node call) {
  const auto [entry, is_new] = callees_.try_emplace({operators_.index(call), call.op()});
  Callee& callee = entry->second;
  if (!is_new) return callee;
  const Operator& op = operators_[call];
  if (op.schemas != nullptr) callee.schemas = context_.schemas.overloads(op.name);
  if (!callee.schemas.empty()) {
    callee.observed = observed_operator(op.packet);
  } else {
    callee.observed = call.op() == Op::call_module ? observed_layer(op.name) : observed_function(op.name);
  }
  return callee;
}

bool CallJudge::may_hold_tensor(Node node) const {
  return !is_size_or_scalar(node.value()) && node.nested() == nullptr && !is_mode_switch_[node.index()];
}

bool CallJudge::may_be_list(const Argument& operand, Node call) {
  if (operand.get_if<Argument::List>() != nullptr) return true;
  Node node = call.resolve(operand);
  // A slice of a list is a list.
  while (node && node.target() == "operator.getitem" && !node.is_getitem()) node = first_operand(node);
  if (!node || !is_operation(node) || node.value().kind != ValueKind::unknown) return false;
  const std::optional<Observed>& observed = callee_of(node).observed;
  return observed && observed->returns_tuple;
}

void CallJudge::add_every_input(Accesses& accesses, Node call, Basis basis) const {
  for (const Node input : call.inputs()) {
    if (may_hold_tensor(input)) accesses.push_back({input, basis});
  }
}

void CallJudge::judge_operator(Node call, const Callee& callee, CallEffects& effects) const {
  effects.trusts_examples = false;
  const auto fits = [&](const Schema& schema) { return fits_overload(call, schema); };
  const bool takes_all = callee.schemas.size() == 1 || std::ranges::none_of(callee.schemas, fits);
  for (const Schema& schema : callee.schemas) {
    if (!takes_all && !fits(schema)) continue;
    add_declared(effects, call, schema);
    if (callee.observed) ObservedCall(call, *callee.observed, &schema).add_to(effects);
  }
  // A schema cannot declare that a custom object changes. Packed weights are objects that never do.
  if (operators_[call].name.find("quantized.") != text::npos) return;
  for (const Node input : call.inputs()) {
    if (input.value().kind == ValueKind::object) effects.writes.push_back({input, Basis::assumed});
  }
}

void CallJudge::judge_higher_order(Node call, Callee& callee, CallEffects& effects) {
  const Operator& op = operators_[call];
  if (runs_nested_graph(call)) {
    if (returns_only_graph_results(op)) return;
    add_every_input(effects.aliases, call, Basis::assumed);
    effects.results_alias = true;
  } else if (op.base == "triton_kernel_wrapper_mutation") {
    add_every_input(effects.writes, call, Basis::implicit);
  } else if (!is_functional_wrapper(op)) {
    judge_unknown(call, callee, effects);
  }
  for (const Argument& argument : call.args()) {
    const auto* literal = argument.get_if<Literal>();
    std::string_view wrapped = literal != nullptr ? std::string_view(literal->text) : "";
    if (!text::consume(wrapped, "torch.ops.")) continue;
    const std::optional<Schema> schema = context_.schemas.find(wrapped);
    const std::optional<Observed> observed = observed_operator(text::qualifier(wrapped));
    if ((schema && schema->is_random) || (observed && observed->draws))
      effects.side_effects.push_back(Ordering::Kind::random);
    if (is_collective(wrapped)) effects.side_effects.push_back(Ordering::Kind::collective);
  }
}

void CallJudge::judge_python(Node call, Callee& callee, CallEffects& effects) {
  const Operator& op = operators_[call];
  add_named(effects, call, op);
  if (callee.observed) {
    ObservedCall(call, *callee.observed, nullptr).add_to(effects);
    // `+` and `*` also join and repeat lists, which keeps their items.
    const auto is_list = [&](const Argument& operand) { return may_be_list(operand, call); };
    if (text::is_one_of(op.name, {"operator.add", "operator.iadd", "operator.mul"}) &&
        std::ranges::any_of(call.args(), is_list))
      add_every_input(effects.aliases, call, Basis::assumed);
  } else if (op.name == "builtins.getattr") {
    const auto* name = call.args().size() == 2 ? call.args().back().get_if<std::string>() : nullptr;
    const std::optional<Observed> attribute = name != nullptr ? observed_attribute(*name) : std::nullopt;
    if (!attribute || attribute->aliases != Observed::Aliases::none)
      add_every_input(effects.aliases, call, attribute ? Basis::observed : Basis::assumed);
  } else if (runs_autograd(op)) {
    effects.side_effects.push_back(Ordering::Kind::mode);
    add_every_input(effects.aliases, call, Basis::assumed);
  } else if (op.name.starts_with("operator.") || op.name.starts_with("builtins.") ||
             op.packet == "export.access_subclass_inner_tensor") {
    add_every_input(effects.aliases, call, Basis::assumed);
  } else {
    judge_unknown(call, callee, effects);
  }
}

void CallJudge::judge_unknown(Node call, Callee& callee, CallEffects& effects) {
  const std::string& name = operators_[call].name;
  const bool is_pytorchs = call.op() == Op::call_function && name.starts_with("torch.");
  const bool takes_tensors =
      std::ranges::any_of(call.inputs(), [&](Node input) { return may_hold_tensor(input); });
  // PyTorch enters and leaves autocast, grad, vmap and their like by functions that neither take nor make a
  // tensor. Only a batch size may come from another node, whose value need not be recorded.
  const bool is_bare = !takes_tensors && call.value().kind != ValueKind::tensor;
  if ((is_bare && (is_pytorchs || is_called_for_effect(call))) ||
      (is_pytorchs && name.ends_with("_nesting"))) {
    is_mode_switch_[call.index()] = true;
    effects.side_effects.push_back(Ordering::Kind::mode);
    callee.is_unknown |= !is_pytorchs;
    return;
  }
  // These wrap a tensor for a transform or unwrap it, and `.data` is a view.
  const bool is_known_view = name.starts_with("torch._functorch.") ||
                             name.starts_with("torch._C._functorch.") ||
                             name == "torch._C._autograd._get_data_attr";
  callee.is_unknown |= !is_known_view && !is_collective(name);
  // A trace keeps the user's Python as one call, such as torchvision's stochastic_depth, and that may draw.
  const bool is_operator = name.ends_with(".default") || name.starts_with("higher_order.");
  if (callee.is_unknown && !is_pytorchs && !is_operator)
    effects.side_effects.push_back(Ordering::Kind::random);
  add_every_input(effects.aliases, call, Basis::assumed);
  effects.results_alias = true;
  const bool may_write_any = effects.writes.empty() && is_called_for_effect(call) && !is_known_view;
  for (const Node input : call.inputs()) {
    if (may_hold_tensor(input) && (may_write_any || input.value().kind == ValueKind::object))
      effects.writes.push_back({input, Basis::assumed});
  }
}

CallEffects CallJudge::judge(Node call) {
  const Operator& op = operators_[call];
  Callee& callee = callee_of(call);
  CallEffects effects;
  if (is_collective(op.name)) add_collective(effects, call, op);
  if (!callee.schemas.empty()) {
    judge_operator(call, callee, effects);
  } else if (op.name.starts_with("higher_order.")) {
    judge_higher_order(call, callee, effects);
  } else if (!only_checks_or_counts(op)) {
    judge_python(call, callee, effects);
  }
  const auto is_number = [&](const CallEffects::Access& access) { return !may_hold_tensor(access.input); };
  std::erase_if(effects.writes, is_number);
  std::erase_if(effects.aliases, is_number);
  if (!may_hold_tensor(call)) effects.aliases.clear();
  return effects;
}

std::vector<std::string> CallJudge::unknown_operators() const {
  std::vector<std::string> names;
  for (const auto& [key, callee] : callees_) {
    const std::string& name = operators_.all()[key.first].name;
    if (callee.is_unknown && (names.empty() || names.back() != name)) names.push_back(name);
  }
  return names;
}

}  // namespace fxpart

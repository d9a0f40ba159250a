#include "ops/operators.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <utility>

#include "graph/storage.hpp"
#include "graph/values.hpp"
#include "ops/names.hpp"
#include "ops/shared_analyses.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

bool is_view_family(std::string_view family) {
  return text::is_one_of(
      family, {"view",      "_unsafe_view", "view_as",   "reshape",  "reshape_as",      "flatten",
               "unflatten", "squeeze",      "unsqueeze", "permute",  "transpose",       "t",
               "numpy_T",   "mT",           "movedim",   "swapaxes", "expand",          "expand_as",
               "slice",     "select",       "narrow",    "alias",    "detach",          "as_strided",
               "split",     "chunk",        "unbind",    "diagonal", "split_with_sizes"});
}

Role role_of_family(std::string_view space, std::string_view family) {
  if (family.starts_with("_assert") || family.starts_with("_functional_assert") ||
      family.find("sym_constrain_range") != text::npos || family == "_guards_fn") {
    return Role::assertion;
  }
  if (family.starts_with("sym_") || space == "math") return Role::size;
  if (family.starts_with("quantize_") || family.starts_with("fake_quant")) return Role::quantize;
  if (family.starts_with("dequantize")) return Role::dequantize;
  if (family.starts_with("choose_qparams")) return Role::choose_qparams;
  if (is_view_family(family)) return Role::view;
  return is_cast_family(family) ? Role::cast : Role::compute;
}

Operator describe(std::string name, const Schemas* schemas) {
  Operator op;
  op.name =
      name.starts_with("torch.ops.") ? name.substr(std::string_view("torch.ops.").size()) : std::move(name);
  const OperatorName parts = parse_operator_name(op.name);
  const bool is_python = is_python_callable(parts);
  op.base = is_python ? text::last_part(op.name) : parts.base;
  op.packet = is_python || parts.overload.empty() ? op.name : text::qualifier(op.name);
  op.family = family_of_name(op.base);
  // Backends that cannot alias use `view_copy` and its like in place of views.
  if (const std::string_view family = op.family; family.ends_with("_copy")) {
    if (const std::size_t length = family.rfind('_'); is_view_family(family.substr(0, length)))
      op.family.resize(length);
  }
  op.role = role_of_family(parts.space, op.family);
  op.is_commutative = is_commutative_family(op.family);
  if (!is_python) op.schemas = schemas;
  return op;
}

/// The name of what a node calls. For a layer this is its class, since the target is only an attribute's
/// name: a model may store a Tanh as `self.relu`.
std::string_view callee_of(Node call) {
  const std::span<const ModuleFrame> stack = call.meta_view().nn_module_stack;
  const bool calls_known_layer =
      call.op() == Op::call_module && !stack.empty() && stack.back().path == call.target();
  return calls_known_layer ? stack.back().class_name : call.target();
}

/// `name` is that of the operator inside, and `call` is the wrapper's.
Operator describe_wrapped(std::string name, Node call, const Schemas* schemas) {
  Operator op = describe(std::move(name), schemas);
  op.wrapper = std::make_shared<Operator>(describe(std::string(call.target()), schemas));
  op.first_wrapped_call = call;
  op.role = Role::compute;
  return op;
}

/// Does not use the graph's table, which a loop that alternates between contexts would rebuild for each node.
Operator describe_call(Node call, const Context& context) {
  const Renamer renamer(context.rules);
  const std::string_view wrapped = wrapped_target(call);
  return wrapped.empty() ? describe(renamer.rename(callee_of(call), call), &context.schemas)
                         : describe_wrapped(renamer.rename(wrapped, call), call, &context.schemas);
}

OperatorTable make_operator_table(const Graph& graph, const detail::SharedAnalyses& shared, bool unwraps) {
  OperatorTable table{Renamer(shared.rules)};
  const Schemas* schemas = &shared.schemas;
  if (!table.renamer.has_rules() && !unwraps && !detail::GraphStorage::of(graph).index.has_module_calls) {
    table.all.reserve(graph.targets().size());
    for (const std::string_view target : graph.targets())
      table.all.push_back(describe(table.renamer.rename(target, {}), schemas));
    return table;
  }
  // By name and wrapper.
  std::map<std::pair<std::string, std::string_view>, std::uint32_t> known;
  table.index_by_node.reserve(graph.size());
  for (const Node node : graph.nodes()) {
    const std::string_view wrapped = unwraps ? wrapped_target(node) : "";
    const std::string_view callee = wrapped.empty() ? callee_of(node) : wrapped;
    const std::string_view wrapper = wrapped.empty() ? "" : node.target();
    const auto [entry, is_new] =
        known.try_emplace({node.is_call() ? table.renamer.rename(callee, node) : "", wrapper},
                          static_cast<std::uint32_t>(table.all.size()));
    table.index_by_node.push_back(entry->second);
    if (!is_new) continue;
    const std::string& name = entry->first.first;
    table.all.push_back(wrapper.empty() ? describe(name, schemas) : describe_wrapped(name, node, schemas));
  }
  return table;
}

const Argument* wrapped_argument(const WrappedArguments& passed, const Schema* schema, std::size_t position) {
  if (position < passed.args.size()) return &passed.args[position];
  if (schema == nullptr)
    return passed.are_all_named && position < passed.kwargs.size() ? &passed.kwargs[position].second
                                                                   : nullptr;
  if (position >= schema->arguments.size()) return nullptr;
  const SchemaArgument& parameter = schema->arguments[position];
  if (const Argument* given = find_keyword(passed.kwargs, parameter.name)) return given;
  return parameter.default_value ? &*parameter.default_value : nullptr;
}

}  // namespace

std::string_view to_string(Role role) {
  constexpr std::array names{"compute", "assertion", "size",       "view",
                             "cast",    "quantize",  "dequantize", "choose_qparams"};
  return names.at(static_cast<std::size_t>(role));
}

std::optional<Role> role_of(Node node, const Context& context) {
  if (!node || !node.is_call()) return std::nullopt;
  return describe_call(node.producer(), context).role;
}

std::optional<Argument> argument_of(Node call, std::string_view parameter, const Context& context) {
  if (!call || !call.is_call()) return std::nullopt;
  const Operator op = describe_call(call, context);
  const Argument* found = op.argument(call, parameter);
  if (found == nullptr) return std::nullopt;
  return *found;
}

bool is_commutative_family(std::string_view family) {
  return text::is_one_of(family, {"add", "mul", "maximum", "minimum", "eq", "ne", "logical_and", "logical_or",
                                  "logical_xor", "bitwise_and", "bitwise_or", "bitwise_xor"});
}

const Schema* Operator::schema() const {
  if (schemas == nullptr) return nullptr;
  const std::optional<Schema>& found = memo->schema.get([&] { return schemas->find(name); });
  return found ? &*found : nullptr;
}

bool Operator::answers_to(std::string_view wanted) const {
  if (name.empty()) return false;
  if (wrapper && wrapper->answers_to(wanted)) return true;
  text::consume(wanted, "torch.ops.");
  return wanted.find('.') == text::npos ? family == family_of_name(wanted) : is_operator(name, wanted);
}

const Argument* Operator::argument(Node call, std::size_t position) const {
  if (wrapper) return wrapped_argument(wrapped_arguments(call), schema(), position);
  if (const Schema* known = schema()) return find_argument(*known, call, position);
  return position < call.args().size() ? &call.args()[position] : nullptr;
}

const Argument* Operator::argument(Node call, std::string_view parameter) const {
  if (const Schema* known = schema()) {
    const auto found = std::ranges::find(known->arguments, parameter, &SchemaArgument::name);
    if (found == known->arguments.end()) return nullptr;
    return argument(call, static_cast<std::size_t>(found - known->arguments.begin()));
  }
  if (const Argument* given =
          find_keyword(wrapper ? wrapped_arguments(call).kwargs : call.kwargs(), parameter))
    return given;
  const std::span<const std::string_view> names = call.arg_names();
  const auto found = std::ranges::find(names, parameter);
  return found == names.end() ? nullptr : &call.args()[static_cast<std::size_t>(found - names.begin())];
}

const WrappedArguments& Operator::wrapped_arguments(Node call) const {
  const std::scoped_lock lock(memo->arguments_mutex);
  return memo->arguments.try_emplace(call, call).first->second;
}

Operators::Operators(const Graph& graph, const Context& context, Wrappers wrappers) {
  const bool unwraps =
      wrappers == Wrappers::look_inside && std::ranges::any_of(graph.targets(), is_wrapper_target);
  const auto shared = detail::SharedAnalyses::of(graph, context);
  const Once<OperatorTable>& table = unwraps ? shared->unwrapped_operators : shared->operators;
  table_ = {shared, &table.get([&] { return make_operator_table(graph, *shared, unwraps); })};
}

const OperatorTable::Lookup& Operators::lookup() const {
  return table_->lookup->get([&] {
    OperatorTable::Lookup tables;
    for (std::size_t i = 0; i < all().size(); ++i) {
      for (const Operator* op = &all()[i]; op != nullptr && !op->name.empty(); op = op->wrapper.get()) {
        tables.by_name[op->name].push_back(i);
        tables.by_family[op->family].push_back(i);
        tables.by_namespace[parse_operator_name(op->name).space].push_back(i);
      }
    }
    return tables;
  });
}

std::vector<std::size_t> Operators::named(std::string_view wanted) const {
  return find_operator_name(lookup().by_name, wanted);
}

std::vector<std::size_t> Operators::in_family(std::string_view family) const {
  std::vector<std::size_t> found = lookup().by_family.at(family);
  sort_unique(found);
  return found;
}

std::vector<std::size_t> Operators::answering_to(std::string_view wanted) const {
  text::consume(wanted, "torch.ops.");
  return wanted.find('.') == text::npos ? in_family(family_of_name(wanted)) : named(wanted);
}

bool Operators::has_namespace(std::string_view space) const { return lookup().by_namespace.has(space); }

}  // namespace fxpart

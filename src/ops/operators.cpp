#include "ops/operators.hpp"

#include <algorithm>
#include <map>

#include "graph/storage.hpp"
#include "graph/text.hpp"
#include "ops/names.hpp"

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

Role role_of(std::string_view space, std::string_view family) {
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
  // Python callables, unlike operators, have packages in front and no overload behind.
  const bool is_python =
      parts.space.empty() || parts.space == "torch" || parts.overload.find('.') != text::npos;
  op.base = is_python ? text::last_part(op.name) : parts.base;
  op.packet = is_python || parts.overload.empty() ? op.name : text::qualifier(op.name);
  op.family = family_of_name(op.base);
  // Backends that cannot alias use `view_copy` and its like in place of views.
  if (const std::string_view family = op.family; family.ends_with("_copy")) {
    if (const std::size_t length = family.rfind('_'); is_view_family(family.substr(0, length)))
      op.family.resize(length);
  }
  op.role = role_of(parts.space, op.family);
  if (!is_python) op.schemas = schemas;
  return op;
}

/// A layer's target is whatever the model calls it, such as `relu` for a Tanh, so its class stands in.
std::string_view callee_of(Node call) {
  const std::vector<ModuleFrame>& stack = call.meta().nn_module_stack;
  const bool calls_known_layer =
      call.op() == Op::call_module && !stack.empty() && stack.back().path == call.target();
  return calls_known_layer ? stack.back().class_name : call.target();
}

}  // namespace

const Schema* Operator::schema() const {
  if (schemas == nullptr) return nullptr;
  const std::optional<Schema>& found =
      found_schema ? *found_schema : found_schema.emplace(schemas->find(name));
  return found ? &*found : nullptr;
}

bool Operator::answers_to(std::string_view wanted) const {
  if (name.empty()) return false;
  text::consume(wanted, "torch.ops.");
  return wanted.find('.') == text::npos ? family == family_of_name(wanted) : is_operator(name, wanted);
}

const Argument* Operator::argument(Node call, std::size_t position) const {
  if (const Schema* known = schema()) return known->argument(call, position);
  return position < call.args().size() ? &call.args()[position] : nullptr;
}

const Argument* Operator::argument(Node call, std::string_view parameter) const {
  if (const Schema* known = schema()) return known->argument(call, parameter);
  for (const auto& [keyword, value] : call.kwargs()) {
    if (keyword == parameter) return &value;
  }
  const auto& names = call.spec().arg_names;
  const auto found = std::ranges::find(names, parameter);
  return found == names.end() ? nullptr : &call.args()[static_cast<std::size_t>(found - names.begin())];
}

Operators::Operators(const Graph& graph, const Context& context) {
  const Schemas* schemas = &context.schemas;
  const SourceRules& rules = context.rules;
  if (rules.names.empty() && rules.prefixes.empty() &&
      !detail::GraphStorage::of(graph).index.has_module_calls) {
    all_.reserve(graph.targets().size());
    for (const std::string_view target : graph.targets())
      all_.push_back(describe(rules.rename(target), schemas));
    return;
  }
  std::map<std::string, std::uint32_t> known;
  for (const Node node : graph.nodes()) {
    const auto [entry, is_new] =
        known.emplace(node.is_call() ? rules.rename(callee_of(node), node) : "", all_.size());
    if (is_new) all_.push_back(describe(entry->first, schemas));
    index_by_node_.push_back(entry->second);
  }
}

}  // namespace fxpart

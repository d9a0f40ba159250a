#include "edit/sweeps.hpp"

#include <algorithm>
#include <ranges>

#include "analysis/effect_tables.hpp"
#include "ops/observed.hpp"
#include "ops/operators.hpp"

namespace fxpart {
namespace {

/// Whether all that a call of the operator can do is known to `Effects`, or else shows in its result.
bool is_only_for_its_result(const Operator& op) {
  if (op.role == Role::assertion) return false;
  if (const Schema* schema = op.schema()) return !schema->returns.empty();
  return op.role == Role::size || op.name.starts_with("operator.") || observed_function(op.name).has_value();
}

std::vector<Node> dead_calls_of(const Graph& graph, const Context& context) {
  const Operators operators(graph, context, Wrappers::keep);
  std::vector<bool> is_needed(graph.size());
  const auto effects = effect_tables_of(graph, context);
  for (const Effect& write : effects->facts.writes) is_needed[write.node.index()] = true;
  for (const SideEffect& effect : effects->facts.side_effects) is_needed[effect.node.index()] = true;
  // A check of a tensor's dtype, and a getitem, stay exactly as long as the node that they read.
  const auto is_attached = [&](Node node) {
    return node.is_getitem() ||
           (operators[node].base == "_assert_tensor_metadata" && node.inputs().size() == 1);
  };
  for (const Node node : std::views::reverse(graph.nodes())) {
    context.cancellation.poll();
    // Without an output node, nothing tells which results are wanted.
    const bool may_go = node.subgraph().output && node.is_call() && node.op() != Op::call_module &&
                        (node.is_state() || is_attached(node) || is_only_for_its_result(operators[node]));
    if (!may_go) is_needed[node.index()] = true;
    if (!is_needed[node.index()]) continue;
    for (const Node input : node.inputs()) is_needed[input.index()] = true;
  }
  std::vector<Node> dead;
  for (const Node node : graph.nodes()) {
    if (is_attached(node) && is_needed[node.inputs().front().index()]) is_needed[node.index()] = true;
    if (!is_needed[node.index()]) dead.push_back(node);
  }
  return dead;
}

std::vector<Node> unused_state_of(const Graph& graph) {
  const std::unordered_set<std::string_view> named = state_named_by_signature(graph);
  std::vector<Node> unused;
  for (const Node node : graph.nodes()) {
    const bool may_go =
        node.op() == Op::get_attr || (node.op() == Op::placeholder && node.subgraph().parent == nullptr);
    if (may_go && node.is_state() && node.users().empty() && !named.contains(node.state().name))
      unused.push_back(node);
  }
  return unused;
}

}  // namespace

std::unordered_set<std::string_view> state_named_by_signature(const Graph& graph) {
  const Provenance& provenance = graph.provenance();
  std::unordered_set<std::string_view> names;
  if (provenance.mutations) {
    for (const DeclaredMutation& mutation : *provenance.mutations) names.insert(mutation.target);
  }
  for (const TrainingOutput& output : provenance.training_outputs) names.insert(output.gradient_of);
  return names;
}

std::vector<Node> swept_nodes(const Graph& graph, Sweep sweep, const Context& context) {
  return sweep == Sweep::dead_calls ? dead_calls_of(graph, context) : unused_state_of(graph);
}

}  // namespace fxpart

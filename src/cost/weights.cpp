#include "cost/weights.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "graph/calls.hpp"
#include "graph/state.hpp"
#include "graph/subgraphs.hpp"
#include "ops/operators.hpp"
#include "ops/shared_analyses.hpp"
#include "support/saturating.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {
namespace {

/// Whether a graph that `call` runs takes `state` as state, so that its own calls are the readers.
bool is_handed_on(Node call, Node state) {
  for (const Node input : call.inputs()) {
    if (input.nested() == nullptr) continue;
    const Subgraph& nested = *input.nested();
    const std::span<const Node> operands = operands_passed(call, nested);
    const auto operand = std::ranges::find(operands, state);
    if (operand != operands.end() &&
        nested.placeholders[static_cast<std::size_t>(operand - operands.begin())].is_state())
      return nested.calls.size() == 1;
  }
  return false;
}

/// The calls that read `state`, or the same numbers in another form.
std::vector<Node> readers_of(Node state, const Operators& operators) {
  std::vector<Node> readers;
  for (std::vector<Node> forms{state}; !forms.empty();) {
    const Node form = forms.back();
    forms.pop_back();
    for (const Node user : form.users()) {
      if (!user.is_call() || is_handed_on(user, form)) continue;
      readers.push_back(user.producer());
      if (operators[user.producer()].only_changes_form() && !user.is_state() && first_operand(user) == form)
        forms.push_back(user);
    }
  }
  return readers;
}

detail::WeightTables make_weight_tables(const Graph& graph, const Context& context) {
  const Operators operators(graph, context);
  std::vector<Node> tensors;
  std::unordered_map<std::string_view, Vertex> numbers;
  std::vector<Arc> arcs;
  for (const Node state : graph.nodes()) {
    // Each caller of a shared graph brings other weights, so there they count at the callers.
    if (!state.is_state() || state.users().empty() || state.subgraph().calls.size() > 1) continue;
    const std::vector<Node> readers = readers_of(state, operators);
    for (const Node origin : state_origins(state)) {
      const auto [entry, is_new] =
          numbers.try_emplace(stored_name(origin.state()), static_cast<Vertex>(tensors.size()));
      if (is_new) tensors.push_back(origin);
      for (const Node reader : readers) arcs.emplace_back(reader.index(), entry->second);
    }
  }
  sort_unique(arcs);
  return {std::move(tensors), Digraph(graph.size(), arcs)};
}

}  // namespace

WeightIndex::WeightIndex(const Graph& graph, const Context& context) {
  const auto shared = detail::SharedAnalyses::of(graph, context);
  tables_ = {shared, &shared->weights.get([&] { return make_weight_tables(graph, context); })};
}

std::int64_t WeightIndex::total(std::span<const Vertex> weights) const {
  std::int64_t sum = 0;
  for (const Vertex weight : weights) sum = saturating_add(sum, bytes(weight));
  return sum;
}

std::vector<Node> with_nested_calls(std::span<const Node> nodes) {
  std::vector<Node> calls;
  for (const Node node : nodes) {
    if (node.is_call()) calls.push_back(node.producer());
  }
  std::unordered_set<const Subgraph*> entered;
  for (std::size_t next = 0; next < calls.size(); ++next) {
    for (const Node input : calls[next].inputs()) {
      if (input.nested() != nullptr && entered.insert(input.nested()).second)
        std::ranges::copy_if(input.nested()->nodes, std::back_inserter(calls), is_operation);
    }
  }
  sort_unique(calls);
  return calls;
}

}  // namespace fxpart

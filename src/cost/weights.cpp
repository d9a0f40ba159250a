#include "cost/weights.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph/calls.hpp"
#include "graph/state.hpp"
#include "ops/operators.hpp"
#include "support/saturating.hpp"

namespace fxpart {
namespace {

/// Whether a graph that `call` runs takes `state` as state, so that its own calls are the readers.
bool is_handed_on(Node call, Node state) {
  for (const Node input : call.inputs()) {
    if (input.nested() == nullptr) continue;
    const Subgraph& nested = *input.nested();
    const auto use = std::ranges::lower_bound(nested.calls, call, {}, &Subgraph::Call::node);
    const auto operand = std::ranges::find(use->operands, state);
    if (operand != use->operands.end() &&
        nested.placeholders[static_cast<std::size_t>(operand - use->operands.begin())].is_state())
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
      const Role role = operators[user.producer()].role;
      const bool reforms =
          role == Role::view || role == Role::cast || role == Role::quantize || role == Role::dequantize;
      if (reforms && !user.is_state() && first_operand(user) == form) forms.push_back(user);
    }
  }
  return readers;
}

}  // namespace

WeightIndex::WeightIndex(const Graph& graph, const Context& context) {
  const Operators operators(graph, context);
  std::unordered_map<std::string_view, Vertex> numbers;
  std::vector<Arc> arcs;
  for (const Node state : graph.nodes()) {
    // Each caller of a shared graph brings other weights, so there they count at the callers.
    if (!state.is_state() || state.users().empty() || state.subgraph().calls.size() > 1) continue;
    for (const Node origin : state_origins(state)) {
      const auto [entry, is_new] =
          numbers.try_emplace(stored_name(origin.state()), static_cast<Vertex>(tensors_.size()));
      if (is_new) tensors_.push_back(origin);
      for (const Node reader : readers_of(state, operators)) arcs.emplace_back(reader.index(), entry->second);
    }
  }
  sort_unique(arcs);
  reads_ = Digraph(graph.size(), arcs);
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

#include "plan/written_state.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>
#include <unordered_set>

#include "ops/operators.hpp"

namespace fxpart {
namespace {

/// The storages that a call of the top graph passes to an operator of which nothing is known.
std::unordered_set<Node> storages_given_to_unknown(const Graph& graph, const Effects& effects,
                                                   const SharedStorage& storage, const Context& context) {
  const std::unordered_set<std::string> unknown(effects.unknown_operators().begin(),
                                                effects.unknown_operators().end());
  std::unordered_set<Node> given;
  if (unknown.empty()) return given;
  const Operators operators(graph, context);
  std::unordered_set<const Subgraph*> with_unknown;
  const auto runs_unknown = [&](Node input) { return with_unknown.contains(input.nested()); };
  // Backwards, a nested graph comes before its callers.
  for (const Node node : std::views::reverse(graph.nodes())) {
    if (!node.is_call()) continue;
    if (!unknown.contains(operators.outer(node).name) && std::ranges::none_of(node.inputs(), runs_unknown))
      continue;
    with_unknown.insert(&node.subgraph());
    for (const Node input : node.inputs()) given.insert(storage.of(input));
  }
  return given;
}

}  // namespace

std::unordered_map<Node, Node> group_written_state(const Graph& graph, const ProgramRoles& roles,
                                                   const Effects& effects, const SharedStorage& storage,
                                                   const Context& context) {
  // Where the file does not say which names share their bytes, any two of one kind and dtype may.
  const auto bytes_of = [](Node state) {
    return state.storage() != 0 ? std::tuple(state.storage(), StateKind::none, std::string_view())
                                : std::tuple(std::uint32_t{0}, state.state().kind, state.value().dtype);
  };
  std::map<decltype(bytes_of(Node())), Node> written_bytes;
  for (const Mutation& mutation : effects.mutations()) {
    if (mutation.input.is_state()) written_bytes.emplace(bytes_of(mutation.input), mutation.input);
  }
  const std::unordered_set<Node> given = storages_given_to_unknown(graph, effects, storage, context);
  for (const Node input : graph.top().placeholders) {
    if (input.is_state() && given.contains(storage.of(input))) written_bytes.emplace(bytes_of(input), input);
  }

  std::unordered_map<Node, Node> groups;
  for (const Node input : graph.top().placeholders) {
    if (!roles.is_held(input)) continue;
    // An object's methods may change it.
    if (!input.is_state()) groups.emplace(input, input);
    if (const auto first = written_bytes.find(bytes_of(input)); first != written_bytes.end())
      groups.emplace(input, first->second);
  }
  return groups;
}

}  // namespace fxpart

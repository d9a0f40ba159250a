// What a graph changes of its inputs and its state, and how that compares with its signature.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "analysis/effect_tables.hpp"
#include "graph/state.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {
namespace {

using Writers = std::map<Node, std::vector<Node>>;

/// The calls that may write each input. A write that is merely assumed counts only if `with_assumed` is set.
Writers find_writers(const Graph& graph, const StorageFacts& facts, bool with_assumed) {
  std::unordered_map<Node, std::vector<Node>> by_storage;
  for (const Effect& write : facts.writes) {
    if (with_assumed || write.basis != Basis::assumed)
      by_storage[facts.storage[write.input.index()]].push_back(write.node);
  }
  Writers writers;
  for (const Node node : graph.nodes()) {
    const bool is_input =
        node.op() == Op::get_attr || (node.op() == Op::placeholder && node.subgraph().parent == nullptr);
    const auto found = is_input ? by_storage.find(facts.storage[node.index()]) : by_storage.end();
    if (found != by_storage.end()) writers.emplace(node, found->second);
  }
  return writers;
}

/// The top graph's inputs, by the names that a signature gives them.
std::unordered_map<std::string_view, Node> inputs_by_name(const Graph& graph) {
  std::unordered_map<std::string_view, Node> inputs;
  for (const Node node : graph.top().nodes) {
    if (!node.is_call()) inputs.emplace(outer_name(node), node);
  }
  return inputs;
}

}  // namespace

std::vector<Mutation> Effects::mutations() const {
  Writers writers = find_writers(graph_, tables_->facts, /*with_assumed=*/true);
  if (const auto& declared = graph_.provenance().mutations) {
    const auto inputs = inputs_by_name(graph_);
    for (const auto& [new_value, target] : *declared) {
      const auto input = inputs.find(target);
      if (input != inputs.end() && input->second.name() != new_value)
        writers[input->second].push_back(graph_.at(new_value));
    }
  }
  std::vector<Mutation> mutations;
  for (auto& [input, calls] : writers) {
    sort_unique(calls);
    mutations.push_back({input, std::move(calls), graph_.keep_alive()});
  }
  return mutations;
}

std::vector<std::string> Effects::contradictions() const {
  const Provenance& provenance = graph_.provenance();
  std::vector<std::string> found;
  if (!provenance.mutations) return found;
  const Writers actual = find_writers(graph_, tables_->facts, /*with_assumed=*/false);
  std::unordered_set<std::string_view> targets;
  for (const DeclaredMutation& declared : *provenance.mutations) targets.insert(declared.target);
  for (const auto& [input, writers] : actual) {
    if (targets.contains(outer_name(input))) continue;
    const std::string_view kind = input.is_state() ? to_string(input.state().kind) : "input";
    const std::string_view excuse =
        provenance.dialect == "TRAINING" ? " (PyTorch declares it only after run_decompositions)" : "";
    found.push_back(fmt::format("{} writes the {} {}, and the signature does not say so{}",
                                writers.front().qualified_name(), kind, outer_name(input), excuse));
  }
  const auto inputs = inputs_by_name(graph_);
  for (const auto& [new_value, target] : *provenance.mutations) {
    const auto input = inputs.find(target);
    if (input == inputs.end()) {
      found.push_back(
          fmt::format("the signature says that {} is mutated, and the graph has no such input", target));
    } else if (input->second.name() == new_value && !actual.contains(input->second)) {
      found.push_back(
          fmt::format("the signature says that {} is mutated, and the graph returns it unchanged", target));
    }
  }
  return found;
}

}  // namespace fxpart

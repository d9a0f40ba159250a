// Unites values that may alias. Inner graphs go first, so that each call of one can take over what it writes
// and returns; then outer graphs tell inner ones which of their placeholders alias each other.

#include "analysis/storage_analysis.hpp"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "analysis/operator_effects.hpp"
#include "graph/calls.hpp"
#include "graph/node_sets.hpp"

namespace fxpart {
namespace {

/// The nodes that hold one result of a call, or all its results.
std::vector<Node> holders_of(Node call, std::optional<std::size_t> result) {
  std::vector<Node> holders;
  if (!result) {
    append_with_getitems(call, holders);
    return holders;
  }
  for (const Node user : call.users()) {
    if (user.is_getitem() && user.args().back() == Argument(*result)) append_with_getitems(user, holders);
  }
  return holders;
}

void sort_effects(std::vector<Effect>& effects) {
  std::ranges::stable_sort(effects, {},
                           [](const Effect& effect) { return std::tie(effect.node, effect.input); });
  const auto same = [](const Effect& a, const Effect& b) { return a.node == b.node && a.input == b.input; };
  effects.erase(std::unique(effects.begin(), effects.end(), same), effects.end());
}

class StorageAnalysis {
 public:
  StorageAnalysis(const Graph& graph, const Operators& operators)
      : graph_(graph), operators_(operators), sets_(graph) {
    effects_.reserve(operators.all().size());
    for (const Operator& op : operators.all()) {
      if (effects_.emplace_back(op).is_unknown) facts_.unknown_operators.push_back(op.name);
    }
  }

  StorageFacts run() {
    for (const Subgraph& subgraph : std::views::reverse(graph_.subgraphs())) {
      join_tied_state(subgraph);
      for (const Node node : subgraph.nodes) {
        if (is_operation(node)) apply_rules(node);
      }
      if (!subgraph.calls.empty()) pass_outwards(subgraph);
    }
    for (const Subgraph& subgraph : graph_.subgraphs()) pass_inwards(subgraph);

    std::vector<Node> first_of_set(graph_.size());
    facts_.storage.reserve(graph_.size());
    for (const Node node : graph_.nodes()) {
      Node& first = first_of_set[sets_.find(node)];
      if (!first) first = node;
      facts_.storage.push_back(first);
    }
    sort_effects(facts_.writes);
    sort_effects(facts_.aliases);
    return std::move(facts_);
  }

 private:
  /// A live graph may fetch one attribute several times.
  void join_tied_state(const Subgraph& subgraph) {
    std::unordered_map<const char*, Node> first_fetch;
    for (const Node node : subgraph.nodes) {
      if (node.op() != Op::get_attr || !node.is_state()) continue;
      sets_.join(node, first_fetch.try_emplace(node.state().name.data(), node).first->second);
    }
  }

  void add_write(Node call, Node input, Basis basis) {
    if (input.value().kind == ValueKind::size || input.value().kind == ValueKind::scalar) return;
    facts_.writes.push_back({call, input, basis});
    written_[&call.subgraph()].push_back(input);
  }

  void add_alias(Node call, Node input, Basis basis, std::optional<std::size_t> result) {
    facts_.aliases.push_back({call, input, basis});
    if (!result && call.value().kind == ValueKind::tensor) return sets_.join(call, input);
    for (const Node holder : holders_of(call, result)) sets_.join(holder, input);
  }

  void apply_rules(Node call) {
    const Operator& op = operators_[call];
    const auto for_each_input = [&](const OperatorEffects::Rule& rule, const auto& visit) {
      const Argument* argument = op.argument(call, rule.argument);
      if (argument == nullptr && rule.argument == 0 && !call.kwargs().empty())
        argument = &call.kwargs().front().second;
      if (argument == nullptr || (rule.holds != nullptr && !rule.holds(op, call))) return;
      argument->for_each_node([&](NodeId id) { visit(graph_[id]); });
    };
    const OperatorEffects& effects = effects_[operators_.index(call)];
    for (const auto& rule : effects.writes)
      for_each_input(rule, [&](Node input) { add_write(call, input, rule.basis); });
    if (const Argument* out = effects.is_unknown ? op.argument(call, "out") : nullptr) {
      out->for_each_node([&](NodeId id) {
        add_write(call, graph_[id], Basis::name);
        add_alias(call, graph_[id], Basis::name, std::nullopt);
      });
    }
    for (const auto& rule : effects.aliases) {
      for_each_input(rule, [&](Node input) { add_alias(call, input, rule.basis, rule.result); });
    }
  }

  /// What may feed a placeholder: any input of the call, if its arguments do not tell.
  static std::vector<Node> feeders(const Subgraph::Call& call, std::size_t placeholder) {
    if (!call.operands.empty())
      return call.operands[placeholder] ? std::vector{call.operands[placeholder]} : std::vector<Node>();
    std::vector<Node> inputs;
    std::ranges::copy_if(call.node.inputs(), std::back_inserter(inputs),
                         [](Node input) { return input.nested() == nullptr; });
    return inputs;
  }

  void pass_outwards(const Subgraph& nested) {
    std::unordered_set<std::size_t> written_sets;
    for (const Node input : written_[&nested]) written_sets.insert(sets_.find(input));
    std::unordered_multimap<std::size_t, std::optional<std::size_t>> results_by_set;
    if (nested.output && !nested.output.args().empty()) {
      const Argument& returned = nested.output.args().front();
      const auto* tuple = returned.get_if<Argument::List>();
      for (std::size_t i = 0; i < (tuple != nullptr ? tuple->size() : 1); ++i) {
        const auto result = tuple != nullptr && tuple->size() > 1 ? std::optional(i) : std::nullopt;
        (tuple != nullptr ? (*tuple)[i] : returned).for_each_node([&](NodeId id) {
          results_by_set.emplace(sets_.find(graph_[id]), result);
        });
      }
    }
    for (const Subgraph::Call& call : nested.calls) {
      join_aliasing_results(call.node, results_by_set);
      for (std::size_t i = 0; i < nested.placeholders.size(); ++i) {
        const std::size_t set = sets_.find(nested.placeholders[i]);
        for (const Node operand : feeders(call, i)) {
          if (written_sets.contains(set)) add_write(call.node, operand, Basis::nested_graph);
          for (auto [result, end] = results_by_set.equal_range(set); result != end; ++result) {
            add_alias(call.node, operand, Basis::nested_graph, result->second);
          }
        }
      }
    }
  }

  void join_aliasing_results(
      Node call, const std::unordered_multimap<std::size_t, std::optional<std::size_t>>& results_by_set) {
    std::unordered_map<std::size_t, Node> first_holder;
    for (const auto& [set, result] : results_by_set) {
      if (results_by_set.count(set) < 2) continue;
      for (const Node holder : holders_of(call, result))
        sets_.join(holder, first_holder.try_emplace(set, holder).first->second);
    }
  }

  void pass_inwards(const Subgraph& nested) {
    for (const Subgraph::Call& call : nested.calls) {
      std::unordered_map<std::size_t, Node> placeholder_by_set;
      for (std::size_t i = 0; i < call.operands.size(); ++i) {
        if (!call.operands[i]) continue;
        const Node placeholder = nested.placeholders[i];
        sets_.join(placeholder,
                   placeholder_by_set.try_emplace(sets_.find(call.operands[i]), placeholder).first->second);
      }
    }
  }

  const Graph& graph_;
  const Operators& operators_;
  std::vector<OperatorEffects> effects_;
  NodeSets sets_;
  std::unordered_map<const Subgraph*, std::vector<Node>> written_;
  StorageFacts facts_;
};

}  // namespace

StorageFacts analyse_storage(const Graph& graph, const Operators& operators) {
  return StorageAnalysis(graph, operators).run();
}

}  // namespace fxpart

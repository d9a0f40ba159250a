// Unites values that may alias. Inner graphs go first, so that each call of one can take over what it writes
// and returns; then outer graphs tell inner ones which of their placeholders alias each other.

#include "analysis/storage_analysis.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <ranges>
#include <span>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "analysis/call_effects.hpp"
#include "graph/calls.hpp"
#include "graph/node_sets.hpp"
#include "graph/state.hpp"
#include "graph/subgraphs.hpp"
#include "graph/values.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {
namespace {

bool counts_from_end(Node getitem) {
  const auto* index = getitem.args().back().get_if<std::int64_t>();
  return index != nullptr && *index < 0;
}

bool is_read_whole(Node tuple) { return !std::ranges::all_of(tuple.users(), &Node::is_getitem); }

bool is_unpacked(Node node) { return std::ranges::any_of(node.users(), &Node::is_getitem); }

bool is_only_unpacked(Node node) { return is_unpacked(node) && !is_read_whole(node); }

bool were_seen_apart(Node a, Node b) {
  return a.storage() != 0 && b.storage() != 0 && a.storage() != b.storage();
}

/// The nodes that hold one result of a call, or all its results.
std::vector<Node> holders_of(Node call, std::optional<std::size_t> result) {
  std::vector<Node> holders;
  if (!result) {
    append_with_getitems(call, holders);
    return holders;
  }
  for (const Node user : call.users()) {
    if (user.is_getitem() && (user.args().back() == Argument(*result) || counts_from_end(user)))
      append_with_getitems(user, holders);
  }
  if (is_read_whole(call)) holders.push_back(call);
  return holders;
}

void sort_effects(std::vector<Effect>& effects) {
  std::ranges::stable_sort(effects, {},
                           [](const Effect& effect) { return std::tie(effect.node, effect.input); });
  const auto same = [](const Effect& a, const Effect& b) { return a.node == b.node && a.input == b.input; };
  effects.erase(std::unique(effects.begin(), effects.end(), same), effects.end());
}

void sort_side_effects(std::vector<SideEffect>& effects) {
  const auto key = [](const SideEffect& effect) { return std::pair(effect.node, effect.kind); };
  std::ranges::sort(effects, {}, key);
  effects.erase(std::ranges::unique(effects, {}, key).begin(), effects.end());
}

class StorageAnalysis {
 public:
  StorageAnalysis(const Graph& graph, const Context& context)
      : graph_(graph), context_(context), judge_(graph, context), sets_(graph) {}

  StorageFacts run() {
    for (const Subgraph& subgraph : std::views::reverse(graph_.subgraphs())) {
      join_known_to_share(subgraph);
      for (const Node node : subgraph.nodes) {
        context_.cancellation.poll();
        if (is_operation(node)) add_call(node);
        if (node.is_call()) join_unpacked(node);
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
    sort_side_effects(facts_.side_effects);
    facts_.unknown_operators = judge_.unknown_operators();
    return std::move(facts_);
  }

 private:
  /// Joins tied weights, the fetches of one attribute, and the values that were seen in one storage.
  void join_known_to_share(const Subgraph& subgraph) {
    std::unordered_map<std::string_view, Node> by_name;
    std::unordered_map<std::uint32_t, Node> by_number;
    for (const Node node : subgraph.nodes) {
      if (node.storage() != 0) sets_.join(node, by_number.try_emplace(node.storage(), node).first->second);
      if (node.is_state())
        sets_.join(node, by_name.try_emplace(stored_name(node.state()), node).first->second);
    }
  }

  /// Two getitems of one item give the same value. A call that reads a whole tuple reads each of its items.
  void join_unpacked(Node tuple) {
    if (tuple.users().size() < 2 || !is_unpacked(tuple)) return;
    const bool joins_all = is_read_whole(tuple) || std::ranges::any_of(tuple.users(), counts_from_end);
    std::map<std::string, Node> by_index;
    for (const Node user : tuple.users()) {
      if (!user.is_getitem()) continue;
      sets_.join(user,
                 joins_all ? tuple : by_index.try_emplace(to_string(user.args().back()), user).first->second);
    }
  }

  void add_write(Node call, Node input, Basis basis) {
    if (is_size_or_scalar(input.value())) return;
    facts_.writes.push_back({call, input, basis});
    written_[&call.subgraph()].push_back(input);
  }

  void add_alias(Node call, Node input, Basis basis, const std::vector<Node>& holders) {
    facts_.aliases.push_back({call, input, basis});
    for (const Node holder : holders) sets_.join(holder, input);
  }

  void add_side_effect(Node call, Ordering::Kind kind) {
    facts_.side_effects.push_back({call, kind});
    side_effects_of_[&call.subgraph()].push_back(kind);
  }

  void add_call(Node call) {
    const CallEffects effects = judge_.judge(call);
    for (const auto& [input, basis, result] : effects.writes) add_write(call, input, basis);
    for (const CallEffects::Access& alias : effects.aliases) {
      std::vector<Node> holders = holders_of(call, alias.result);
      if (effects.trusts_examples && effects.writes.empty()) {
        std::erase_if(holders, [&](Node holder) { return were_seen_apart(holder, alias.input); });
        if (std::ranges::all_of(holders, is_only_unpacked)) continue;
      }
      add_alias(call, alias.input, alias.basis, holders);
    }
    for (const Ordering::Kind kind : effects.side_effects) add_side_effect(call, kind);
    if (effects.results_alias) {
      for (const Node holder : holders_of(call, std::nullopt)) {
        if (holder.storage() == 0) sets_.join(holder, call);
      }
    }
    if (call.storage() == 0) return;
    for (const Node input : call.inputs()) {
      if (input.storage() == call.storage()) facts_.aliases.push_back({call, input, Basis::example});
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

  /// The positions of a graph's results, by their storage set. A lone result has no position.
  using ResultsBySet = std::unordered_multimap<std::size_t, std::optional<std::size_t>>;

  ResultsBySet results_of(const Subgraph& nested) {
    ResultsBySet results;
    const std::span<const Argument> items = outputs_of(nested);
    for (std::size_t i = 0; i < items.size(); ++i) {
      const auto position = items.size() > 1 ? std::optional(i) : std::nullopt;
      items[i].for_each_node([&](NodeId id) { results.emplace(sets_.find(graph_[id]), position); });
    }
    return results;
  }

  void pass_outwards(const Subgraph& nested) {
    std::unordered_set<std::size_t> written_sets;
    for (const Node input : written_[&nested]) written_sets.insert(sets_.find(input));
    const ResultsBySet results_by_set = results_of(nested);
    std::vector<Ordering::Kind>& side_effects = side_effects_of_[&nested];
    sort_unique(side_effects);
    for (const Subgraph::Call& call : nested.calls) {
      for (const Ordering::Kind kind : side_effects) {
        // A nested graph restores the modes that it switches, and its layers are its own.
        if (kind == Ordering::Kind::random || kind == Ordering::Kind::collective)
          add_side_effect(call.node, kind);
      }
      join_aliasing_results(call.node, results_by_set);
      for (std::size_t i = 0; i < nested.placeholders.size(); ++i) {
        const std::size_t set = sets_.find(nested.placeholders[i]);
        for (const Node operand : feeders(call, i)) {
          if (written_sets.contains(set)) add_write(call.node, operand, Basis::nested_graph);
          for (auto [result, end] = results_by_set.equal_range(set); result != end; ++result) {
            add_alias(call.node, operand, Basis::nested_graph, holders_of(call.node, result->second));
          }
        }
      }
    }
  }

  void join_aliasing_results(Node call, const ResultsBySet& results_by_set) {
    std::unordered_map<std::size_t, Node> first_holder;
    for (const auto& [set, result] : results_by_set) {
      if (results_by_set.count(set) < 2) continue;
      for (const Node holder : holders_of(call, result))
        sets_.join(holder, first_holder.try_emplace(set, holder).first->second);
    }
  }

  void pass_inwards(const Subgraph& nested) {
    for (const Subgraph::Call& call : nested.calls) {
      // If the arguments do not tell what feeds each placeholder, any two placeholders may get the same
      // tensor.
      if (call.operands.empty()) {
        for (const Node placeholder : nested.placeholders)
          sets_.join(placeholder, nested.placeholders.front());
      }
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
  const Context& context_;
  CallJudge judge_;
  NodeSets sets_;
  std::unordered_map<const Subgraph*, std::vector<Node>> written_;
  std::unordered_map<const Subgraph*, std::vector<Ordering::Kind>> side_effects_of_;
  StorageFacts facts_;
};

}  // namespace

StorageFacts analyse_storage(const Graph& graph, const Context& context) {
  return StorageAnalysis(graph, context).run();
}

}  // namespace fxpart

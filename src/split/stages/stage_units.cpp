#include "split/stages/stage_units.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "graph/calls.hpp"
#include "graph/node_sets.hpp"
#include "graph/state.hpp"
#include "ops/operators.hpp"
#include "split/stages/module_starts.hpp"
#include "split/units.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {
namespace {

class StageUnitFinder {
 public:
  StageUnitFinder(const Graph& graph, const Effects& effects, const Context& context)
      : graph_(graph),
        nodes_(graph.top().nodes),
        effects_(effects),
        operators_(graph, context),
        sets_(graph),
        arcs_(Dependencies(graph.top(), effects.orderings()).arcs().arcs()),
        has_effect_(graph.size()),
        follows_reader_(nodes_.size()),
        first_reader_(nodes_.size()),
        anchor_(nodes_.size()) {
    for (const Ordering& ordering : effects.orderings()) {
      if (ordering.kind == Ordering::Kind::mode) continue;
      has_effect_[ordering.before.index()] = true;
      has_effect_[ordering.after.index()] = true;
    }
    for (const SideEffect& effect : effects.side_effects()) has_effect_[effect.node.index()] = true;
    for (const Effect& write : effects.writes()) has_effect_[write.node.index()] = true;
  }

  StageUnits run(std::span<const double> work, const StageOptions& options) {
    find_weight_calls();
    find_free_constants(work);
    find_first_readers();
    anchor_calls();
    join_what_cannot_pass();
    join_users_of_written_state();
    for (const Region& region : options.keep_together) {
      graph_.check_contains(region.nodes);
      if (!region.nodes.empty() && region.nodes.front().subgraph().parent == nullptr) join_all(region.nodes);
    }
    std::vector<std::string_view> starts;
    if (options.at_modules || !options.module_globs.empty()) starts = chain_modules(options.module_globs);
    StageUnits units = number_units();
    if (starts.empty()) return units;
    units.split_points.resize(units.successors.size());
    for (const Node node : std::views::reverse(nodes_)) {
      if (!starts[node.index()].empty())
        units.split_points[units.unit_of[node.index()]] = starts[node.index()];
    }
    if (!units.split_points.empty()) units.split_points.front() = {};
    return units;
  }

 private:
  /// An assertion, which is no reason to keep a value anywhere.
  [[nodiscard]] bool is_check(Node node) const {
    return node.is_call() && node.users().empty() && operators_[node].role == Role::assertion &&
           !has_effect_[node.index()];
  }

  template <class Nodes>
  void join_all(const Nodes& nodes) {
    Node first;
    for (const Node node : nodes) {
      if (!node.is_call() || node.subgraph().parent != nullptr) continue;
      if (!first) first = node;
      sets_.join(first, node);
    }
  }

  /// Constants such as `arange` may take part, but some weight must.
  void find_weight_calls() {
    std::vector<bool> is_fixed(nodes_.size());
    for (const Node node : nodes_) {
      const auto any_input = [&](const std::vector<bool>& flags, bool wanted) {
        return std::ranges::any_of(node.inputs(), [&](Node input) { return flags[input.index()] == wanted; });
      };
      is_fixed[node.index()] = node.is_state() || node.nested() != nullptr ||
                               (node.is_call() && !has_effect_[node.index()] && !any_input(is_fixed, false));
      follows_reader_[node.index()] =
          node.is_state() || (is_fixed[node.index()] && any_input(follows_reader_, true));
    }
  }

  /// A constant that costs nothing and has one reader is best made beside it.
  void find_free_constants(std::span<const double> work) {
    std::vector<bool> is_free(nodes_.size());
    for (const Node node : nodes_) {
      is_free[node.index()] =
          is_operation(node) && !has_effect_[node.index()] && work[node.index()] == 0 &&
          node.users().size() == 1 &&
          std::ranges::all_of(node.inputs(), [&](Node input) -> bool { return is_free[input.index()]; });
      if (is_free[node.index()]) follows_reader_[node.index()] = true;
    }
  }

  void find_first_readers() {
    for (const Node node : std::views::reverse(nodes_)) {
      Node& first = first_reader_[node.index()];
      for (const Node user : node.users()) {
        if (!user.is_call() || is_check(user)) continue;
        const Node reader = follows_reader_[user.index()] ? first_reader_[user.index()] : user;
        if (reader && (!first || reader < first)) first = reader;
      }
    }
  }

  /// Gives each call the one at whose place it runs: most are their own. A getitem goes with its producer, a
  /// call on weights with its first reader, and an assertion with the last of its operands.
  void anchor_calls() {
    for (const Node node : nodes_) {
      Node& anchor = anchor_[node.index()];
      if (node.is_getitem()) {
        anchor = anchor_[node.producer().index()];
      } else if (is_check(node)) {
        for (const Node input : node.inputs()) {
          const Node place = anchor_[input.index()];
          if (place && (!anchor || anchor < place)) anchor = place;
        }
      } else if (!node.is_call() || follows_reader_[node.index()]) {
        anchor = first_reader_[node.index()];
        // One that nothing reads would otherwise take its weight to another stage.
        if (!anchor && !node.inputs().empty()) anchor = anchor_[node.inputs().front().index()];
      }
      if (!node.is_call()) continue;
      if (!anchor) anchor = node;
      sets_.join(node, anchor);
    }
  }

  /// A piece computes a symbolic bool or float again, unless it is one of several results.
  void join_what_cannot_pass() {
    for (const Node node : nodes_) {
      const ValueKind kind = node.value().kind;
      const bool is_tuple = node.is_call() && std::ranges::any_of(node.users(), &Node::is_getitem);
      const bool is_stuck = kind == ValueKind::scalar && (node.is_getitem() || runs_nested_graph(node));
      if (kind != ValueKind::object && !is_tuple && !is_stuck) continue;
      std::vector<Node> group(node.users().begin(), node.users().end());
      group.push_back(node);
      join_all(group);
    }
  }

  void join_users_of_written_state() {
    // Names that are tied, or were seen to share memory, are one state.
    const auto key_of = [](Node state) {
      return std::pair(state.storage(),
                       state.storage() != 0 ? std::string_view() : stored_name(state.state()));
    };
    std::map<decltype(key_of(Node())), std::vector<Node>> users;
    for (const Mutation& mutation : effects_.mutations()) {
      if (mutation.input.is_state())
        std::ranges::copy(mutation.writers, std::back_inserter(users[key_of(mutation.input)]));
    }
    if (users.empty()) return;
    for (const Node node : nodes_) {
      const auto found = node.is_state() ? users.find(key_of(node)) : users.end();
      if (found != users.end()) std::ranges::copy(node.users(), std::back_inserter(found->second));
    }
    for (const auto& [key, calls] : users) join_all(calls);
  }

  /// Joins each call to the one before it, except where a module begins. Returns those modules, by node.
  std::vector<std::string_view> chain_modules(std::span<const std::string> globs) {
    std::vector<Node> calls;
    std::ranges::copy_if(nodes_, std::back_inserter(calls),
                         [&](Node node) { return anchor_[node.index()] == node; });
    const std::vector<std::string_view> starts = module_starts(calls, globs);
    std::vector<std::string_view> by_node(nodes_.size());
    for (std::size_t i = 1; i < calls.size(); ++i) {
      by_node[calls[i].index()] = starts[i];
      if (starts[i].empty()) sets_.join(calls[i - 1], calls[i]);
      arcs_.emplace_back(calls[i - 1].index(), calls[i].index());
    }
    return by_node;
  }

  /// Numbers the sets by their first anchors.
  StageUnits shrink_sets() {
    StageUnits units{std::vector<Vertex>(nodes_.size(), no_vertex), {}, {}};
    std::vector<Vertex> unit_of_set(graph_.size(), no_vertex);
    Vertex count = 0;
    for (const bool is_anchor_pass : {true, false}) {
      for (const Node node : nodes_) {
        if (!node.is_call() || (is_anchor_pass && anchor_[node.index()] != node)) continue;
        Vertex& unit = unit_of_set[sets_.find(node)];
        if (unit == no_vertex) unit = count++;
        units.unit_of[node.index()] = unit;
      }
    }
    std::vector<Arc> arcs;
    for (const auto& [tail, head] : arcs_) {
      if (units.unit_of[tail] != units.unit_of[head])
        arcs.emplace_back(units.unit_of[tail], units.unit_of[head]);
    }
    sort_unique(arcs);
    units.successors = Digraph(count, arcs);
    return units;
  }

  /// Whatever lies on a path from a set back to it must share its stage too.
  StageUnits number_units() {
    StageUnits units = shrink_sets();
    std::vector<Vertex> order = stable_topological_order(units.successors);
    if (order.size() < units.successors.size()) {
      const std::vector<Vertex> component_of = strong_component_of(units.successors);
      for (const auto& [tail, head] : arcs_) {
        if (component_of[units.unit_of[tail]] == component_of[units.unit_of[head]])
          sets_.join(nodes_[tail], nodes_[head]);
      }
      units = shrink_sets();
      order = stable_topological_order(units.successors);
    }
    std::vector<Vertex> position(order.size());
    for (Vertex i = 0; i < order.size(); ++i) position[order[i]] = i;
    for (Vertex& unit : units.unit_of) unit = unit == no_vertex ? unit : position[unit];
    std::vector<Arc> arcs = units.successors.arcs();
    for (auto& [tail, head] : arcs) std::tie(tail, head) = Arc(position[tail], position[head]);
    units.successors = Digraph(order.size(), arcs);
    return units;
  }

  const Graph& graph_;
  NodeRange nodes_;
  const Effects& effects_;
  Operators operators_;
  NodeSets sets_;
  /// What must run before what, by the calls' indices. The top graph's nodes come first.
  std::vector<Arc> arcs_;
  /// These are by node.
  std::vector<bool> has_effect_;
  /// State, calls on weights alone, and free constants.
  std::vector<bool> follows_reader_;
  /// The first call, not itself one of those, that depends on it directly or through them.
  std::vector<Node> first_reader_;
  std::vector<Node> anchor_;
};

}  // namespace

StageUnits find_stage_units(const Graph& graph, const Effects& effects, std::span<const double> work,
                            const StageOptions& options, const Context& context) {
  return StageUnitFinder(graph, effects, context).run(work, options);
}

}  // namespace fxpart

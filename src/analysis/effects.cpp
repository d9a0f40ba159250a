#include "fxpart/effects.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "analysis/effect_tables.hpp"
#include "analysis/orderings.hpp"
#include "analysis/walk.hpp"
#include "ops/shared_analyses.hpp"

namespace fxpart {
namespace {

detail::EffectTables make_effect_tables(const Graph& graph, const Context& context) {
  StorageFacts facts = analyse_storage(graph, context);
  std::vector<Ordering> orderings = find_orderings(graph, facts, context.cancellation);
  const auto index_by = [&](Node Ordering::* end) {
    std::vector<Arc> arcs;
    arcs.reserve(orderings.size());
    for (Vertex i = 0; i < orderings.size(); ++i) arcs.emplace_back((orderings[i].*end).index(), i);
    return orderings.empty() ? Digraph() : Digraph(graph.size(), arcs);
  };
  Digraph starting = index_by(&Ordering::before);
  Digraph ending = index_by(&Ordering::after);
  return {std::move(facts), std::move(orderings), std::move(starting), std::move(ending)};
}

}  // namespace

std::shared_ptr<const detail::EffectTables> effect_tables_of(const Graph& graph, const Context& context) {
  context.cancellation.poll();
  const auto shared = detail::SharedAnalyses::of(graph, context);
  return {shared, &shared->effects.get([&] { return make_effect_tables(graph, context); })};
}

Effects::Effects(const Graph& graph, const Context& context)
    : graph_(graph), tables_(effect_tables_of(graph, context)) {}

KeepAlive Effects::keep_alive() const { return KeepAlive(std::make_shared<Effects>(*this)); }

std::span<const Effect> Effects::writes() const& { return tables_->facts.writes; }
std::span<const Effect> Effects::aliases() const& { return tables_->facts.aliases; }
std::span<const Ordering> Effects::orderings() const& { return tables_->orderings; }
std::span<const SideEffect> Effects::side_effects() const& { return tables_->facts.side_effects; }
std::span<const std::string> Effects::unknown_operators() const& { return tables_->facts.unknown_operators; }

bool Effects::may_alias(Node a, Node b) const {
  graph_.check_contains(a);
  graph_.check_contains(b);
  return tables_->facts.storage.at(a.index()) == tables_->facts.storage.at(b.index());
}

std::vector<std::vector<Node>> Effects::storage_groups() const& {
  std::map<Node, std::vector<Node>> by_first;
  for (const Node node : graph_.nodes()) {
    const Node first = tables_->facts.storage[node.index()];
    if (first != node) by_first.try_emplace(first, 1, first).first->second.push_back(node);
  }
  std::vector<std::vector<Node>> groups;
  groups.reserve(by_first.size());
  for (auto& [first, group] : by_first) groups.push_back(std::move(group));
  return groups;
}

std::vector<Ordering> Effects::hazards(std::span<const Node> nodes) const {
  graph_.check_contains(nodes);
  const std::vector<Ordering>& all = tables_->orderings;
  if (all.empty() || nodes.empty()) return {};
  const NodeSet members(nodes);
  const auto walk_outside = [&](NodeRange (Node::*neighbours)() const, const Digraph& incident,
                                Node Ordering::* far_end) {
    return Walk(members.nodes(), [&](Node node, const auto& visit) {
      const auto visit_outside = [&](Node next) {
        if (members.spans(next) && !members.contains(next)) visit(next);
      };
      for (const Node next : (node.*neighbours)()) visit_outside(next);
      for (const Vertex i : incident[static_cast<Vertex>(node.index())]) visit_outside(all[i].*far_end);
    });
  };
  const Walk later = walk_outside(&Node::users, tables_->starting, &Ordering::after);
  if (later.reached().empty()) return {};
  const Walk earlier = walk_outside(&Node::inputs, tables_->ending, &Ordering::before);

  std::vector<Vertex> broken;
  for (const auto* starts : {&members.nodes(), &later.reached()}) {
    for (const Node node : *starts) {
      for (const Vertex i : tables_->starting[static_cast<Vertex>(node.index())]) {
        const bool returns_at_once = starts == &later.reached() && members.contains(all[i].after);
        if (returns_at_once || earlier.has_reached(all[i].after)) broken.push_back(i);
      }
    }
  }
  std::ranges::sort(broken);
  std::vector<Ordering> hazards;
  hazards.reserve(broken.size());
  for (const Vertex i : broken) hazards.push_back(all[i]);
  return hazards;
}

std::string_view to_string(Basis basis) {
  constexpr std::array names{"schema", "name", "nested_graph", "implicit", "observed", "assumed", "example"};
  return names.at(static_cast<std::size_t>(basis));
}

std::string_view to_string(Ordering::Kind kind) {
  constexpr std::array names{"storage", "random", "mode", "collective", "layer_state"};
  return names.at(static_cast<std::size_t>(kind));
}

std::string to_string(const Ordering& ordering) {
  const bool acts_first = ordering.writer == ordering.before;
  const std::string_view writer = ordering.writer.name();
  const std::string_view when = acts_first ? "before" : "after";
  const std::string_view other = (acts_first ? ordering.after : ordering.before).name();
  switch (ordering.kind) {
    case Ordering::Kind::random:
      return fmt::format("{} draws random numbers {} {} does", writer, when, other);
    case Ordering::Kind::mode:
      return fmt::format("{} switches a mode {} {} runs", writer, when, other);
    case Ordering::Kind::collective:
      return fmt::format("{} communicates with other processes {} {} does", writer, when, other);
    case Ordering::Kind::layer_state:
      return fmt::format("{} updates the state of {} {} {} does", writer, ordering.writer.target(), when,
                         other);
    case Ordering::Kind::storage:
      break;
  }
  return fmt::format("{} writes the storage of {} {} {} reads it", writer, ordering.storage.name(), when,
                     other);
}

}  // namespace fxpart

#include "split/units.hpp"

#include <algorithm>

namespace fxpart {

Dependencies::Dependencies(const Subgraph& subgraph, std::span<const Ordering> orderings)
    : nodes_(subgraph.nodes), first_(nodes_.empty() ? 0 : nodes_.front().index()) {
  std::vector<Arc> arcs;
  arcs.reserve(2 * nodes_.size());
  for (const Node node : nodes_) {
    if (!node.is_call()) continue;
    for (const Node user : node.users()) {
      if (user.is_call()) arcs.emplace_back(vertex(node), vertex(user));
    }
  }
  // Orderings come by their later node, so this subgraph's are one run.
  const auto later = [](const Ordering& ordering) { return ordering.after.index(); };
  const auto first = std::ranges::lower_bound(orderings, first_, {}, later);
  for (const Ordering& ordering :
       std::span(first, std::ranges::lower_bound(orderings, first_ + size(), {}, later))) {
    if (ordering.after.is_call()) arcs.emplace_back(vertex(ordering.before), vertex(ordering.after));
  }
  arcs_ = Digraph(size(), arcs);
}

Dependencies Dependencies::without(std::vector<bool> omitted) const {
  std::vector<Arc> arcs;
  for (const auto& [tail, head] : arcs_.arcs()) {
    if (omitted[tail]) continue;
    if (omitted[head]) {
      for (const Vertex beyond : arcs_[head]) arcs.emplace_back(tail, beyond);
    } else {
      arcs.emplace_back(tail, head);
    }
  }
  Dependencies rest = *this;
  rest.arcs_ = Digraph(size(), arcs);
  rest.omitted_ = std::move(omitted);
  return rest;
}

Units::Units(const Dependencies& dependencies, std::span<const Vertex> group)
    : dependencies_(&dependencies), unit_of_(dependencies.size(), no_vertex) {
  std::vector<Vertex> unit_of_group(dependencies.size(), no_vertex);
  std::vector<Arc> arcs;
  arcs.reserve(std::max(dependencies.size(), dependencies.arcs().arc_count()));
  Vertex count = 0;
  for (Vertex vertex = 0; vertex < dependencies.size(); ++vertex) {
    const Node node = dependencies.node(vertex);
    if (!node.is_call() || dependencies.omits(node)) continue;
    if (node.is_getitem()) {
      unit_of_[vertex] = unit_of(node.inputs().front());
    } else if (group[vertex] == no_vertex) {
      unit_of_[vertex] = count++;
    } else {
      Vertex& unit = unit_of_group[group[vertex]];
      unit_of_[vertex] = unit = unit == no_vertex ? count++ : unit;
    }
    arcs.emplace_back(unit_of_[vertex], vertex);
  }
  members_ = Digraph(count, arcs);

  arcs.clear();
  std::vector<Vertex> last_predecessor(count, no_vertex);
  for (Vertex unit = 0; unit < count; ++unit) {
    for (const Vertex member : members_[unit]) {
      for (const Vertex later : dependencies.arcs()[member]) {
        const Vertex next = unit_of_[later];
        if (next != unit && std::exchange(last_predecessor[next], unit) != unit)
          arcs.emplace_back(unit, next);
      }
    }
  }
  successors_ = Digraph(count, arcs);
}

std::vector<Node> Units::nodes_of(Vertex unit) const {
  std::vector<Node> nodes;
  nodes.reserve(members_[unit].size());
  for (const Vertex member : members_[unit]) nodes.push_back(dependencies_->node(member));
  return nodes;
}

std::vector<Node> Units::nodes_along(std::span<const Vertex> path, bool is_cycle) const {
  std::vector<Node> nodes;
  const auto add = [&](Vertex vertex) {
    if (nodes.empty() || nodes.back() != dependencies_->node(vertex))
      nodes.push_back(dependencies_->node(vertex));
  };
  if (path.size() == 1) add(members_[path.front()].front());
  for (std::size_t i = 0; i + (is_cycle ? 0 : 1) < path.size(); ++i) {
    const auto enters_next = [&](Vertex later) { return unit_of_[later] == path[(i + 1) % path.size()]; };
    for (const Vertex member : members_[path[i]]) {
      const std::span<const Vertex> heads = dependencies_->arcs()[member];
      const auto head = std::ranges::find_if(heads, enters_next);
      if (head == heads.end()) continue;
      add(member);
      add(*head);
      break;
    }
  }
  if (is_cycle && nodes.size() > 1 && nodes.front() == nodes.back()) nodes.pop_back();
  return nodes;
}

}  // namespace fxpart

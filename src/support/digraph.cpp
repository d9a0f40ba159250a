#include "support/digraph.hpp"

#include <algorithm>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/strong_components.hpp>
#include <functional>
#include <numeric>
#include <queue>

namespace fxpart {

Digraph::Digraph(std::size_t size, std::span<const Arc> arcs) : starts_(size + 1), heads_(arcs.size()) {
  for (const auto& [tail, head] : arcs) ++starts_[tail];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  for (std::size_t i = arcs.size(); i-- > 0;) heads_[--starts_[arcs[i].first]] = arcs[i].second;
}

std::vector<Arc> Digraph::arcs() const {
  std::vector<Arc> result;
  result.reserve(heads_.size());
  for (Vertex tail = 0; tail < size(); ++tail) {
    for (const Vertex head : (*this)[tail]) result.emplace_back(tail, head);
  }
  return result;
}

Digraph Digraph::reversed() const {
  std::vector<Arc> turned = arcs();
  for (Arc& arc : turned) std::swap(arc.first, arc.second);
  return {size(), turned};
}

std::vector<Vertex> stable_topological_order(const Digraph& graph) {
  std::vector<std::uint32_t> waiting_for(graph.size());
  for (Vertex tail = 0; tail < graph.size(); ++tail) {
    for (const Vertex head : graph[tail]) ++waiting_for[head];
  }
  std::vector<Vertex> order;
  order.reserve(graph.size());
  // Only a vertex that the scan has passed needs the heap, so a sorted graph takes linear time.
  std::priority_queue<Vertex, std::vector<Vertex>, std::greater<>> passed_over;
  for (Vertex scanned = 0; scanned < graph.size(); ++scanned) {
    if (waiting_for[scanned] == 0) passed_over.push(scanned);
    while (!passed_over.empty()) {
      order.push_back(passed_over.top());
      passed_over.pop();
      for (const Vertex head : graph[order.back()]) {
        if (--waiting_for[head] == 0 && head <= scanned) passed_over.push(head);
      }
    }
  }
  return order;
}

std::vector<Vertex> strong_component_of(const Digraph& graph) {
  const std::vector<Arc> arcs = graph.arcs();
  const boost::compressed_sparse_row_graph<> view(boost::edges_are_sorted, arcs.begin(), arcs.end(),
                                                  graph.size());
  std::vector<Vertex> component(graph.size());
  const auto map = boost::make_iterator_property_map(component.begin(), get(boost::vertex_index, view));
  if (!component.empty()) boost::strong_components(view, map);
  return component;
}

std::vector<std::vector<Vertex>> find_cycles(const Digraph& graph) {
  const std::vector<Vertex> component = strong_component_of(graph);
  std::vector<Vertex> came_from(graph.size(), no_vertex);
  std::vector<bool> searched(graph.size());
  std::vector<std::vector<Vertex>> cycles;
  for (Vertex start = 0; start < graph.size(); ++start) {
    if (searched[component[start]]) continue;
    searched[component[start]] = true;
    std::vector<Vertex> queue{start};
    for (std::size_t i = 0; i < queue.size() && came_from[start] == no_vertex; ++i) {
      for (const Vertex head : graph[queue[i]]) {
        if (component[head] != component[start] || came_from[head] != no_vertex) continue;
        came_from[head] = queue[i];
        queue.push_back(head);
      }
    }
    if (came_from[start] == no_vertex) continue;
    std::vector<Vertex>& cycle = cycles.emplace_back();
    for (Vertex at = came_from[start]; at != start; at = came_from[at]) cycle.push_back(at);
    cycle.push_back(start);
    std::ranges::reverse(cycle);
  }
  return cycles;
}

}  // namespace fxpart

#pragma once

// Makes `fxpart::Graph` a Boost graph, without a copy: a bidirectional, vertex list, edge list and adjacency
// graph whose vertices are NodeIds. An edge runs from a node to each of its users.
//
//     std::vector<fxpart::NodeId> order;
//     boost::topological_sort(graph, std::back_inserter(order));

#include <algorithm>
#include <boost/graph/filtered_graph.hpp>
#include <boost/graph/graph_traits.hpp>
#include <boost/graph/properties.hpp>
#include <boost/iterator/iterator_facade.hpp>
#include <boost/iterator/transform_iterator.hpp>
#include <boost/property_map/property_map.hpp>
#include <cstddef>
#include <limits>
#include <memory>
#include <span>
#include <utility>

#include "fxpart/graph.hpp"
#include "fxpart/node_map.hpp"

namespace FXPART_EXPORT fxpart {

/// `user` reads `input`.
struct Edge {
  NodeId input{};
  NodeId user{};
  auto operator<=>(const Edge&) const = default;
};

/// Boost's `vertex_index` map.
struct NodeIndexMap {
  using key_type = NodeId;
  using value_type = std::size_t;
  using reference = std::size_t;
  using category = boost::readable_property_map_tag;
  std::size_t operator[](NodeId id) const { return static_cast<std::size_t>(id); }
};

namespace detail {

struct EdgeFrom {
  NodeId input{};
  Edge operator()(NodeId user) const { return {input, user}; }
};

struct EdgeInto {
  NodeId user{};
  Edge operator()(NodeId input) const { return {input, user}; }
};

template <class MakeEdge>
using IncidentIterator = boost::transform_iterator<MakeEdge, const NodeId*, Edge, Edge>;

inline std::pair<const NodeId*, const NodeId*> bounds(NodeRange nodes) {
  return {nodes.ids().data(), nodes.ids().data() + nodes.size()};
}

template <class MakeEdge>
std::pair<IncidentIterator<MakeEdge>, IncidentIterator<MakeEdge>> incident(NodeRange others, MakeEdge make) {
  const auto [first, last] = bounds(others);
  return {{first, make}, {last, make}};
}

class EdgeIterator : public boost::iterator_facade<EdgeIterator, Edge, boost::forward_traversal_tag, Edge> {
 public:
  EdgeIterator() = default;
  EdgeIterator(NodeRange nodes, std::size_t node) : nodes_(nodes), node_(node) { skip_finished_nodes(); }

 private:
  friend class boost::iterator_core_access;

  [[nodiscard]] Edge dereference() const { return {nodes_[node_].id(), nodes_[node_].users()[user_].id()}; }
  [[nodiscard]] bool equal(const EdgeIterator& other) const {
    return node_ == other.node_ && user_ == other.user_;
  }
  void increment() {
    ++user_;
    skip_finished_nodes();
  }
  void skip_finished_nodes() {
    for (; node_ < nodes_.size() && user_ == nodes_[node_].users().size(); ++node_) user_ = 0;
  }

  NodeRange nodes_;
  std::size_t node_ = 0;
  std::size_t user_ = 0;
};

}  // namespace detail

inline auto vertices(const Graph& graph) { return detail::bounds(graph.nodes()); }
inline std::size_t num_vertices(const Graph& graph) { return graph.size(); }
inline NodeId vertex(std::size_t index, const Graph& graph) { return graph.nodes()[index].id(); }
inline NodeId source(Edge edge, const Graph& /*graph*/) { return edge.input; }
inline NodeId target(Edge edge, const Graph& /*graph*/) { return edge.user; }
inline std::size_t out_degree(NodeId id, const Graph& graph) { return graph[id].users().size(); }
inline std::size_t in_degree(NodeId id, const Graph& graph) { return graph[id].inputs().size(); }
inline std::size_t degree(NodeId id, const Graph& graph) {
  return in_degree(id, graph) + out_degree(id, graph);
}
inline auto adjacent_vertices(NodeId id, const Graph& graph) { return detail::bounds(graph[id].users()); }

inline auto out_edges(NodeId id, const Graph& graph) {
  return detail::incident(graph[id].users(), detail::EdgeFrom{id});
}

inline auto in_edges(NodeId id, const Graph& graph) {
  return detail::incident(graph[id].inputs(), detail::EdgeInto{id});
}

inline std::pair<detail::EdgeIterator, detail::EdgeIterator> edges(const Graph& graph) {
  return {{graph.nodes(), 0}, {graph.nodes(), graph.size()}};
}

/// Takes time linear in the nodes.
inline std::size_t num_edges(const Graph& graph) {
  std::size_t count = 0;
  for (const Node node : graph.nodes()) count += node.users().size();
  return count;
}

inline std::size_t get(NodeIndexMap map, NodeId id) { return map[id]; }
inline NodeIndexMap get(boost::vertex_index_t /*tag*/, const Graph& /*graph*/) { return {}; }
inline std::size_t get(boost::vertex_index_t /*tag*/, const Graph& /*graph*/, NodeId id) {
  return NodeIndexMap{}[id];
}

}  // namespace FXPART_EXPORT fxpart

template <>
struct boost::graph_traits<fxpart::Graph> {
  struct traversal_category : bidirectional_graph_tag,
                              adjacency_graph_tag,
                              vertex_list_graph_tag,
                              edge_list_graph_tag {};
  using directed_category = bidirectional_tag;
  using edge_parallel_category = disallow_parallel_edge_tag;
  using vertex_descriptor = fxpart::NodeId;
  using edge_descriptor = fxpart::Edge;
  using vertex_iterator = const fxpart::NodeId*;
  using adjacency_iterator = const fxpart::NodeId*;
  using out_edge_iterator = fxpart::detail::IncidentIterator<fxpart::detail::EdgeFrom>;
  using in_edge_iterator = fxpart::detail::IncidentIterator<fxpart::detail::EdgeInto>;
  using edge_iterator = fxpart::detail::EdgeIterator;
  using vertices_size_type = std::size_t;
  using edges_size_type = std::size_t;
  using degree_size_type = std::size_t;

  static vertex_descriptor null_vertex() { return fxpart::NodeId{std::numeric_limits<std::uint32_t>::max()}; }
};

template <>
struct boost::graph_traits<const fxpart::Graph> : graph_traits<fxpart::Graph> {};

template <>
struct boost::property_map<fxpart::Graph, boost::vertex_index_t> {
  using type = fxpart::NodeIndexMap;
  using const_type = fxpart::NodeIndexMap;
};

template <>
struct boost::property_map<const fxpart::Graph, boost::vertex_index_t>
    : property_map<fxpart::Graph, vertex_index_t> {};

namespace FXPART_EXPORT fxpart {

namespace detail {

/// Boost's vertex predicate for `without_weights`. Its copies share the graph and the table.
class DependsOnInput {
 public:
  DependsOnInput() = default;
  explicit DependsOnInput(const Graph& graph)
      : table_(std::make_shared<Table>(Table{graph, NodeMap<bool>(graph)})) {
    NodeMap<bool>& depends = table_->depends;
    for (const Node node : graph.nodes()) {
      const bool is_input = node.op() == Op::placeholder && !node.is_state();
      depends[node] =
          is_input || std::ranges::any_of(node.inputs(), [&](Node input) { return depends[input]; });
    }
  }

  [[nodiscard]] const Graph& graph() const { return table_->graph; }
  bool operator()(NodeId id) const { return table_->depends[table_->graph[id]]; }

 private:
  struct Table {
    Graph graph;
    NodeMap<bool> depends;
  };

  std::shared_ptr<Table> table_;
};

}  // namespace detail

using GraphWithoutWeights = boost::filtered_graph<Graph, boost::keep_all, detail::DependsOnInput>;

/// A view of the inputs and all that depends on one. State, and what is computed from state and constants
/// alone, is left out, so the inputs are the only roots, as dominator trees need. The view keeps the graph
/// alive. As for any filtered graph, `num_vertices` counts the hidden nodes too.
inline GraphWithoutWeights without_weights(const Graph& graph) {
  const detail::DependsOnInput is_shown(graph);
  return {is_shown.graph(), {}, is_shown};
}

}  // namespace FXPART_EXPORT fxpart

#include "fxpart/boost_graph.hpp"

#include <boost/graph/breadth_first_search.hpp>
#include <boost/graph/dag_shortest_paths.hpp>
#include <boost/graph/dominator_tree.hpp>
#include <boost/graph/graph_concepts.hpp>
#include <boost/graph/reverse_graph.hpp>
#include <boost/graph/topological_sort.hpp>
#include <boost/property_map/function_property_map.hpp>
#include <boost/range/iterator_range_core.hpp>
#include <set>

#include "support.hpp"

namespace fxpart::test {
namespace {

// NOLINTBEGIN: Boost's macro declares typedefs and calls through null pointers that it never runs.
BOOST_CONCEPT_ASSERT((boost::BidirectionalGraphConcept<Graph>));
BOOST_CONCEPT_ASSERT((boost::VertexListGraphConcept<Graph>));
BOOST_CONCEPT_ASSERT((boost::EdgeListGraphConcept<Graph>));
BOOST_CONCEPT_ASSERT((boost::AdjacencyGraphConcept<Graph>));
BOOST_CONCEPT_ASSERT((boost::ReadablePropertyGraphConcept<Graph, NodeId, boost::vertex_index_t>));
// NOLINTEND

template <class T>
auto by_node(std::vector<T>& values) {
  return boost::make_iterator_property_map(values.begin(), NodeIndexMap{});
}

TEST_CASE("Boost sees each edge once, and sorts the graph") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    Random random(seed);
    const Graph graph = random_graph(random, 12);
    Matrix seen(graph.size(), std::vector<bool>(graph.size()));
    const auto [first, last] = edges(graph);
    for (const Edge edge : boost::make_iterator_range(first, last)) {
      seen[graph[source(edge, graph)].index()][graph[target(edge, graph)].index()] = true;
    }
    CHECK(seen == edge_matrix(graph));
    CHECK(std::set<Edge>(first, last).size() == num_edges(graph));

    std::vector<NodeId> reversed;
    boost::topological_sort(graph, std::back_inserter(reversed));
    CHECK(std::all_of(first, last, [&](Edge edge) {
      return std::ranges::find(reversed, edge.user) < std::ranges::find(reversed, edge.input);
    }));
  }
}

TEST_CASE("Boost searches a real model backwards, and finds its longest path") {
  const Graph graph = fixture("example");
  std::vector<int> distance(graph.size());
  std::vector<boost::default_color_type> colors(graph.size());
  boost::queue<NodeId> queue;
  const auto recorder =
      boost::make_bfs_visitor(boost::record_distances(by_node(distance), boost::on_tree_edge()));
  boost::breadth_first_search(boost::make_reverse_graph(graph), graph.at("add").id(), queue, recorder,
                              by_node(colors));
  CHECK(distance[graph.at("image").index()] == 3);

  const auto minus_one = boost::make_function_property_map<Edge>([](Edge /*edge*/) { return -1; });
  boost::dag_shortest_paths(graph, graph.at("image").id(),
                            boost::weight_map(minus_one).distance_map(by_node(distance)));
  CHECK(distance[graph.at("add").index()] == -7);
}

TEST_CASE("without the weights, Boost finds the dominators of a residual block") {
  const Graph graph = graph_of(R"(
    w = parameter(fc.weight)
    x = input
    a = relu(x)
    transposed = t(w)
    b = mm(a, transposed)
    c = mul.Tensor(b, w)
    sum = add.Tensor(c, a)
    return sum)");
  std::vector<NodeId> dominators(graph.size(), boost::graph_traits<Graph>::null_vertex());
  boost::lengauer_tarjan_dominator_tree(without_weights(graph), graph.at("x").id(), by_node(dominators));
  std::string tree;
  for (const Node node : graph.nodes()) {
    if (const NodeId dominator = dominators[node.index()];
        dominator != boost::graph_traits<Graph>::null_vertex())
      tree += std::string(graph[dominator].name()) + ">" + std::string(node.name()) + " ";
  }
  CHECK(tree == "x>a a>b b>c a>sum sum>output ");
}

}  // namespace
}  // namespace fxpart::test

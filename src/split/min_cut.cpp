#include "split/min_cut.hpp"

// clang-format off
// In a unity build, Boost's disjoint sets do not compile if they come after its compressed graph.
#include <boost/pending/disjoint_sets.hpp>
// clang-format on

#include <boost/graph/boykov_kolmogorov_max_flow.hpp>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/range/iterator_range_core.hpp>
#include <numeric>

namespace fxpart {
namespace {

using Network = boost::compressed_sparse_row_graph<boost::directedS, boost::no_property, boost::no_property,
                                                   boost::no_property, Vertex, Vertex>;
using NetworkEdge = boost::graph_traits<Network>::edge_descriptor;

}  // namespace

void MinCut::clear() {
  size_ = 2;
  pipes_.clear();
}

void MinCut::add_arc(Vertex tail, Vertex head, std::int64_t capacity) {
  // The other arcs are cut always or never, and decide nothing.
  if (tail != head && tail != sink && head != source && (tail != source || head != sink))
    pipes_.push_back({tail, head, capacity});
}

std::vector<bool> MinCut::solve(bool favour_source) const {
  // Boost wants each arc paired with an empty one the other way, and all of them sorted by tail.
  std::vector<Vertex> ends(size_);
  for (const Pipe& pipe : pipes_) {
    ++ends[pipe.tail];
    ++ends[pipe.head];
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<Arc> arcs(2 * pipes_.size());
  std::vector<std::int64_t> capacity(arcs.size());
  std::vector<NetworkEdge> opposite(arcs.size());
  for (const auto& [tail, head, amount] : pipes_) {
    const Vertex forward = --ends[tail];
    const Vertex backward = --ends[head];
    arcs[forward] = {tail, head};
    arcs[backward] = {head, tail};
    capacity[forward] = amount;
    opposite[forward] = NetworkEdge(head, backward);
    opposite[backward] = NetworkEdge(tail, forward);
  }
  Network network(boost::edges_are_sorted, arcs.begin(), arcs.end(), size_, static_cast<Vertex>(arcs.size()));
  std::vector<std::int64_t> residual(arcs.size());
  const auto by_edge = [&](auto& values) {
    return boost::make_iterator_property_map(values.begin(), get(boost::edge_index, network));
  };
  boost::boykov_kolmogorov_max_flow(network, by_edge(capacity), by_edge(residual), by_edge(opposite),
                                    get(boost::vertex_index, network), source, sink);

  // The smallest side of a terminal is the set of vertices connected to it in the residual graph.
  std::vector<Vertex> queue{favour_source ? sink : source};
  std::vector<bool> on_source_side(size_, favour_source);
  on_source_side[queue.front()] = !favour_source;
  for (std::size_t i = 0; i < queue.size(); ++i) {
    for (const NetworkEdge edge : boost::make_iterator_range(out_edges(queue[i], network))) {
      const Vertex next = target(edge, network);
      if (residual[favour_source ? opposite[edge.idx].idx : edge.idx] == 0 ||
          on_source_side[next] != favour_source)
        continue;
      on_source_side[next] = !favour_source;
      queue.push_back(next);
    }
  }
  return on_source_side;
}

}  // namespace fxpart

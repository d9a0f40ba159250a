// Interval labels from one depth-first search, after Yildirim, Chaoji and Zaki's GRAIL (2010). A node reaches
// every node in its subtree, and no node outside the interval of its descendants. A search decides the other
// cases.

#include <algorithm>
#include <boost/graph/depth_first_search.hpp>
#include <unordered_set>

#include "fxpart/boost_graph.hpp"
#include "fxpart/connectivity.hpp"

namespace fxpart {
namespace {

template <class Label>
struct Labeller : boost::default_dfs_visitor {
  NodeMap<Label>* labels;
  std::uint32_t finished = 0;

  void discover_vertex(NodeId id, const Graph& graph) { (*labels)[graph[id]].first_in_tree = finished; }

  void finish_vertex(NodeId id, const Graph& graph) {
    Label& label = (*labels)[graph[id]];
    label.first_reached = label.finished = finished++;
    for (const Node user : graph[id].users()) {
      label.first_reached = std::min(label.first_reached, (*labels)[user].first_reached);
    }
  }
};

}  // namespace

Reachability::Reachability(const Graph& graph) : labels_(graph) {
  std::vector<boost::default_color_type> colors(graph.size());
  boost::depth_first_search(graph, Labeller<Label>{{}, &labels_},
                            boost::make_iterator_property_map(colors.begin(), NodeIndexMap{}));
}

bool Reachability::reaches(Node from, Node to) const {
  const std::uint32_t goal = labels_[to].finished;
  const auto may_reach = [&](Node node) {
    const Label& label = labels_[node];
    return node < to && label.first_reached <= goal && goal < label.finished;
  };
  const auto surely_reaches = [&](Node node) { return labels_[node].first_in_tree <= goal; };
  if (!may_reach(from)) return false;
  if (surely_reaches(from)) return true;

  std::unordered_set<Node> seen;
  std::vector<Node> stack{from};
  while (!stack.empty()) {
    const Node node = stack.back();
    stack.pop_back();
    for (const Node user : node.users()) {
      if (user == to || (may_reach(user) && surely_reaches(user))) return true;
      if (may_reach(user) && seen.insert(user).second) stack.push_back(user);
    }
  }
  return false;
}

}  // namespace fxpart

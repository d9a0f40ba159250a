#pragma once

#include <boost/pending/disjoint_sets.hpp>
#include <cstddef>
#include <vector>

#include "fxpart/graph.hpp"

namespace fxpart {

/// Union-find over the nodes of a graph.
class NodeSets {
 public:
  explicit NodeSets(const Graph& graph) : sets_(graph.size()) {}

  void join(Node a, Node b) { sets_.union_set(a.index(), b.index()); }
  /// The same number, below the graph's size, for all nodes of one set.
  std::size_t find(Node node) { return sets_.find_set(node.index()); }

  /// Sorts `nodes` into their sets, keeping their order. Sets come in the order of their first nodes.
  template <class Nodes>
  std::vector<std::vector<Node>> groups(const Nodes& nodes) {
    std::vector<std::vector<Node>> result;
    std::vector<std::size_t> number_of_set;
    for (const Node node : nodes) {
      const std::size_t set = find(node);
      if (set >= number_of_set.size()) number_of_set.resize(set + 1);
      if (number_of_set[set] == 0) {
        result.emplace_back();
        number_of_set[set] = result.size();
      }
      result[number_of_set[set] - 1].push_back(node);
    }
    return result;
  }

 private:
  boost::disjoint_sets_with_storage<> sets_;
};

}  // namespace fxpart

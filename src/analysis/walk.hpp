#pragma once

#include <algorithm>
#include <span>
#include <unordered_map>
#include <vector>

#include "fxpart/graph.hpp"
#include "graph/calls.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {

/// Nodes in graph order, for membership tests.
class NodeSet {
 public:
  explicit NodeSet(std::span<const Node> nodes) : nodes_(nodes.begin(), nodes.end()) { sort_unique(nodes_); }

  [[nodiscard]] bool contains(Node node) const { return std::ranges::binary_search(nodes_, node); }
  /// Whether `node` lies strictly between the first and the last, as any node on a path between two does.
  [[nodiscard]] bool spans(Node node) const { return nodes_.front() < node && node < nodes_.back(); }
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }

 private:
  std::vector<Node> nodes_;
};

/// A breadth-first search whose cost follows what it visits, not the size of the graph.
class Walk {
 public:
  /// `expand(node, visit)` calls `visit(next)` for each neighbour to enter. The seeds count as reached only
  /// if an edge leads to them.
  template <class Expand>
  Walk(std::span<const Node> seeds, const Expand& expand) {
    const auto step_from = [&](Node node, bool is_seed) {
      expand(node, [&](Node next) {
        if (steps_.try_emplace(next, Step{node, is_seed}).second) reached_.push_back(next);
      });
    };
    for (const Node seed : seeds) step_from(seed, true);
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows as it is read.
    for (std::size_t i = 0; i < reached_.size(); ++i) step_from(reached_[i], false);
  }

  /// The nearest first.
  [[nodiscard]] const std::vector<Node>& reached() const { return reached_; }
  [[nodiscard]] bool has_reached(Node node) const { return steps_.contains(node); }

  /// From a seed to `node`, which was reached.
  [[nodiscard]] std::vector<Node> path_to(Node node) const {
    std::vector<Node> path{node};
    for (bool at_seed = false; !at_seed;) {
      const Step& step = steps_.at(path.back());
      path.push_back(step.from);
      at_seed = step.from_seed;
    }
    std::ranges::reverse(path);
    return path;
  }

 private:
  struct Step {
    Node from;
    bool from_seed;
  };

  std::unordered_map<Node, Step> steps_;
  std::vector<Node> reached_;
};

}  // namespace fxpart

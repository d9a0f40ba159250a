#pragma once

#include <span>
#include <vector>

#include "fxpart/effects.hpp"
#include "support/digraph.hpp"

namespace fxpart {

/// What must run before what in one subgraph. Its vertices are the subgraph's nodes, counted from its first.
class Dependencies {
 public:
  /// Takes the data edges between calls, and those of `orderings` that lie in the subgraph.
  Dependencies(const Subgraph& subgraph, std::span<const Ordering> orderings);

  /// The same without the calls that `omitted` marks, by vertex. Arcs lead past them, so what had to run
  /// before one still runs before what had to follow it. No arc may join two of them.
  [[nodiscard]] Dependencies without(std::vector<bool> omitted) const;

  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  [[nodiscard]] bool omits(Node node) const { return !omitted_.empty() && omitted_[vertex(node)]; }
  [[nodiscard]] Node node(Vertex vertex) const { return nodes_[vertex]; }
  [[nodiscard]] Vertex vertex(Node node) const { return static_cast<Vertex>(node.index() - first_); }
  [[nodiscard]] const Digraph& arcs() const { return arcs_; }

 private:
  NodeRange nodes_;
  std::size_t first_;
  Digraph arcs_;
  std::vector<bool> omitted_;
};

/// Dependencies with each group of calls shrunk to one vertex, a unit. Units are numbered by their first
/// nodes.
class Units {
 public:
  /// Calls with the same `group`, a number below their count, form a unit. A call whose group is `no_vertex`
  /// is a unit of its own. A getitem goes with its producer whatever its group.
  Units(const Dependencies& dependencies, std::span<const Vertex> group);

  [[nodiscard]] std::size_t size() const { return members_.size(); }
  /// `no_vertex` for a node that is no call, or is omitted.
  [[nodiscard]] Vertex unit_of(Node node) const { return unit_of_[dependencies_->vertex(node)]; }
  [[nodiscard]] std::vector<Node> nodes_of(Vertex unit) const;
  [[nodiscard]] std::span<const Vertex> members(Vertex unit) const { return members_[unit]; }
  [[nodiscard]] Node first_node(Vertex unit) const { return dependencies_->node(members_[unit].front()); }
  [[nodiscard]] const Digraph& successors() const { return successors_; }
  [[nodiscard]] const Dependencies& dependencies() const { return *dependencies_; }

  /// The nodes by which a path of units enters and leaves each. A cycle goes on from its last unit to its
  /// first.
  [[nodiscard]] std::vector<Node> nodes_along(std::span<const Vertex> path, bool is_cycle) const;

 private:
  const Dependencies* dependencies_;
  std::vector<Vertex> unit_of_;
  Digraph members_;
  Digraph successors_;
};

}  // namespace fxpart

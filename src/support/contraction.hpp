#pragma once

#include <boost/pending/disjoint_sets.hpp>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "support/digraph.hpp"

namespace fxpart {

/// A list of vertices that can be rearranged, and compared by position in constant time. This is Dietz and
/// Sleator's order maintenance: positions are numbers with gaps, and a crowded stretch is spread out again.
class VertexOrder {
 public:
  /// `order` holds each vertex once.
  explicit VertexOrder(std::span<const Vertex> order);

  /// Valid until the next move.
  [[nodiscard]] std::uint64_t position(Vertex vertex) const { return labels_[vertex] - labels_[head_]; }
  void move_after(Vertex vertex, Vertex anchor);
  void move_before(Vertex vertex, Vertex anchor);

 private:
  void make_gap_after(Vertex anchor);

  /// The list is a ring through this extra vertex, and labels wrap around.
  Vertex head_;
  std::vector<std::uint64_t> labels_;
  std::vector<Vertex> next_;
  std::vector<Vertex> previous_;
};

/// Merges the ends of arcs of an acyclic graph into clusters, and keeps the graph of the clusters acyclic.
///
/// It maintains a topological order of the clusters. A merge searches between its two ends for a detour, from
/// both sides at once, and moves aside whichever side it finishes first. The searches share a budget that
/// grows with each attempt, so the total work is near-linear.
class Contraction {
 public:
  explicit Contraction(const Digraph& graph);

  /// The same vertex for all of one cluster.
  Vertex cluster_of(Vertex vertex) { return static_cast<Vertex>(clusters_.find_set(vertex)); }

  /// Merges the clusters at the ends of an arc, and says whether it did. It does not if they are one already,
  /// if a path leads from one to the other through a third, or if the budget runs out before that is known.
  bool merge(Vertex tail, Vertex head);

 private:
  /// A breadth-first search from one end of the arc towards the other.
  struct Search {
    /// By cluster, the vertices at the far ends of its arcs. Arcs inside a cluster are dropped when seen.
    std::vector<std::vector<Vertex>> neighbours;
    /// By cluster, the latest attempt that reached it.
    std::vector<std::size_t> reached_in;
    std::vector<Vertex> queue;
    std::size_t next_cluster = 0;
    std::size_t next_arc = 0;
  };
  enum class Outcome : std::uint8_t { searching, finished, detour };

  Outcome advance(Search& search, const Search& opposite);
  void join(Search& finished, const Search& opposite);

  boost::disjoint_sets_with_storage<> clusters_;
  VertexOrder order_;
  Search forward_;
  Search backward_;
  std::size_t attempt_ = 0;
  std::size_t budget_ = 200'000;
};

}  // namespace fxpart

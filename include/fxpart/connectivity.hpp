#pragma once

// Questions about paths. They follow data edges only, and take sets of nodes in any order. They throw
// QueryError for a null node, and for nodes of different Graphs.
//
//     linear ──> sin ──> add      With A = {linear} and B = {add}: direct and reachable, but not
//        └────────────────^       mergeable, since the path through sin leaves A and B and returns.

#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/effects.hpp"
#include "fxpart/graph.hpp"
#include "fxpart/node_map.hpp"

namespace FXPART_EXPORT fxpart {

/// Whether a node of `to` reads a node of `from`.
bool is_direct(std::span<const Node> from, std::span<const Node> to);

/// A shortest path of one edge or more from a node of `from` to a node of `to`. Empty if there is none.
std::vector<Node> find_path(std::span<const Node> from, std::span<const Node> to);

/// A shortest path that leaves `nodes` and returns to them. Empty if they are convex.
std::vector<Node> find_detour(std::span<const Node> nodes);

/// The nodes from which a path of one edge or more leads to one of `nodes`, in graph order.
std::vector<Node> ancestors(std::span<const Node> nodes);
/// The nodes to which a path of one edge or more leads from one of `nodes`, in graph order.
std::vector<Node> descendants(std::span<const Node> nodes);

/// `nodes`, and all within `radius` edges of them in either direction, in graph order. No path leads on
/// through state.
std::vector<Node> neighborhood(std::span<const Node> nodes, std::size_t radius = 2);

/// An index for many questions on one graph. It takes 12 bytes a node and linear time to build, and answers
/// most questions at once; the rest take a search that it prunes. Any number of threads may ask.
class Reachability {
 public:
  explicit Reachability(const Graph& graph);

  /// Whether a path of one edge or more leads from `from` to `to`. No node reaches itself.
  [[nodiscard]] bool reaches(Node from, Node to) const;

 private:
  /// Positions in the order in which a depth-first search finishes nodes.
  struct Label {
    std::uint32_t finished = 0;
    /// The node reaches all that finished between this position and `finished`.
    std::uint32_t first_in_tree = 0;
    /// It reaches no node that finished before this position or after `finished`.
    std::uint32_t first_reached = 0;
  };

  NodeMap<Label> labels_;
};

/// Every answer about two sets of nodes, with the evidence.
struct Connectivity {
  bool direct = false;
  bool reachable = false;
  bool mergeable = false;
  /// Why it is reachable.
  std::vector<Node> path{};
  /// Why it is not mergeable.
  std::vector<Node> detour{};
  /// The orderings that a merge would break.
  std::vector<Ordering> hazards{};
  /// Whether the sets lay in several graphs, so that nested nodes were replaced by the calls that run them.
  bool lifted = false;
  KeepAlive keep_alive{};

  static constexpr auto bound_fields() {
    return std::tuple(&Connectivity::direct, &Connectivity::reachable, &Connectivity::mergeable,
                      &Connectivity::path, &Connectivity::detour, &Connectivity::hazards,
                      &Connectivity::lifted);
  }
};

Connectivity connectivity(const Graph& graph, std::span<const Node> from, std::span<const Node> to,
                          const Context& context = {});

}  // namespace FXPART_EXPORT fxpart

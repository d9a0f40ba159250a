#pragma once

// A list of changes to a graph, and the one function that carries such a list out.

#include <cstddef>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "edit/replacement.hpp"

namespace fxpart {

/// In every argument, ids after the graph's own number the `calls`.
struct Changes {
  struct Call {
    NewCall call;
    /// Null for a call that is described and not in the graph.
    Node before{};
    /// The node whose metadata it takes.
    Node origin{};
  };

  explicit Changes(const Graph& graph) : is_erased(graph.size()) {}

  std::deque<Call> calls;
  /// The positions of the calls that have a place, in the order in which they got it.
  std::vector<std::size_t> placed;
  std::vector<bool> is_erased;
  /// What the old readers of a node read in its place. If the node is erased, new calls do too.
  std::unordered_map<Node, Argument> replaced;
  /// The same for single readers: by node, then by reader. It overrules `replaced`.
  std::map<std::pair<Node, Node>, Argument> redirected;
};

struct Committed {
  Edited edited;
  /// Parallel to `Changes::calls`. Empty for a call without a place.
  std::vector<std::string> names;
};

/// No new node takes a name of `graph` or of an `earlier` one. Throws InputError as `Editor::commit` does.
Committed commit_changes(const Graph& graph, const Changes& changes, const Context& context,
                         std::span<const Graph> earlier = {});

}  // namespace fxpart

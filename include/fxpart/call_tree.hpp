#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"
#include "fxpart/node_filter.hpp"
#include "fxpart/source.hpp"
#include "fxpart/summary.hpp"

namespace FXPART_EXPORT fxpart {

/// One call of a module or of a function, as `get_source_partitions` tells calls apart.
struct SourceCall {
  /// `module_class` or `family`.
  SourceKind kind = SourceKind::module_class;
  /// The class as the metadata spells it, or the function's family. Empty for a root that the file does not
  /// name.
  std::string source{};
  /// The module that was called, or the one in which the function was.
  std::string_view module_path{};
  /// Indices into `CallTree::calls`. The root is its own parent.
  std::size_t parent = 0;
  std::vector<std::size_t> children{};
  /// The nodes that lie in this call and in none of its children, in graph order.
  std::vector<Node> nodes{};
  /// These two include the children: the calls other than getitem, and the state that they read.
  std::size_t operations = 0;
  StateTotal state{};
};

/// The calls of modules and functions that made a graph, each within the one that made it:
///
///     Net                       The root stands for the whole graph.
///       layer1  BasicBlock      A module that is used twice has two entries.
///         conv1  nn.Conv2d
///           conv2d              A function holds the operators that it ran.
///         add
///
/// A nested graph's nodes lie within the modules that run it. A node that records no module, such as one that
/// export inserts, goes into the calls that hold both the node before it and the node after it.
struct CallTree {
  /// The tree keeps it alive.
  Graph graph;
  /// Depth first, with children in the order in which they start to run. The first is the root.
  std::vector<SourceCall> calls;
  /// By node, the index of the innermost call that holds it. A node that is no call belongs to the root, and
  /// is in no `nodes`.
  std::vector<std::size_t> call_of_node;
};

/// With a filter, the nodes that it refuses are treated as no calls, and a call that is left empty is
/// dropped. Takes near-linear time.
CallTree call_tree(const Graph& graph, const NodeFilter& filter = {}, const Context& context = {});

}  // namespace FXPART_EXPORT fxpart

#pragma once

#include <span>
#include <string>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"

namespace FXPART_EXPORT fxpart {

/// A labelled box around some nodes of one subgraph.
struct Cluster {
  std::string label;
  std::vector<Node> nodes;
};

/// Graphviz's DOT for some nodes of one graph. State is listed inside its readers, and the neighbours that
/// are left out are stubs. A cluster that lies within another is drawn inside it; of two that overlap
/// otherwise, the larger keeps the nodes that they share.
std::string to_dot(std::span<const Node> nodes, std::span<const Cluster> clusters = {},
                   const Context& context = {});

}  // namespace FXPART_EXPORT fxpart

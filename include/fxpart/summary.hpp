#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "fxpart/graph.hpp"

namespace FXPART_EXPORT fxpart {

/// A sum over stored tensors. Tied names count once, and a tensor subclass counts as its inner tensors'
/// bytes.
struct StateTotal {
  std::size_t count = 0;
  std::int64_t bytes = 0;
  /// How many of the `count` have an unknown size, and are missing from `bytes`.
  std::size_t unknown = 0;
};

/// How many calls carry one key of the metadata.
struct MetadataCoverage {
  std::string key;
  std::size_t calls = 0;
  /// What will not work because some calls lack the key. Empty if all have it.
  std::string consequence;
};

/// A graph at a glance. Counts include nested graphs.
struct Summary {
  Provenance provenance;
  std::size_t graphs = 0;
  std::size_t nodes = 0;
  std::size_t calls = 0;
  std::size_t operators = 0;
  /// The top graph's placeholders that are not state, and the nodes that it returns.
  std::vector<Node> inputs;
  std::vector<Node> outputs;
  std::map<StateKind, StateTotal> state;
  std::vector<MetadataCoverage> metadata;
  /// The first node of each name that is tied to another.
  std::vector<Node> tied;
  /// Where a total may be wrong, since the graph does not record enough.
  std::vector<std::string> notes;
  KeepAlive keep_alive{};

  static constexpr auto bound_fields() {
    return std::tuple(&Summary::provenance, &Summary::graphs, &Summary::nodes, &Summary::calls,
                      &Summary::operators, &Summary::inputs, &Summary::outputs, &Summary::state,
                      &Summary::metadata);
  }
};

Summary summarize(const Graph& graph);

}  // namespace FXPART_EXPORT fxpart

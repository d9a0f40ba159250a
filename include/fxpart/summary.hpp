#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "fxpart/graph.hpp"

namespace FXPART_EXPORT fxpart {

struct StateTotal {
  std::size_t count = 0;
  std::int64_t bytes = 0;
};

/// How many calls carry one key of the metadata.
struct MetadataCoverage {
  std::string key;
  std::size_t calls = 0;
  /// What follows for the user if some calls lack it. Empty if all have it.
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
  /// Each name in the model counts once.
  std::map<StateKind, StateTotal> state;
  std::vector<MetadataCoverage> metadata;
};

Summary summarize(const Graph& graph);

}  // namespace FXPART_EXPORT fxpart

#pragma once

#include <fmt/format.h>

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "fxpart/breakdown.hpp"
#include "fxpart/error.hpp"

namespace fxpart {

/// By node, the sum of the times of a call and its getitem nodes. Throws QueryError for a node of another
/// graph, and for a time that is below 0 or not finite.
inline std::vector<std::optional<double>> seconds_by_node(const Graph& graph,
                                                          std::span<const CallTime> times) {
  std::vector<std::optional<double>> by_node(graph.size());
  for (const auto& [node, seconds] : times) {
    graph.check_contains(node);
    if (!std::isfinite(seconds) || seconds < 0)
      throw QueryError(
          fmt::format("{} takes {} seconds, and a time must be 0 or more", node.qualified_name(), seconds));
    std::optional<double>& sum = by_node[node.producer().index()];
    sum = sum.value_or(0) + seconds;
  }
  return by_node;
}

}  // namespace fxpart

#pragma once

#include <set>
#include <string_view>
#include <vector>

#include "support.hpp"

namespace fxpart::test {

/// `text` is that of a support file.
inline Split split_with_file(const Graph& graph, std::string_view text) {
  const SplitRequest request = parse_support(text).for_graph(graph);
  return split(graph, request.support, request.options);
}

inline std::set<Node> some_calls(Random& random, const Graph& graph, std::size_t left_out_one_in) {
  std::set<Node> chosen;
  for (const Node call : calls_of(graph)) {
    if (!random.one_in(left_out_one_in)) chosen.insert(call);
  }
  return chosen;
}

/// The top graph's calls, as its schedule runs them.
inline std::vector<Node> running_order(const Split& split) {
  std::vector<Node> order;
  for (const auto& [partition, node] : split.schedules.front().order) {
    const std::vector<Node> nodes = partition ? split.partitions[*partition].nodes : std::vector{node};
    order.insert(order.end(), nodes.begin(), nodes.end());
  }
  return order;
}

}  // namespace fxpart::test

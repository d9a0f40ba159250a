#pragma once

#include <cstddef>
#include <span>
#include <tuple>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"

namespace FXPART_EXPORT fxpart {

/// Some calls of one subgraph, and their boundary. Source partitions, pattern matches and backend partitions
/// are all regions. One that fxpart made keeps its graph alive.
struct Region {
  /// The members, in graph order.
  std::vector<Node> nodes{};
  /// What the members read from outside, other than state and nested graphs, by first use. A size among
  /// them shows by its `value().kind`.
  std::vector<Node> input_nodes{};
  /// The members that a node outside reads, in graph order.
  std::vector<Node> output_nodes{};
  /// The state that the members read, by first use.
  std::vector<Node> params{};
  KeepAlive keep_alive{};

  static constexpr auto bound_fields() {
    return std::tuple(&Region::nodes, &Region::input_nodes, &Region::output_nodes, &Region::params);
  }

  [[nodiscard]] bool contains(Node node) const;
  bool operator==(const Region&) const = default;
};

/// The region of `nodes`, given in any order. Throws QueryError unless they are calls of one subgraph.
Region make_region(std::vector<Node> nodes);

/// For each region, the indices of the other regions that read one of its nodes, ascending. Throws
/// QueryError for regions of different Graphs.
std::vector<std::vector<std::size_t>> partition_graph(std::span<const Region* const> regions);

/// The same for a vector of regions or of source partitions.
template <std::derived_from<Region> Partition>
std::vector<std::vector<std::size_t>> partition_graph(const std::vector<Partition>& partitions) {
  std::vector<const Region*> regions;
  regions.reserve(partitions.size());
  for (const Region& region : partitions) regions.push_back(&region);
  return partition_graph(regions);
}

/// The region as a graph of its own, with its metadata and the nested graphs that it runs. Its params and
/// then its inputs become placeholders, and it returns its outputs. Names are kept.
Graph extract(const Graph& graph, const Region& region, const Context& context = {});

}  // namespace FXPART_EXPORT fxpart

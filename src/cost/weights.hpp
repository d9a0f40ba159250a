#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <span>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"
#include "support/digraph.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {

namespace detail {

struct WeightTables {
  /// By weight, a node that stands for it.
  std::vector<Node> tensors;
  /// From calls to weights.
  Digraph reads;
};

}  // namespace detail

/// Numbers a graph's stored tensors, so that tied names and nested graphs' placeholders have one number. It
/// is a handle on tables that all questions about a graph and context share, so it is cheap to make.
class WeightIndex {
 public:
  /// Borrows the graph.
  WeightIndex(const Graph& graph, const Context& context);

  [[nodiscard]] std::size_t size() const { return tables_->tensors.size(); }
  /// A node that stands for it.
  [[nodiscard]] Node node(Vertex weight) const { return tables_->tensors[weight]; }
  /// 0 if it is unknown.
  [[nodiscard]] std::int64_t bytes(Vertex weight) const { return node(weight).value().bytes(); }
  /// What a call reads, ascending: directly, or through views, casts and quantization of it. A higher-order
  /// call leaves out what it only hands to its graphs.
  [[nodiscard]] std::span<const Vertex> read_by(Node call) const {
    return tables_->reads[static_cast<Vertex>(call.index())];
  }
  /// What any of `calls` reads, ascending and without repeats.
  template <class Nodes>
  [[nodiscard]] std::vector<Vertex> read_by_any(const Nodes& calls) const {
    std::vector<Vertex> weights;
    for (const Node call : calls) std::ranges::copy(read_by(call), std::back_inserter(weights));
    sort_unique(weights);
    return weights;
  }
  /// The bytes of weights that are all different.
  [[nodiscard]] std::int64_t total(std::span<const Vertex> weights) const;

 private:
  std::shared_ptr<const detail::WeightTables> tables_;
};

/// The calls among `nodes` and in the graphs that they run, other than getitem, in graph order.
std::vector<Node> with_nested_calls(std::span<const Node> nodes);

}  // namespace fxpart

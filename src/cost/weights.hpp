#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"
#include "support/digraph.hpp"

namespace fxpart {

/// Numbers a graph's stored tensors, so that tied names and nested graphs' placeholders have one number.
class WeightIndex {
 public:
  WeightIndex(const Graph& graph, const Context& context);

  [[nodiscard]] std::size_t size() const { return tensors_.size(); }
  /// A node that stands for it.
  [[nodiscard]] Node node(Vertex weight) const { return tensors_[weight]; }
  /// 0 if it is unknown.
  [[nodiscard]] std::int64_t bytes(Vertex weight) const { return tensors_[weight].value().bytes(); }
  /// What a call reads, ascending: directly, or through views, casts and quantization of it. A higher-order
  /// call leaves out what it only hands to its graphs.
  [[nodiscard]] std::span<const Vertex> read_by(Node call) const {
    return reads_[static_cast<Vertex>(call.index())];
  }
  /// The bytes of weights that are all different.
  [[nodiscard]] std::int64_t total(std::span<const Vertex> weights) const;

 private:
  std::vector<Node> tensors_;
  Digraph reads_;
};

/// The calls among `nodes` and in the graphs that they run, other than getitem, in graph order.
std::vector<Node> with_nested_calls(std::span<const Node> nodes);

}  // namespace fxpart

#pragma once

// Directed graphs on plain integers, for algorithms that need to know nothing of FX.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

namespace fxpart {

using Vertex = std::uint32_t;
using Arc = std::pair<Vertex, Vertex>;
constexpr Vertex no_vertex = std::numeric_limits<Vertex>::max();

/// For each vertex, the heads of the arcs that leave it, in the order given.
class Digraph {
 public:
  Digraph() = default;
  Digraph(std::size_t size, std::span<const Arc> arcs);

  [[nodiscard]] std::size_t size() const { return starts_.size() - 1; }
  [[nodiscard]] std::size_t arc_count() const { return heads_.size(); }
  std::span<const Vertex> operator[](Vertex vertex) const {
    return std::span(heads_).subspan(starts_[vertex], starts_[vertex + 1] - starts_[vertex]);
  }
  [[nodiscard]] std::vector<Arc> arcs() const;
  [[nodiscard]] Digraph reversed() const;

 private:
  std::vector<std::uint32_t> starts_{0};
  std::vector<Vertex> heads_;
};

/// The topological order that always takes the smallest ready vertex, so a sorted graph stays as it is.
/// It is shorter than the graph if there is a cycle.
std::vector<Vertex> stable_topological_order(const Digraph& graph);

/// The strongly connected component of each vertex.
std::vector<Vertex> strong_component_of(const Digraph& graph);

/// For each strongly connected component that has one, a shortest cycle through its smallest vertex,
/// which comes first and is not repeated.
std::vector<std::vector<Vertex>> find_cycles(const Digraph& graph);

}  // namespace fxpart

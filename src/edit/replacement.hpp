#pragma once

// Reading a Replacement, whose arguments name both the graph's nodes and its own new calls.

#include <algorithm>
#include <cstddef>

#include "fxpart/rewrite.hpp"

namespace fxpart {

template <class Visit>
void for_each_input(const NewCall& call, const Visit& visit) {
  for (const Argument& argument : call.args) argument.for_each_node(visit);
  for (const auto& keyword : call.kwargs) keyword.second.for_each_node(visit);
}

template <class Replace>
void replace_inputs(NewCall& call, const Replace& replace) {
  for (Argument& argument : call.args) argument.replace_nodes(replace);
  for (auto& keyword : call.kwargs) keyword.second.replace_nodes(replace);
}

/// Numbers new calls after the nodes of a graph.
class NewIds {
 public:
  explicit NewIds(const Graph& graph) : size_(graph.size()) {}

  [[nodiscard]] bool is_new(NodeId id) const { return static_cast<std::size_t>(id) >= size_; }
  [[nodiscard]] std::size_t position(NodeId id) const { return static_cast<std::size_t>(id) - size_; }
  [[nodiscard]] NodeId at(std::size_t position) const { return static_cast<NodeId>(size_ + position); }

 private:
  std::size_t size_;
};

inline bool is_erased_by(const Replacement& replacement, Node node) {
  return std::ranges::binary_search(replacement.erased, node);
}

}  // namespace fxpart

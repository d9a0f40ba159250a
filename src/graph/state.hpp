#pragma once

// Several nodes may stand for one stored tensor: tied names, a nested graph's placeholders, repeated
// `get_attr` nodes, and the inner tensors of a tensor subclass.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "fxpart/graph.hpp"

namespace fxpart {

/// The operator that fetches an inner tensor of a tensor subclass.
constexpr std::string_view inner_tensor_operator = "export.access_subclass_inner_tensor.default";

/// The same for all names that are tied.
inline std::string_view stored_name(const State& state) {
  return state.tied_to.empty() ? state.name : state.tied_to;
}

/// The name by which a signature and a user know a node: its name in the model if it is state, else its own.
inline std::string_view outer_name(Node node) { return node.is_state() ? node.state().name : node.name(); }

/// The nodes that bring `state` into the program: the outer tensor for an inner one, what each caller feeds a
/// nested graph's placeholder with, and otherwise `state` itself.
std::vector<Node> state_origins(Node state);

/// Sums the bytes of state, and counts each stored tensor once.
class StateSum {
 public:
  void add(Node state);

  [[nodiscard]] std::size_t count() const { return names_.size(); }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  /// How many of the tensors have an unknown size, and are missing from `bytes`.
  [[nodiscard]] std::size_t unknown() const { return unknown_; }

 private:
  std::unordered_set<Node> added_;
  std::unordered_set<std::string_view> names_;
  std::int64_t bytes_ = 0;
  std::size_t unknown_ = 0;
};

namespace detail {

class NodePool;

/// Marks the state that follows from other state: the placeholders that every caller of a nested graph feeds
/// with state, and inner tensors. Gives each tensor subclass the bytes of its inner tensors. The subgraphs'
/// calls must be filled in.
void derive_state(std::span<NodeRecord> records, NodePool& pool);

}  // namespace detail
}  // namespace fxpart

#pragma once

// A call with several results and the getitem nodes that pick them act as one operation.

#include <algorithm>
#include <vector>

#include "fxpart/graph.hpp"
#include "graph/sort_unique.hpp"

namespace fxpart {

/// The call whose result a getitem picks, at any depth. Any other node is its own producer.
inline Node producer_of(Node node) {
  while (node.is_getitem()) node = node.inputs().front();
  return node;
}

/// A node's metadata. A getitem that has none, as in a hand-written graph, takes its producer's.
inline const Metadata& source_metadata(Node node) {
  const Metadata& own = node.meta();
  const bool is_bare =
      node.is_getitem() && !own.torch_fn && own.source_fn_stack.empty() && own.nn_module_stack.empty();
  return is_bare ? producer_of(node).meta() : own;
}

/// Whether `torch_fn` names only the `no_grad` or autocast block that the call was inlined from.
inline bool names_only_wrapper(const Metadata& meta) {
  return meta.torch_fn && meta.torch_fn->name.starts_with("wrap_with_");
}

/// Appends `call` and all its getitem nodes.
inline void append_with_getitems(Node call, std::vector<Node>& nodes) {
  nodes.push_back(call);
  for (std::size_t i = nodes.size() - 1; i < nodes.size(); ++i) {
    for (const Node user : nodes[i].users()) {
      if (user.is_getitem()) nodes.push_back(user);
    }
  }
}

/// A call that is more than a getitem.
inline bool is_operation(Node node) { return node.is_call() && !node.is_getitem(); }

inline bool runs_nested_graph(Node call) {
  return std::ranges::any_of(call.inputs(), [](Node input) { return input.nested() != nullptr; });
}

/// The node that is a call's first argument, else null.
inline Node first_operand(Node call) {
  if (!call.args().empty()) return call.resolve(call.args().front());
  return call.kwargs().empty() ? Node() : call.resolve(call.kwargs().front().second);
}

}  // namespace fxpart

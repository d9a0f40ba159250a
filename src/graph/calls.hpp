#pragma once

// A call with several results and the getitem nodes that pick them act as one operation.

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/graph.hpp"
#include "graph/values.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {

inline Node producer_of(Node node) { return node.producer(); }

/// A node's metadata. A getitem that has none, as in a hand-written graph, takes its producer's.
inline MetadataView source_metadata(Node node) {
  const MetadataView own = node.meta_view();
  const bool is_bare =
      node.is_getitem() && !own.torch_fn && own.source_fn_stack.empty() && own.nn_module_stack.empty();
  return is_bare ? node.producer().meta_view() : own;
}

/// Whether `torch_fn` names only the `no_grad` or autocast block that the call was inlined from.
inline bool names_only_wrapper(const MetadataView& meta) {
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

/// Whether a call makes a size or a scalar from others alone, as `operator.mul` does in a dynamic graph.
inline bool is_scalar_arithmetic(Node call) {
  return is_size_or_scalar(call.value()) &&
         std::ranges::all_of(call.inputs(), is_size_or_scalar, &Node::value);
}

inline bool runs_nested_graph(Node call) {
  return std::ranges::any_of(call.inputs(), [](Node input) { return input.nested() != nullptr; });
}

/// The node that is a call's first argument, else null.
inline Node first_operand(Node call) {
  if (!call.args().empty()) return call.resolve(call.args().front());
  return call.kwargs().empty() ? Node() : call.resolve(call.kwargs().front().second);
}

inline std::string join_names(std::span<const Node> nodes, std::string_view separator = ", ") {
  std::string joined;
  for (const Node node : nodes) joined.append(joined.empty() ? "" : separator).append(node.name());
  return joined;
}

}  // namespace fxpart

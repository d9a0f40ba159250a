#pragma once

// Functionalization passes an operator that writes or has side effects to a higher-order call:
//
//     auto_functionalized(op, cache=c, value=v)
//     auto_functionalized_v2(op, value=v, _cache_base_index=0, _all_bases=[c])
//     with_effects(token, op, c, v)

#include <string_view>

#include "fxpart/graph.hpp"

namespace fxpart {

/// Whether a target is one of these three.
bool is_wrapper_target(std::string_view target);

/// The operator that `call` wraps, without `torch.ops.`. Empty if it wraps none.
std::string_view wrapped_target(Node call);

/// The operator that a node wraps, or else its own target.
inline std::string_view called_target(Node node) {
  const std::string_view wrapped = wrapped_target(node);
  return wrapped.empty() ? node.target() : wrapped;
}

/// What a wrapper passes on to its operator. A written view is given as its base, since the view is no node.
struct WrappedArguments {
  explicit WrappedArguments(Node call);

  Argument::List args;
  Argument::Dict kwargs;
  /// Whether `kwargs` holds every argument, in what stands for the operator's order when it has no schema.
  bool are_all_named = false;
  /// `auto_functionalized_v2` lists the written arguments apart from the others. They are put first here, and
  /// only a schema can confirm that.
  bool is_order_assumed = false;
};

}  // namespace fxpart

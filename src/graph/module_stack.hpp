#pragma once

#include <span>
#include <string>
#include <string_view>

#include "fxpart/graph.hpp"

namespace fxpart {

/// The node's module stack. PyTorch's stand-in on the size nodes that it inserts counts as none.
inline std::span<const ModuleFrame> own_modules(Node node) {
  const std::vector<ModuleFrame>& stack = node.meta().nn_module_stack;
  if (!stack.empty() && stack.front().class_name.starts_with("_empty_nn_module_stack")) return {};
  return stack;
}

/// The modules known to hold a node: its own stack, or else that of the call that runs its graph.
inline std::span<const ModuleFrame> enclosing_modules(Node node) {
  while (own_modules(node).empty() && !node.subgraph().calls.empty())
    node = node.subgraph().calls.front().node;
  return own_modules(node);
}

/// Whether `glob` names the module at `path`, or one that holds it. `*` stands for any run of characters
/// within one part of the path, `?` for one, and a part `**` for any number of parts.
bool glob_covers(std::string_view glob, std::string_view path);

/// Whether a node lies in a module that one of the globs covers. State lies in the module that owns it.
bool in_modules(Node node, std::span<const std::string> globs);

}  // namespace fxpart

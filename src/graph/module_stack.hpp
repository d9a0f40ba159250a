#pragma once

#include <span>
#include <string>
#include <string_view>

#include "fxpart/graph.hpp"

namespace fxpart {

/// The node's module stack. PyTorch's stand-in on the size nodes that it inserts counts as none.
inline std::span<const ModuleFrame> own_modules(Node node) {
  const std::span<const ModuleFrame> stack = node.meta_view().nn_module_stack;
  if (!stack.empty() && stack.front().class_name.starts_with("_empty_nn_module_stack")) return {};
  return stack;
}

/// The modules known to hold a node: its own stack, or else that of the call that runs its graph.
inline std::span<const ModuleFrame> enclosing_modules(Node node) {
  while (own_modules(node).empty() && !node.subgraph().calls.empty())
    node = node.subgraph().calls.front().node;
  return own_modules(node);
}

/// The path that globs are held against first. State lies in the module that owns it.
inline std::string_view innermost_path(Node node) {
  return node.is_state() ? node.state().name : node.module_path();
}

/// Whether one part of a glob fits one part of a path.
bool part_fits(std::string_view glob, std::string_view part);

/// Whether `glob` names the module at `path`, or one that holds it. `*` stands for any run of characters
/// within one part of the path, `?` for one, and a part `**` for any number of parts.
bool glob_covers(std::string_view glob, std::string_view path);

/// Whether a node lies in a module that one of the globs covers. For a long list, see ModuleGlobs.
bool in_modules(Node node, std::span<const std::string> globs);

}  // namespace fxpart

#pragma once

#include <string>

#include "support.hpp"

namespace fxpart::test {

/// The calls and output nodes in order, as "y = relu(x); return [y]". Operators lose `aten.` and `.default`.
inline std::string listing_of(const Graph& graph) {
  std::string text;
  for (const Node node : graph.nodes()) {
    if (!node.is_call() && node.op() != Op::output) continue;
    std::string_view target = node.target();
    if (target.starts_with("aten.")) target.remove_prefix(5);
    if (target.ends_with(".default")) target.remove_suffix(8);
    std::string arguments;
    for (const Argument& argument : node.args()) arguments += ", " + to_string(argument, node);
    for (const auto& [name, argument] : node.kwargs())
      arguments += ", " + name + "=" + to_string(argument, node);
    arguments.erase(0, 2);
    text += text.empty() ? "" : "; ";
    text += node.is_call() ? node.qualified_name() + " = " + std::string(target) + "(" + arguments + ")"
                           : "return " + arguments;
  }
  return text;
}

}  // namespace fxpart::test

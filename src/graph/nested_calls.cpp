// Pairs the operands of a higher-order call with the placeholders of the graphs that it runs.

#include <algorithm>

#include "graph/storage.hpp"

namespace fxpart::detail {
namespace {

/// Every higher-order operator lists its graphs and then their operands, bare or in lists. A bare constant
/// among those is an operand for some operators and a setting for others, so both readings are tried.
std::vector<Node> operands_for(Node call, const Subgraph& nested) {
  const Argument::List& args = call.args();
  const auto names_graph = [&](const Argument& argument) {
    const Node node = call.resolve(argument);
    return node && node.nested() != nullptr;
  };
  const auto first = std::find_if(args.rbegin(), args.rend(), names_graph).base();
  for (const bool bare_constants_count : {true, false}) {
    std::vector<Node> operands;
    for (const Argument& argument : std::span(first, args.end())) {
      if (const auto* items = argument.get_if<Argument::List>()) {
        for (const Argument& item : *items) operands.push_back(call.resolve(item));
      } else if (bare_constants_count || call.resolve(argument)) {
        operands.push_back(call.resolve(argument));
      }
    }
    if (operands.size() == nested.placeholders.size()) return operands;
  }
  return {};
}

}  // namespace

void bind_nested_graphs(GraphStorage& storage) {
  if (storage.subgraphs.size() == 1) return;
  for (const NodeRecord& record : storage.records) {
    const Node call(&record);
    if (!call.is_call()) continue;
    for (const Node input : call.inputs()) {
      if (input.nested() == nullptr) continue;
      Subgraph& nested =
          storage.subgraphs[static_cast<std::size_t>(input.nested() - storage.subgraphs.data())];
      nested.calls.push_back({call, operands_for(call, nested)});
    }
  }
}

}  // namespace fxpart::detail

#include <unordered_set>

#include "fxpart/builder.hpp"
#include "fxpart/region.hpp"

namespace fxpart {
namespace {

void copy_node(GraphBuilder& builder, Node node, std::unordered_set<const Subgraph*>& copied_graphs) {
  if (builder.contains(node.name())) return;
  if (const Subgraph* nested = node.nested(); nested != nullptr && copied_graphs.insert(nested).second) {
    GraphBuilder inner = builder.nested(nested->name);
    for (const Node inner_node : nested->nodes) copy_node(inner, inner_node, copied_graphs);
  }
  NodeSpec spec = node.spec();
  const auto by_name = [&](NodeId id) {
    return std::get<NodeId>(builder.reference(node.resolve(id).name()).variant());
  };
  for (Argument& argument : spec.args) argument.replace_nodes(by_name);
  for (auto& keyword : spec.kwargs) keyword.second.replace_nodes(by_name);
  builder.add(std::move(spec));
}

}  // namespace

Graph extract(const Graph& graph, const Region& region) {
  GraphBuilder builder;
  for (const auto* outside : {&region.params, &region.input_nodes}) {
    for (const Node node : *outside) {
      if (region.contains(node) || builder.contains(node.name()) || node.nested() != nullptr) continue;
      builder.add({.name = node.name(),
                   .op = Op::placeholder,
                   .target = node.name(),
                   .value = node.value(),
                   .state = node.state()});
    }
  }
  std::unordered_set<const Subgraph*> copied_graphs;
  for (const Node node : region.nodes) {
    for (const Node input : node.inputs()) {
      if (input.nested() != nullptr) copy_node(builder, input, copied_graphs);
    }
    copy_node(builder, node, copied_graphs);
  }
  Argument::List outputs;
  for (const Node node : region.output_nodes) outputs.push_back(builder.reference(node.name()));
  builder.output(std::move(outputs));

  // The signature spoke of the whole program, so it stays behind.
  Provenance provenance = graph.provenance();
  provenance.mutations.reset();
  return builder.build(std::move(provenance));
}

}  // namespace fxpart

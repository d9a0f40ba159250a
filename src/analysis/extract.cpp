#include "fxpart/builder.hpp"
#include "fxpart/region.hpp"

namespace fxpart {

Graph extract(const Graph& graph, const Region& region, const Context& context) {
  for (const auto* nodes : {&region.nodes, &region.input_nodes, &region.output_nodes, &region.params})
    graph.check_contains(*nodes);
  GraphBuilder builder(Limits(), context.cancellation);
  for (const auto* outside : {&region.params, &region.input_nodes}) {
    for (const Node node : *outside) {
      if (region.contains(node) || builder.contains(node.name()) || node.nested() != nullptr) continue;
      builder.add({.name = node.name(),
                   .op = Op::placeholder,
                   .target = node.name(),
                   .value = node.value(),
                   .state = node.state(),
                   .storage = node.storage()});
    }
  }
  for (const Node node : region.nodes) {
    for (const Node input : node.inputs()) {
      if (input.nested() != nullptr && !builder.contains(input.name())) builder.copy(input);
    }
    if (!builder.contains(node.name())) builder.copy(node);
  }
  Argument::List outputs;
  for (const Node node : region.output_nodes) outputs.push_back(builder.reference(node.name()));
  builder.output(std::move(outputs));

  // The signature describes the whole program, so it does not apply to a part.
  Provenance provenance = graph.provenance();
  provenance.mutations.reset();
  provenance.training_outputs.clear();
  return builder.build(std::move(provenance));
}

}  // namespace fxpart

#include <fxpart/fxpart.hpp>
#include <iostream>

namespace {

// Copies the graph, with one call in place of each biased linear layer and the ReLU that alone reads it.
fxpart::Graph fuse_linear_relu(const fxpart::Graph& graph) {
  fxpart::NodeMap<fxpart::Node> relu_of(graph);
  fxpart::NodeMap<bool> is_absorbed(graph);
  for (const auto& match : find_matches(graph, "act: aten.relu(fc: aten.linear())").matches) {
    if (argument_of(match["fc"], "bias") == fxpart::Argument()) continue;
    relu_of[match["fc"]] = match["act"];
    for (const fxpart::Node node : match.nodes) is_absorbed[node] = true;
  }

  fxpart::GraphBuilder builder;
  for (const fxpart::Node node : graph.top().nodes) {
    if (const fxpart::Node relu = relu_of[node]) {
      // Copies find their inputs by name, so the ReLU's readers will read the fused call.
      fxpart::NodeSpec fused = builder.spec_for(node);
      fused.name = relu.name();
      fused.target = "npu.linear_relu.default";
      builder.add(fused);
    } else if (!is_absorbed[node]) {
      builder.copy(node);
    }
  }
  return builder.build(graph.provenance());
}

}  // namespace

int main() {
  const fxpart::Graph fused = fuse_linear_relu(fxpart::load("examples/classifier.pt2"));
  for (const auto& match : find_matches(fused, "npu.linear_relu()").matches)
    std::cout << match << " returns " << match.nodes.front().value() << '\n';
}

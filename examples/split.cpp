#include <fxpart/fxpart.hpp>
#include <iostream>

int main() {
  fxpart::GraphBuilder builder;
  const auto x = builder.placeholder("x");
  const auto w = builder.parameter("w", "fc.weight");
  const auto y = builder.call("y", "aten.linear.default", {x, w});
  const auto z = builder.call("z", "aten.erf.default", {y});
  builder.output({builder.call("sum", "aten.add.Tensor", {y, z})});
  const fxpart::Graph graph = builder.build();

  const auto is_supported = [](fxpart::Node node) { return node.target() != "aten.erf.default"; };
  std::cout << to_text(fxpart::split(graph, is_supported));
}

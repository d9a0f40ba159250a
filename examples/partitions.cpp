#include <fxpart/fxpart.hpp>
#include <iostream>

int main() {
  const fxpart::Graph graph = fxpart::load("examples/classifier.pt2");
  const auto found = fxpart::get_source_partitions(graph, {"nn.Linear", "nn.ReLU"});
  for (const auto& linear : found["nn.Linear"])
    for (const auto& relu : found["nn.ReLU"])
      if (check_subgraphs_connected(linear, relu)) std::cout << linear.module_path << " feeds a ReLU\n";
}

#include <thread>

#include "fxpart/json.hpp"
#include "support.hpp"

namespace fxpart::test {
namespace {

TEST_CASE("threads that share a graph, an index, a preset and a context all get the same answers") {
  for (const char* name : {"example", "branching.strict.torch2.13", "mutating.default.torch2.13"}) {
    const Graph graph = fixture(name);
    const Context context{.rules = {.prefixes = {{"paddle.nn", "torch.nn"}}}};
    const Preset preset = builtin_preset("xnnpack");
    const Pattern pattern = Pattern::parse("relu(batch_norm?(conv2d|linear(x)))");
    const Reachability index(graph);
    const Effects effects(graph);
    const auto ask_everything = [&] {
      const std::vector<Node> all(graph.nodes().begin(), graph.nodes().end());
      nlohmann::json answers{
          graph, effects,
          // This takes turns with `context` in what the graph remembers.
          Effects(graph), list_sources(graph, context), diff(graph, graph, context), find_sites(all, context),
          get_source_partitions(graph, {"nn.Linear", "relu"}, {}, context),
          find_sequential_partitions(graph, {"linear", "relu"}, {.fusible = true}, context),
          find_matches(graph, pattern, {}, context), plan_quantization(graph, preset, {}, context),
          split(graph, [](Node node) { return node.index() % 3 != 0; }, {}, context)};
      for (const Node node : all) answers.push_back(index.reaches(all.front(), node));
      return answers.dump();
    };
    // The threads go first, so that they also meet whatever is set up on first use.
    std::vector<std::string> answers(4);
    {
      std::vector<std::thread> threads;
      threads.reserve(answers.size());
      for (std::string& answer : answers) threads.emplace_back([&] { answer = ask_everything(); });
      for (std::thread& thread : threads) thread.join();
    }
    CHECK(answers == std::vector(answers.size(), ask_everything()));
  }
}

}  // namespace
}  // namespace fxpart::test

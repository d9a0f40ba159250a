#include <algorithm>

#include "support.hpp"

namespace fxpart::test {
namespace {

std::string shown(const std::vector<Chain>& chains) {
  std::string text;
  for (const Chain& chain : chains) text += '(' + members(chain) + ')';
  return text;
}

std::string chains(const Graph& graph, const std::vector<Source>& sources,
                   const SequenceOptions& options = {}) {
  return shown(find_sequential_partitions(graph, sources, options).matches);
}

/// Tries every combination, as torchao does.
class SlowChains {
 public:
  SlowChains(const Graph& graph, const SequenceOptions& options) : graph_(graph), options_(options) {}

  std::vector<Chain> find(const std::vector<Source>& sources) {
    std::vector<Chain> all(1);
    for (const Source& source : sources) {
      std::vector<Chain> longer;
      for (const Chain& chain : all) {
        for (const SourcePartition& partition : get_source_partitions(graph_, {source}).all()) {
          longer.push_back(chain);
          longer.back().push_back(partition);
        }
      }
      all = longer;
    }
    std::erase_if(all, [&](const Chain& chain) {
      return !is_chain(chain) || (options_.non_overlapping && !take(chain));
    });
    return all;
  }

 private:
  bool take(const Chain& chain) {
    std::vector<Node> nodes;
    for (const Region& region : chain) nodes.insert(nodes.end(), region.nodes.begin(), region.nodes.end());
    if (std::ranges::find_first_of(nodes, taken_) != nodes.end()) return false;
    taken_.insert(taken_.end(), nodes.begin(), nodes.end());
    return true;
  }

  [[nodiscard]] bool breaks_an_ordering(const std::vector<Node>& merged) const {
    return !Effects(graph_).hazards(merged).empty();
  }

  /// Appends `from` and what the step passes over to `merged`.
  bool is_step(const Region& from, const Region& to, std::vector<Node>& merged) const {
    std::vector<Node> carried = from.nodes;
    bool is_read = false;
    bool escapes = false;
    for (const Node node : graph_.nodes()) {
      if (from.contains(node) || std::ranges::find_first_of(node.inputs(), carried) == node.inputs().end())
        continue;
      if (to.contains(node)) {
        is_read = true;
      } else if (options_.through_views && node.target() == "aten.view.default") {
        carried.push_back(node);
      } else {
        escapes = true;
      }
    }
    merged.insert(merged.end(), carried.begin(), carried.end());
    carried.insert(carried.end(), to.nodes.begin(), to.nodes.end());
    return is_read && (!options_.fusible || (!escapes && !breaks_an_ordering(carried)));
  }

  [[nodiscard]] bool is_chain(const Chain& chain) const {
    std::vector<Node> merged = chain.back().nodes;
    for (std::size_t i = 0; i + 1 < chain.size(); ++i) {
      for (std::size_t j = i + 1; j < chain.size(); ++j) {
        if (std::ranges::find_first_of(chain[i].nodes, chain[j].nodes) != chain[i].nodes.end()) return false;
      }
      if (!is_step(chain[i], chain[i + 1], merged)) return false;
    }
    return !options_.fusible || !breaks_an_ordering(merged);
  }

  const Graph& graph_;
  const SequenceOptions& options_;
  std::vector<Node> taken_;
};

TEST_CASE("a step may have several sources") {
  const Graph graph = fixture("example");
  const std::vector<std::vector<Source>> steps{{"nn.Linear", "nn.Conv2d"}, {"nn.ReLU", "F.hardswish"}};
  const std::vector<Chain> found = find_sequential_partitions(graph, steps).matches;
  CHECK(shown(found) == "(conv2d | hardswish)(linear | relu_2)");
  CHECK(found.at(0).at(1).source == "F.hardswish");
}

TEST_CASE("a compatibility mode chains PyTorch's own partitions") {
  const std::vector<std::vector<Source>> steps{{"nn.BatchNorm2d"}, {"nn.ReLU"}, {"nn.AdaptiveAvgPool2d"}};
  const Graph graph = fixture("example");
  CHECK(find_sequential_partitions(graph, steps).matches.empty());
  CHECK(shown(find_sequential_partitions(graph, steps, Compat::torch_2_14).matches) ==
        "(batch_norm | relu relu_1 | adaptive_avg_pool2d)");
}

TEST_CASE("sources may repeat, and chains are the same after decomposition") {
  CHECK(chains(fixture("example"), {"nn.Linear", "nn.ReLU", "nn.Linear"}) == "(linear | relu_2 | linear_1)");
  CHECK(chains(fixture("classifier.core.torch2.13"), {"linear", "relu", "linear"}, {.fusible = true}) ==
        "(permute addmm | relu_2 | permute_1 addmm_1)");
  CHECK(chains(fixture("example"), {"linear", "relu"},
               {.filter = [](Node node) { return node.name() != "relu_2"; }}) == "");
  CHECK_THROWS_AS(chains(fixture("example"), {}), QueryError);
}

TEST_CASE("a chain whose inner value escapes is not fusible, and says why") {
  const Graph graph = fixture("example");
  CHECK(chains(graph, {"hardswish", "conv2d"}) == "(hardswish | conv2d_1)");
  const Sequences result = find_sequential_partitions(graph, {"hardswish", "conv2d"}, {.fusible = true});
  CHECK(result.matches.empty());
  CHECK(result.rejected.at(0).reason == "hardswish is also read by add");
}

TEST_CASE("a chain is not fusible across a write") {
  const Graph graph = graph_of("x = input\na = sin(x)\nw = zero_(x)\nb = neg(a)\nc = mul.Tensor(b, x)");
  CHECK(chains(graph, {"aten.neg", "aten.mul"}, {.fusible = true}) == "(b | c)");
  const Sequences result =
      find_sequential_partitions(graph, {"aten.sin", "aten.neg", "aten.mul"}, {.fusible = true});
  CHECK(result.matches.empty());
  CHECK(result.rejected.at(0).reason == Contains("w writes the storage of x after a reads it"));
}

TEST_CASE("chains step over quantization and views when asked") {
  const Graph quantized = fixture("classifier.qdq.torch2.13");
  CHECK(chains(quantized, {"relu", "linear"}) == "");
  CHECK(chains(quantized, {"relu", "linear"}, {.fusible = true, .through_qdq = true}) ==
        "(relu_2 | linear_1)");
  CHECK(chains(quantized, {"adaptive_avg_pool2d", "linear"}, {.through_qdq = true}) == "");
  CHECK(chains(quantized, {"adaptive_avg_pool2d", "linear"}, {.through_qdq = true, .through_views = true}) ==
        "(adaptive_avg_pool2d | linear)");
}

TEST_CASE("dead ends cost nothing") {
  std::string text = "a0 = input\nb0 = input\n";
  for (int i = 1; i <= 60; ++i) {
    for (const char* name : {"a", "b"})
      text += name + std::to_string(i) + " = add.Tensor(a" + std::to_string(i - 1) + ", b" +
              std::to_string(i - 1) + ")\n";
  }
  std::vector<Source> sources(60, "aten.add");
  CHECK(find_sequential_partitions(graph_of(text), sources, {.non_overlapping = true}).matches.size() == 2);
  sources.emplace_back("aten.relu");
  CHECK(chains(graph_of(text), sources) == "");
}

TEST_CASE("chains agree with trying every combination") {
  std::size_t total = 0;
  for (unsigned seed = 0; seed < 800; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph = random_graph(random, 12, {"relu", "view", "add.Tensor", "relu_"});
    std::vector<Source> sources;
    for (std::size_t n = 2 + random.below(2); n > 0; --n)
      sources.emplace_back(random.pick<std::string>({"A", "B", "C", "aten.relu", "aten.add"}));
    const SequenceOptions options{
        .fusible = random.one_in(2), .through_views = random.one_in(2), .non_overlapping = random.one_in(2)};
    const std::vector<Chain> expected = SlowChains(graph, options).find(sources);
    CHECK(chains(graph, sources, options) == shown(expected));
    total += expected.size();
  }
  CHECK(total > 150);
}

}  // namespace
}  // namespace fxpart::test

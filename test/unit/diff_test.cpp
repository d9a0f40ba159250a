#include <algorithm>

#include "fxpart/json.hpp"
#include "support.hpp"

namespace fxpart::test {
namespace {

std::string changes(const Graph& before, const Graph& after) {
  std::string text;
  for (const Change& change : diff(before, after).changes) {
    text += std::string(to_string(change.kind)) + " " + change.source + " " + change.subject + ": " +
            change.before + " > " + change.after + " x" + std::to_string(change.calls.size()) + "; ";
  }
  return text;
}

std::string changes(const std::string& before, const std::string& after) {
  const std::string inputs = "x = input\ny = input\nw = parameter(w)\nv = parameter(v)\n";
  return changes(graph_of(inputs + before), graph_of(inputs + after));
}

TEST_CASE("the way of exporting is no change") {
  CHECK(changes(fixture("classifier.strict.torch2.13"), fixture("example")) == "");
  CHECK(changes(fixture("branching.strict.torch2.13"), fixture("branching.default.torch2.13")) == "");
  CHECK(changes(fixture("spellings.strict.torch2.13"), fixture("spellings.default.torch2.13")) == "");
  CHECK(changes(fixture("named.strict.torch2.13"), fixture("named.default.torch2.13")) == "");
  CHECK(changes("a = conv2d(x, w)\nreturn a",
                "z = input\nb = conv2d(x, w, None, [1, 1], groups=1)\nc = neg(z)\nreturn b") == "");
}

TEST_CASE("each kind of change is told, once, with its count") {
  CHECK(changes("a = relu(x)\nb = neg(a)\nreturn b", "b = neg(x)\nreturn b") ==
        "removed relu : aten.relu >  x1; ");
  CHECK(changes("b = neg(x)\nreturn b", "a = relu(x)\nb = neg(a)\nreturn b") ==
        "added relu :  > aten.relu x1; ");
  CHECK(changes("a = relu(x)\nreturn a", "a = relu_(x)\nreturn a") ==
        "decomposition relu : aten.relu > aten.relu_ x1; ");
  CHECK(changes("a = elu(x)\nb = elu(a)\nreturn b", "a = elu(x, 2)\nb = elu(a, alpha=2)\nreturn b") ==
        "argument elu alpha: 1 > 2 x2; ");
  CHECK(changes("a = neg(x)\nreturn a", "a = neg(x) : float16[2]\nreturn a") ==
        "dtype neg result: float32 > float16 x1; shape neg result: [4] > [2] x1; ");
  CHECK(changes("a = neg(x) @ m lib.A\nreturn a", "a = neg(x) @ m lib.B\nreturn a") ==
        "module_class neg : A > B x1; ");
  CHECK(changes("a = sub.Tensor(x, y)\nreturn a", "a = sub.Tensor(y, x)\nreturn a") ==
        "wiring sub : x, y > y, x x1; ");
  CHECK(changes("a = mm(x, w)\nb = mm(a, v)\nreturn b", "a = mm(x, w)\nb = mm(a, w)\nreturn b") ==
        "wiring mm mat2: v > w x1; ");
  CHECK(changes("a = neg(x)\nreturn a", "a = neg(x)\nreturn a, x") == Contains("output"));
}

TEST_CASE("one call more among its like is the only change") {
  const std::string tail = "b = relu(y)\nc = add.Tensor(a, b)\nreturn c";
  const Graph before =
      graph_of("x = input\ny = input\nn = neg(x)\nextra = relu(n)\na = tanh(extra)\n" + tail);
  const Diff found = diff(before, graph_of("x = input\ny = input\nn = neg(x)\na = tanh(n)\n" + tail));
  REQUIRE(found.changes.size() == 1);
  CHECK(found.changes[0].calls.at(0).before.name() == "extra");
}

TEST_CASE("decomposition and quantization show by module call") {
  const Graph plain = fixture("example");
  CHECK(changes(plain, fixture("classifier.core.torch2.13")) ==
        Contains("decomposition nn.Linear : aten.linear > aten.permute, aten.addmm x2"));
  const std::string quantized = changes(plain, fixture("classifier.qdq.torch2.13"));
  CHECK(quantized == Contains("quantization nn.Linear : float > input int8, weight int8"));
  CHECK(quantized.find("wiring") == std::string::npos);
}

TEST_CASE("renaming and reordering a random graph changes nothing, and altering a live call does") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Graph graph = random_graph(random, 12, {"relu", "neg", "sub.Tensor"});
    nlohmann::json document = graph;
    auto& list = document["nodes"].get_ref<nlohmann::json::array_t&>();
    for (std::size_t i = list.size(); i > 1; --i) std::swap(list[i - 1], list[random.below(i)]);
    CHECK(changes(graph, document.get<Graph>()) == "");

    std::vector<Node> live = ancestors(std::vector{graph.top().output});
    std::erase_if(live, [](Node node) { return !node.is_call(); });
    const std::string altered(random.pick(live).name());
    for (nlohmann::json& node : list) {
      if (node["name"] == altered) node["kwargs"]["extra"] = 1;
    }
    CHECK(changes(graph, document.get<Graph>()) == Contains("extra"));
  }
}

}  // namespace
}  // namespace fxpart::test

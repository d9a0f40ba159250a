// The conveniences that a pass is written with.

#include <ranges>
#include <sstream>
#include <vector>

#include "support.hpp"

namespace fxpart::test {
namespace {

Graph quantized_conv() {
  return graph_of(R"(
    x = input : float32[2, 4]
    w = parameter(conv.weight)
    d = quantized_decomposed.dequantize_per_tensor.default(w, 1, 0)
    a = conv2d(x, d)
    b = conv2d(a, d, None, groups=4)
    parts = split.Tensor(b, 1) : tuple
    first = getitem(parts, 0)
    return first)");
}

TEST_CASE("a node has a producer and a role") {
  const Graph graph = quantized_conv();
  CHECK(graph.at("first").producer() == graph.at("parts"));
  CHECK(graph.at("a").producer() == graph.at("a"));
  CHECK(role_of(graph.at("a")) == Role::compute);
  CHECK(role_of(graph.at("d")) == Role::dequantize);
  CHECK(role_of(graph.at("first")) == Role::view);
  CHECK(!role_of(graph.at("x")));
}

TEST_CASE("an argument is found by name, however it is passed") {
  const Graph graph = quantized_conv();
  CHECK(argument_of(graph.at("a"), "groups") == Argument(1));
  CHECK(argument_of(graph.at("b"), "groups") == Argument(4));
  CHECK(graph.at("b").resolve(argument_of(graph.at("b"), "weight").value_or(Argument())) == graph.at("d"));
  CHECK(!argument_of(graph.at("a"), "grups"));
  CHECK(!argument_of(graph.at("x"), "groups"));

  const Graph custom = graph_of("x = input\n y = my.op.default(x)\n return y");
  Context context;
  CHECK(!argument_of(custom.at("y"), "n", context));
  context.schemas.add(Schema::parse("my::op(Tensor x, int n=3) -> Tensor"));
  CHECK(argument_of(custom.at("y"), "n", context) == Argument(3));
}

TEST_CASE("ranges of nodes run backwards, and tables are keyed by node") {
  static_assert(std::ranges::bidirectional_range<NodeRange>);
  const Graph graph = quantized_conv();
  NodeMap<int> height(graph, 1);
  for (const Node node : graph.nodes() | std::views::reverse) {
    for (const Node user : node.users()) height[node] = std::max(height[node], height[user] + 1);
  }
  CHECK(height[graph.at("w")] == 7);
  const NodeRange users = graph.at("d").users();
  CHECK(names(std::vector<Node>(users.rbegin(), users.rend())) == "b a");

  NodeMap<bool> marked(graph);
  bool& mark = marked[graph.at("a")];
  mark = true;
  CHECK(marked[graph.at("a")]);
  CHECK(!marked[graph.at("b")]);
}

TEST_CASE("nodes, regions and values go to a stream") {
  const Graph graph = quantized_conv();
  const Node x = graph.at("x");
  std::ostringstream out;
  out << x << ' ' << x.op() << ' ' << x.value() << ' ' << Node() << ' ' << Role::view << ' '
      << Argument::list({1, "a"}) << ' ' << find_matches(graph, "conv2d(conv2d())").matches.at(0);
  CHECK(out.str() == "x placeholder float32[2, 4] <null> view [1, 'a'] {a, b}");
}

}  // namespace
}  // namespace fxpart::test

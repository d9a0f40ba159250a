#include <thread>

#include "support.hpp"

namespace fxpart::test {
namespace {

std::string names_in(NodeRange range) { return names(std::vector<Node>(range.begin(), range.end())); }

TEST_CASE("inputs are distinct and in order of appearance, lists and keywords included") {
  const Graph graph = graph_of(R"(
    a = input
    b = input
    c = input
    y = cat([b, a, b], out=c)
    z = add.Tensor(y, y))");
  CHECK(names_in(graph.at("y").inputs()) == "b a c");
  CHECK(names_in(graph.at("y").users()) == "z");
  CHECK(to_string(graph.at("y").args().front(), graph.at("y")) == "[b, a, b]");
}

TEST_CASE("nodes may be added in any order, and keep a valid one") {
  CHECK(names_in(graph_of("return z\nz = neg(y)\nu = neg(x)\ny = relu(x)\nx = input").nodes()) ==
        "x u y z output");
  CHECK(names_in(graph_of("x = input\nb = neg(x)\na = neg(x)\nw = input").nodes()) == "x b a w");
}

TEST_CASE("the builder names what breaks an invariant") {
  const auto refusal = [](const char* text) {
    return message_of<InputError>([&] { return graph_of(text); });
  };
  CHECK(refusal("y = relu(ghost)") == "node 'y': it reads 'ghost', which is missing from the graph");
  CHECK(refusal("x = input\nx = input") == Contains("node 'x': duplicate name"));
  CHECK(refusal("z = neg(a)\na = neg(c)\nb = neg(a)\nc = neg(b)") ==
        "node 'a': it lies on a cycle: a -> b -> c -> a");
  CHECK(refusal("a = neg(a)") == Contains("cycle: a -> a"));
  CHECK(refusal("x = input\nreturn x\nreturn x") == Contains("already has an output"));
  CHECK(refusal("x = input\nreturn x\ny = neg(output)") == Contains("reads the output node"));

  GraphBuilder builder;
  builder.nested("body").call("y", "aten.neg.default", {builder.placeholder("x")});
  CHECK_THROWS_WITH_AS(builder.build(), "node 'y' of graph 'body': it reads a node of another graph",
                       InputError);
}

TEST_CASE("nested graphs come depth first by first use, and inherit state") {
  GraphBuilder top;
  const auto run = [](GraphBuilder& builder, const std::string& name, const Argument& operand) {
    const Argument body = builder.add({.name = name + "_attr", .op = Op::get_attr, .target = name});
    builder.call(name + "_call", "torch.ops.higher_order.wrap", {body, operand});
  };
  top.nested("late").placeholder("p");
  GraphBuilder early = top.nested("early");
  early.nested("inner").placeholder("p");
  run(early, "inner", early.placeholder("p"));
  run(top, "early", top.parameter("w", "fc.weight"));
  run(top, "late", top.placeholder("x"));
  const Graph graph = top.build();

  REQUIRE(graph.subgraphs().size() == 4);
  CHECK(graph.subgraphs()[2].path == "early.inner");
  CHECK(graph.subgraphs()[3].path == "late");
  CHECK(graph.at("early.inner:p").state() == State{StateKind::parameter, "fc.weight"});
  CHECK_FALSE(graph.at("late:p").is_state());
  CHECK_FALSE(graph.at("late_attr").is_state());
  CHECK(graph.at("late_call").target() == "higher_order.wrap");
  CHECK(graph.at("inner_call").subgraph().path == "early");
  CHECK(message_of<QueryError>([&] { return graph.at("p"); }) ==
        Contains("early:p or early.inner:p or late:p"));
  CHECK(message_of<QueryError>([&] { return graph.at("late_cal"); }) == Contains("did you mean late_call"));
}

TEST_CASE("a graph owns its text, and nodes outlive any one copy of it") {
  Graph copy;
  Node node;
  {
    GraphBuilder builder;
    std::string name = "a_name_too_long_for_the_small_string_buffer";
    builder.placeholder(name, Value::tensor(std::string("torch.int8"), {2, 3}));
    name.assign(name.size(), '?');
    const Graph graph = builder.build();
    node = graph.nodes().front();
    copy = graph;
  }
  CHECK(node.name() == "a_name_too_long_for_the_small_string_buffer");
  CHECK(to_string(node.value()) == "int8[2, 3]");
}

TEST_CASE("byte counts follow the dtype and never overflow") {
  CHECK(Value::tensor("bfloat16", {3, 5}).bytes() == 30);
  CHECK(Value::tensor("float8_e4m3fn", {3}).bytes() == 3);
  CHECK(Value::tensor("bool", {}).bytes() == 1);
  CHECK(Value::tensor("float64", {1LL << 40, 1LL << 40}).bytes() == std::numeric_limits<std::int64_t>::max());
}

TEST_CASE("nothing recurses on the length of a graph") {
  constexpr std::size_t length = 60'000;
  GraphBuilder builder;
  builder.call("end", "aten.neg.default", {builder.reference("n0")});
  for (std::size_t i = 0; i < length; ++i) {
    builder.call("n" + std::to_string(i), i % 2 == 0 ? "aten.view.default" : "aten.relu_.default",
                 {builder.reference("n" + std::to_string(i + 1))});
  }
  builder.placeholder("n" + std::to_string(length));
  const Graph graph = builder.build();
  const std::vector<Node> first{graph.nodes().front()};
  const std::vector<Node> last{graph.at("n0")};
  CHECK(find_path(first, last).size() == length + 1);
  CHECK(Reachability(graph).reaches(first.front(), last.front()));
  CHECK(Effects(graph).storage_groups().front().size() == length + 1);
  CHECK(split(graph, [](Node node) { return node.target() == "aten.view.default"; }).partitions.size() ==
        length / 2);
  const Pattern all = Pattern::parse("neg(view|relu*(x))");
  CHECK(find_matches(graph, all).matches.at(0).nodes.size() == length + 1);
}

TEST_CASE("threads may share a graph") {
  const Graph graph = fixture("example");
  std::vector<std::string> answers(4);
  {
    std::vector<std::thread> threads;
    threads.reserve(answers.size());
    for (std::string& answer : answers) {
      threads.emplace_back([&] { answer = members(get_source_partitions(graph, {"nn.ReLU"}).all()); });
    }
    for (std::thread& thread : threads) thread.join();
  }
  CHECK(answers == std::vector<std::string>(4, "relu | relu_1 | relu_2"));
}

}  // namespace
}  // namespace fxpart::test

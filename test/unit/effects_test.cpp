#include "support.hpp"

namespace fxpart::test {
namespace {

std::string pairs(std::span<const Effect> effects) {
  std::string text;
  for (const Effect& effect : effects)
    text += effect.node.qualified_name() + '>' + std::string(effect.input.name()) + ' ';
  return text;
}

std::string mutated(const Effects& effects) {
  std::string text;
  for (const Mutation& mutation : effects.mutations())
    text += mutation.input.qualified_name() + " by " + names(mutation.writers) + "; ";
  return text;
}

std::string ordered(std::span<const Ordering> orderings) {
  std::string text;
  for (const Ordering& ordering : orderings)
    text += ordering.before.qualified_name() + '<' + ordering.after.qualified_name() + ' ';
  return text;
}

TEST_CASE("a write through a view orders the readers of its base") {
  const Graph graph = fixture("mutating.default.torch2.13");
  const Effects effects(graph);
  CHECK(pairs(effects.writes()) == "add_>slice_1 relu_>select ");
  CHECK(names(effects.storage_groups().at(1)) == "linear select relu_");
  CHECK(ordered(effects.orderings()) == "relu_<tanh ");
  CHECK(mutated(effects) == "b_steps by add_; ");
  const Connectivity merge = connectivity(graph, nodes(graph, "linear"), nodes(graph, "tanh"));
  CHECK(merge.mergeable);
  CHECK(to_string(merge.hazards.at(0)) == "relu_ writes the storage of linear before tanh reads it");
}

TEST_CASE("a traced graph's layers and methods have effects without schemas") {
  GraphBuilder builder;
  const auto layer = [&](std::string_view name, std::string_view type, const Argument& input,
                         Argument::Dict kwargs) {
    return builder.add({.name = name,
                        .op = Op::call_module,
                        .target = name,
                        .args = {input},
                        .kwargs = std::move(kwargs),
                        .meta = {.nn_module_stack = {{name, name, type}}}});
  };
  const Argument x = builder.placeholder("x");
  const Argument same = layer("same", "torch.nn.Identity", x, {});
  const Argument dense =
      builder.add({.name = "dense", .op = Op::call_method, .target = "contiguous", .args = {same}});
  layer("pure_", "torch.nn.ReLU", x, {{"inplace", false}});
  layer("act", "torch.nn.ReLU", dense, {{"inplace", true}});
  const Graph graph = builder.build();
  const Effects effects(graph);
  CHECK(pairs(effects.writes()) == "act>dense ");
  CHECK(pairs(effects.aliases()) == "same>x dense>same act>dense ");
  CHECK(ordered(effects.orderings()) == Contains("pure_<act"));
}

TEST_CASE("a function without a schema writes its out argument") {
  GraphBuilder builder;
  const Argument x = builder.placeholder("x");
  builder.add(
      {.name = "sin", .target = "torch.sin", .args = {x}, .kwargs = {{"out", builder.placeholder("y")}}});
  const Graph graph = builder.build();
  const Effects effects(graph);
  CHECK(pairs(effects.writes()) == "sin>y ");
  CHECK(pairs(effects.aliases()) == "sin>y ");
}

TEST_CASE("the input check of an unlifted module is a known operator") {
  GraphBuilder builder;
  builder.add(
      {.name = "check", .op = Op::call_module, .target = "_guards_fn", .args = {builder.placeholder("x")}});
  const Graph graph = builder.build();
  CHECK(Effects(graph).unknown_operators().empty());
  CHECK(get_source_partitions(graph, {"nn.Linear"}).notes.empty());
}

TEST_CASE("mutations are held against the signature") {
  CHECK(Effects(fixture("mutating.default.torch2.13")).contradictions().at(0) ==
        Contains("add_ writes the buffer steps"));
  CHECK(Effects(fixture("mutating.core.torch2.13")).contradictions().empty());
  CHECK(Effects(graph_of("x = input\ny = relu_(x)")).contradictions().empty());
  const Graph lying = load_buffer(
      R"({"mutations": [{"node": "x", "target": "x"}, {"node": "x", "target": "gone"}], "nodes": [{"name": "x", "op": "placeholder"}]})");
  CHECK(Effects(lying).contradictions().at(0) == Contains("returns it unchanged"));
  CHECK(Effects(lying).contradictions().at(1) == Contains("no such input"));
}

TEST_CASE("lists, out arguments and several results follow the schema") {
  const Graph graph = graph_of(R"(
    x = input
    y = input
    v = input
    i = input
    s = split.Tensor(x, 1) : tuple
    s0 = getitem(s, 0)
    f = aten._foreach_add_.Scalar([s0, y], 1) : tuple
    m = max.dim_max(x, 0, max=v, max_values=i) : tuple
    m0 = getitem(m, 0)
    m1 = getitem(m, 1))");
  const Effects effects(graph);
  CHECK(mutated(effects) == "x by f; y by f; v by m; i by m; ");
  CHECK(effects.may_alias(graph.at("m1"), graph.at("i")));
  CHECK_FALSE(effects.may_alias(graph.at("m0"), graph.at("m1")));
}

TEST_CASE("what schemas leave out depends on the arguments") {
  const Effects effects(graph_of(R"(
    x = input
    mean = buffer(mean)
    var = buffer(var)
    a = batch_norm(x, None, None, mean, var, False)
    b = batch_norm(x, None, None, mean, var, True)
    c = dropout(a, 0.5, False)
    d = dropout(b, 0.5, True))"));
  CHECK(pairs(effects.writes()) == "b>mean b>var ");
  CHECK(effects.writes().front().basis == Basis::implicit);
  CHECK(pairs(effects.aliases()) == "c>a ");
}

TEST_CASE("an operator without a schema is reported, and judged by its name") {
  const Graph graph =
      graph_of("x = input\ny = input\na = lib.scale_.default(x, y)\nb = lib.fill.default(x, y)");
  CHECK(Effects(graph).unknown_operators().size() == 2);
  CHECK(pairs(Effects(graph).writes()) == "a>x ");
  Context context;
  context.schemas.add(Schema::parse("lib::fill(Tensor a, Tensor(b!) b) -> ()"));
  CHECK(pairs(Effects(graph, context).writes()) == "a>x b>y ");
  CHECK(Effects(graph, context).unknown_operators().size() == 1);

  const Graph traced = load_buffer(R"({"nodes": [{"name": "x", "op": "placeholder"},
    {"name": "a", "op": "call_function", "target": "_operator.and_", "args": [{"node": "x"}, 1]},
    {"name": "b", "op": "call_method", "target": "view", "args": [{"node": "x"}]},
    {"name": "c", "op": "call_function", "target": "_operator.iadd", "args": [{"node": "b"}, 1]}]})");
  CHECK(mutated(Effects(traced)) == "x by c; ");
}

TEST_CASE("writes and aliases pass through nested graphs, both ways") {
  GraphBuilder top;
  GraphBuilder body = top.nested("body");
  const Argument p = body.placeholder("p");
  const Argument q = body.placeholder("q");
  const Argument r = body.placeholder("r");
  body.call("write", "aten.zero_.default", {p});
  body.output({body.call("read", "aten.sin.default", {q}), body.call("same", "aten.view.default", {r})});
  const Argument x = top.placeholder("x");
  const Argument y = top.placeholder("y");
  const Argument z = top.placeholder("z");
  const Argument view = top.call("view", "aten.view.default", {x});
  const Argument graph_attr = top.add({.name = "body", .op = Op::get_attr, .target = "body"});
  const Argument call =
      top.call("call", "higher_order.wrap_with_set_grad_enabled", {false, graph_attr, x, view, y});
  top.call("fresh", "aten.add_.Tensor", {top.call("first", "operator.getitem", {call, 0}), z});
  top.call("late", "aten.relu_.default", {top.call("second", "operator.getitem", {call, 1})});
  const Effects effects(top.build());
  CHECK(mutated(effects) == "x by call; y by late; ");
  CHECK(ordered(effects.orderings()) == Contains("body:write<body:read"));
}

TEST_CASE("the result of an unknown call may alias every argument") {
  const Effects effects(
      graph_of("x = input\ny = input\na = lib.pick.default(x, y)\nb = sin(y)\nc = relu_(a)"));
  CHECK(pairs(effects.aliases()) == "a>x a>y c>a ");
  CHECK(effects.aliases().front().basis == Basis::assumed);
  CHECK(ordered(effects.orderings()) == "b<c ");
}

TEST_CASE("an unknown call whose result nothing reads is taken to write") {
  const Effects effects(graph_of("x = input\na = lib.store.default(x) : tuple\nb = sin(x)\nreturn b"));
  CHECK(mutated(effects) == "x by a; ");
  CHECK(ordered(effects.orderings()) == "a<b ");
}

TEST_CASE("storage numbers join values, and show a result without a schema to be fresh") {
  GraphBuilder builder;
  const Argument x = builder.add({.name = "x", .op = Op::placeholder, .storage = 1});
  builder.add({.name = "tied", .op = Op::placeholder, .storage = 1});
  builder.add({.name = "copy", .op = Op::call_method, .target = "float", .args = {x}, .storage = 2});
  builder.add({.name = "same", .op = Op::call_method, .target = "sin", .args = {x}, .storage = 1});
  builder.add({.name = "declared", .target = "aten.reshape.default", .args = {x}, .storage = 3});
  const Graph graph = load_buffer(to_graph_json(builder.build()));
  CHECK(names(Effects(graph).storage_groups().at(0)) == "x tied same declared");
}

TEST_CASE("an operator without its overload does what the overloads that fit do") {
  GraphBuilder builder;
  const Argument x = builder.placeholder("x");
  builder.add({.name = "pure", .target = "aten.add", .args = {x, x}});
  builder.add(
      {.name = "into", .target = "aten.add", .args = {x, x}, .kwargs = {{"out", builder.placeholder("y")}}});
  const Graph graph = builder.build();
  CHECK(pairs(Effects(graph).writes()) == "into>y ");
}

TEST_CASE("a tuple that is read whole holds the storage of its items") {
  const Effects effects(graph_of(R"(
    x = input
    parts = split_copy.Tensor(x, 1) : tuple
    first = getitem(parts, 0)
    again = getitem(parts, 0)
    whole = cat(parts)
    write = relu_(first))"));
  CHECK(ordered(effects.orderings()) == "whole<write ");
  CHECK(names(effects.storage_groups().at(0)) == "parts first again write");
}

TEST_CASE("draws and collectives keep their order, each among themselves") {
  const Effects effects(graph_of(R"(
    x = input
    a = rand_like(x)
    idle = dropout(x, 0.5, False)
    plain = scaled_dot_product_attention(x, x, x)
    first = _c10d_functional.all_reduce.default(x)
    b = dropout(x, 0.5, True)
    second = _c10d_functional.all_reduce.default(x))"));
  CHECK(ordered(effects.orderings()) == "a<b first<second ");
  CHECK(to_string(effects.orderings().front()) == "b draws random numbers after a does");
  CHECK(effects.orderings().back().kind == Ordering::Kind::collective);
}

TEST_CASE("a function or a leaf module of the user's keeps its place among the draws") {
  GraphBuilder builder;
  const Argument x = builder.placeholder("x");
  builder.call("a", "torchvision.ops.stochastic_depth.stochastic_depth", {x});
  builder.call("b", "lib.pure.default", {x});
  builder.add({.name = "c", .op = Op::call_module, .target = "noise", .args = {x}});
  builder.call("d", "aten.rand_like.default", {x});
  CHECK(ordered(Effects(builder.build()).orderings()) == "a<c c<d ");
}

TEST_CASE("a mutation that only the signature declares is reported") {
  CHECK(mutated(Effects(fixture("mutating.core.torch2.13"))) == Contains("b_steps by "));
}

TEST_CASE("orderings around switches agree with ordering every call against every switch") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    INFO(seed);
    Random random(seed);
    GraphBuilder builder;
    std::vector<Argument> values{builder.placeholder("x")};
    for (int i = 0; i < 10; ++i) {
      const std::string name = "n" + std::to_string(i);
      if (random.one_in(3)) {
        builder.call(name, "torch._C._set_grad_enabled", {true});
      } else {
        values.push_back(builder.call(name, "aten.add.Tensor", {random.pick(values), random.pick(values)}));
      }
    }
    const Graph graph = builder.build();
    Matrix found = edge_matrix(graph);
    Matrix expected = found;
    const Effects effects(graph);
    for (const Ordering& ordering : effects.orderings())
      found[ordering.before.index()][ordering.after.index()] = true;
    for (const Node a : calls_of(graph)) {
      for (const Node b : calls_of(graph)) {
        if (a < b && (a.inputs().empty() || b.inputs().empty())) expected[a.index()][b.index()] = true;
      }
    }
    CHECK(closure_of(found) == closure_of(expected));
  }
}

TEST_CASE("orderings and hazards agree with ordering every pair") {
  std::size_t hazardous = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph = random_graph(random, 10, {"relu", "view", "add.Tensor", "relu_", "add_.Tensor"});
    const Effects effects(graph);
    Matrix edges = edge_matrix(graph);
    for (const Ordering& ordering : effects.orderings())
      edges[ordering.before.index()][ordering.after.index()] = true;
    CHECK(closure_of(edges) == closure_of(edges_and_orderings(graph)));

    const std::vector<Node> merged = random_calls(random, graph, 5);
    CHECK(effects.may_alias(merged.front(), merged.back()) ==
          (storage_of(merged.front()) == storage_of(merged.back())));
    if (has_detour(edge_matrix(graph), merged)) continue;
    CHECK(effects.hazards(merged).empty() == !has_detour(edges_and_orderings(graph), merged));
    hazardous += effects.hazards(merged).size();
  }
  CHECK(hazardous > 20);
}

}  // namespace
}  // namespace fxpart::test

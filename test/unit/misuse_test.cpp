// Code that compiles cleanly either works or is refused. AddressSanitizer judges the lifetimes.

#include <memory>
#include <optional>
#include <ranges>
#include <sstream>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "support.hpp"

namespace fxpart::test {
namespace {

Graph small_layer(std::string_view activation = "relu") {
  return graph_of(
      "x = input\n w = parameter(fc.weight)\n y = linear(x, w, None) @ fc torch.nn.Linear\n"
      "z = " +
      std::string(activation) + "(y)\n return z");
}

TEST_CASE("partitions of a temporary graph keep it alive") {
  std::string seen;
  for (const SourcePartition& partition : get_source_partitions(small_layer(), {"nn.Linear"})["nn.Linear"])
    seen += names(partition.nodes) + " " + names(partition.params) + " " + std::string(partition.module_path);
  CHECK(seen == "y w fc");

  const Region one = get_source_partitions(small_layer(), {"nn.Linear"}).all().at(0);
  CHECK(names(one.input_nodes) == "x");
  const Chain chain = find_sequential_partitions(small_layer(), {"nn.Linear", "aten.relu"}).matches.at(0);
  CHECK(members(chain) == "y | z");
  const Region made = make_region({small_layer().at("z")});
  CHECK(names(made.input_nodes) == "y");
}

TEST_CASE("a tree, explained matches and a diff of temporary graphs keep them alive") {
  const CallTree tree = call_tree(small_layer());
  CHECK(tree.calls.at(1).module_path == "fc");
  const ExplainedMatches found = explain_matches(small_layer(), Pattern::parse("tanh(_)"));
  CHECK(found.unmatched.at(0).node.name() == "y");
  const Diff difference = diff(small_layer(), small_layer("tanh"));
  CHECK(difference.changes.front().calls.at(0).before.name() == "z");
  CHECK(difference.changes.back().calls.at(0).after.name() == "z");
}

TEST_CASE("a drawing refuses nodes of two graphs") {
  const Graph one = small_layer();
  const Graph other = small_layer();
  const std::vector<Cluster> foreign{{"box", {other.at("y")}}};
  CHECK_THROWS_AS(to_dot(std::vector{one.at("y"), other.at("z")}), QueryError);
  CHECK_THROWS_AS(to_dot(std::vector{one.at("y")}, foreign), QueryError);
}

TEST_CASE("every other result of a temporary graph keeps it alive") {
  const Match match = find_matches(small_layer(), "relu(inner: linear())").matches.at(0);
  CHECK(match["inner"].name() == "y");
  const Miss miss = find_matches(small_layer(), "relu(tanh())").nearest_misses.at(0);
  CHECK(miss.anchor.name() == "z");
  const Split nothing_delegated = split(small_layer(), [](Node /*node*/) { return false; });
  CHECK(nothing_delegated.fallbacks.at(0).node.name() == "y");
  const QuantReport nothing_quantized = plan_quantization(small_layer(), Preset{});
  CHECK(nothing_quantized.unquantized.at(0).node.name() == "y");
  const Summary summary = summarize(small_layer());
  CHECK(names(summary.inputs) == "x");
}

TEST_CASE("results about given nodes outlive the graph's last copy") {
  std::optional<Graph> graph = small_layer();
  const Connectivity joined = connectivity(*graph, nodes(*graph, "x"), nodes(*graph, "z"));
  graph = small_layer();
  const Violation violation = validate_partitions(*graph, {nodes(*graph, "x")}).at(0);
  graph = graph_of("x = input\n a = neg(x)\n b = sin(a)\n c = add(a, b)\n return c");
  const Violation cycle = validate_partitions(*graph, {nodes(*graph, "a c")}).at(0);
  graph = small_layer();
  const Explanation explanation = explain_match(*graph, "relu(tanh())", graph->at("z"));
  graph.reset();
  const Sites sites = find_sites(std::vector{small_layer().at("y"), small_layer().at("z")});

  CHECK(names(joined.path) == "x y z");
  CHECK(names(violation.nodes) == "x");
  CHECK(cycle.nodes.at(0).is_call());
  CHECK(explanation.miss.value_or(Miss{}).anchor.name() == "z");
  CHECK(names(sites.no_stack) == "y z");
}

TEST_CASE("mutations, compatible partitions and a split request keep a temporary graph alive") {
  const Mutation mutation = Effects(graph_of("x = input\n y = relu_(x)\n return y")).mutations().at(0);
  CHECK(names(mutation.writers) == "y");
  const auto& [input, writers] = mutation;
  CHECK(input.name() == "x");

  const SourcePartition linear =
      get_source_partitions(small_layer(), {"nn.Linear"}, Compat::torch_2_14).all().at(0);
  CHECK(linear.nodes.back().name() == "y");
  const SplitRequest request = SupportRules{.keep_sources = {"nn.Linear"}}.for_graph(small_layer());
  CHECK(request.support(request.options.keep_together.at(0).nodes.at(0)).supported);
}

TEST_CASE("a loop over a range of a temporary keeps it alive") {
  std::string seen;
  for (const Node node : small_layer().nodes()) seen += node.name();
  CHECK(seen == "xwyzoutput");
  for (const Node node : small_layer().user_inputs()) seen = node.name();
  CHECK(seen == "x");
  for (const Node node : ModuleSelection{.modules = {"fc"}}.select(small_layer())) seen = node.name();
  CHECK(seen == "y");
  for (const Effect& write : Effects(small_layer("relu_")).writes()) seen = write.node.name();
  CHECK(seen == "z");
  for (const std::vector<Node>& group : Effects(small_layer("relu_")).storage_groups()) seen = names(group);
  CHECK(seen == "y z");
  for (const Node node : small_layer().nodes() | std::views::reverse) seen = node.name();
  CHECK(seen == "x");
  for (const Subgraph& subgraph : small_layer().subgraphs()) seen = names(subgraph.placeholders);
  CHECK(seen == "x w");
  for (const std::string_view target : small_layer().targets()) seen = target;
  CHECK(seen == "aten.relu.default");
  std::istringstream file(R"([["y"]])");
  for (const std::vector<Node>& partition : load_partitions(file, small_layer())) seen = names(partition);
  CHECK(seen == "y");
}

TEST_CASE("a result lets go of what it keeps alive, which never makes it unequal") {
  std::weak_ptr<const int> watched;
  std::optional<Region> region = Region{};
  {
    const auto owner = std::make_shared<const int>();
    watched = owner;
    region->keep_alive = KeepAlive(owner);
  }
  CHECK(!watched.expired());
  CHECK(*region == Region{});
  region.reset();
  CHECK(watched.expired());
}

TEST_CASE("results are still aggregates with the released structured bindings") {
  const Graph graph = small_layer();
  Region region{nodes(graph, "y"), nodes(graph, "x"), nodes(graph, "y"), nodes(graph, "w")};
  CHECK(region == make_region(nodes(graph, "y")));
  auto& [calls, inputs, outputs, params] = region;
  static_assert(std::is_same_v<decltype(calls), std::vector<Node>>);
  CHECK(names(params) == "w");
  inputs.clear();
  CHECK(region.input_nodes.empty());

  const auto [changes, notes] = diff(graph, small_layer("tanh"));
  CHECK(changes.size() == 2);
  const auto [partitions, fallbacks, schedules, conflicts, delegated, bytes, unknown] =
      split(graph, [](Node /*node*/) { return true; });
  static_assert(std::is_same_v<decltype(delegated), const std::size_t>);
  CHECK(delegated == 2);
}

TEST_CASE("a builder refuses the ids of another graph") {
  const Graph graph = small_layer();
  GraphBuilder builder;
  builder.placeholder("w");
  const Argument x = builder.placeholder("x");
  CHECK(message_of<InputError>([&] { return builder.add(graph.at("y").spec()); }) ==
        Contains("node 'y': it reads a node of another graph"));
  CHECK(!builder.contains("y"));

  GraphBuilder other;
  other.placeholder("a");
  other.placeholder("b");
  CHECK_THROWS_AS(other.call("y", "aten.cat.default", {Argument::list({x})}), InputError);
  CHECK_THROWS_AS(other.add({.name = "y", .target = "aten.neg.default", .kwargs = {{"self", x}}}),
                  InputError);

  CHECK(builder.build().size() == 2);
  CHECK_THROWS_AS(builder.output({x}), InputError);
}

TEST_CASE("specs whose ids mean the same nodes are still taken") {
  const Graph graph = small_layer();
  GraphBuilder builder;
  for (const Node node : graph.nodes()) builder.add(node.spec());
  CHECK(diff(graph, builder.build()).changes.empty());
}

TEST_CASE("a copy reads its inputs by name, or what a map gives") {
  const Graph graph = small_layer();
  GraphBuilder builder;
  builder.copy(graph.at("w"));
  Argument x = builder.copy(graph.at("x"));
  builder.copy(graph.at("y"));
  NodeSpec changed = builder.spec_for(graph.at("z"), [&](Node /*input*/) { return x; });
  changed.target = "aten.tanh.default";
  builder.add(std::move(changed));
  const Graph copy = builder.build();
  CHECK(to_string(Argument::list(copy.at("y").args()), copy.at("y")) == "[x, w, None]");
  CHECK(copy.at("y").meta() == graph.at("y").meta());
  CHECK(copy.at("w").is_state());
  CHECK(copy.at("z").inputs().front().name() == "x");
  CHECK(copy.at("z").target() == "aten.tanh.default");
}

TEST_CASE("a default argument outlives a temporary schema") {
  const Graph graph = graph_of("x = input\n w = input\n y = conv2d(x, w)\n return y");
  const Node conv = graph.at("y");
  const Argument* groups = Schemas().find(conv.target()).value_or(Schema{}).argument(conv, "groups");
  const Argument* bias = Schema::parse("my::op(Tensor a, Tensor b, str c='own') -> Tensor").argument(conv, 2);
  REQUIRE(groups != nullptr);
  REQUIRE(bias != nullptr);
  CHECK(*groups == Argument(1));
  CHECK(*bias == Argument("own"));
}

TEST_CASE("questions about a graph refuse another graph's nodes") {
  const Graph graph = small_layer();
  const Graph twin = small_layer();
  const Node own = graph.at("y");
  CHECK(graph.contains(own));
  CHECK(own.graph().contains(graph.at("z")));
  CHECK(message_of<QueryError>([&] { return Effects(graph).may_alias(own, twin.at("z")); }) ==
        "node 'z' belongs to another graph");

  for (const Node foreign : {twin.at("z"), Node()}) {
    const std::vector<Node> here{own};
    const std::vector<Node> there{foreign};
    const std::vector<Node> mixed{own, foreign};
    const auto reaches = [&](Node from, Node to) { return Reachability(graph).reaches(from, to); };
    CHECK(!graph.contains(foreign));
    message_of<QueryError>([&] { return Effects(graph).may_alias(foreign, own); });
    message_of<QueryError>([&] { return Effects(graph).hazards(there); });
    message_of<QueryError>([&] { return reaches(own, foreign); });
    message_of<QueryError>([&] { return reaches(foreign, own); });
    message_of<QueryError>([&] { return connectivity(graph, there, there); });
    message_of<QueryError>([&] { return is_direct(here, there); });
    message_of<QueryError>([&] { return find_path(here, there); });
    message_of<QueryError>([&] { return find_detour(mixed); });
    message_of<QueryError>([&] { return ancestors(mixed); });
    message_of<QueryError>([&] { return neighborhood(mixed); });
    message_of<QueryError>([&] { return make_region(mixed); });
    message_of<QueryError>([&] { return check_subgraphs_connected(Region{here}, Region{there}); });
    message_of<QueryError>([&] { return partition_graph(std::vector{Region{here}, Region{there}}); });
    message_of<QueryError>(
        [&] { return split(graph, [](Node /*node*/) { return true; }, {.keep_together = {Region{there}}}); });
    message_of<QueryError>([&] { return extract(graph, Region{.nodes = there}); });
    message_of<QueryError>([&] { return explain_match(graph, "relu()", foreign); });
    message_of<QueryError>([&] { return validate_partitions(graph, {there}); });
    message_of<QueryError>([&] { return SupportRules{}.for_graph(graph).support(foreign); });
    message_of<QueryError>([&] { return NodeMap<int>(graph)[foreign]; });
  }
  message_of<QueryError>([&] { return find_sites(std::vector{own, Node()}); });
}

}  // namespace
}  // namespace fxpart::test

#include <algorithm>

#include "listing.hpp"

namespace fxpart::test {
namespace {

/// Moves the region, as a block, to just before `before`, and looks for an edge that then points backwards.
bool is_safe_place(const Graph& graph, const Matrix& edges, const Region& region, Node before) {
  const auto time_of = [&](Node node) {
    return region.contains(node) ? (2 * before.index()) : (2 * node.index()) + 1;
  };
  for (const Node from : graph.nodes()) {
    for (const Node to : graph.nodes()) {
      if (edges[from.index()][to.index()] && time_of(from) > time_of(to)) return false;
    }
  }
  return true;
}

TEST_CASE("the place for a region is the one that trying every place gives") {
  std::size_t moved = 0;
  std::size_t refused = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph =
        random_graph(random, 12, {"relu", "sub.Tensor", "neg", "view", "relu_", "add_.Tensor"});
    const Matrix edges = edges_and_orderings(graph);
    const Region region = make_region(random_calls(random, graph, 7));
    Node expected;
    for (const Node before : graph.nodes()) {
      const bool is_nearer = !expected || before <= region.nodes.back();
      if (is_nearer && is_safe_place(graph, edges, region, before)) expected = before;
    }
    const Place place = Places(graph).for_replacement(region);
    REQUIRE(place.before == expected);
    CHECK(place.reason.empty() == static_cast<bool>(place));
    if (!place) ++refused;
    if (place && place.before != region.nodes.back()) ++moved;
  }
  CHECK(moved > 50);
  CHECK(refused > 50);
}

TEST_CASE("places that are taken one after another are safe together") {
  std::size_t moved = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph = random_graph(random, 14, {"relu", "sub.Tensor", "neg", "view", "relu_"});
    Places places(graph);
    // By node: the gap, and then the turn within it. A node that stays comes last in its gap.
    constexpr std::size_t turns = 20;
    NodeMap<std::pair<std::size_t, std::size_t>> times(graph);
    for (const Node node : graph.nodes()) times[node] = {node.index(), turns};
    for (std::size_t turn = 0; turn < turns; ++turn) {
      const Region region = make_region({random.pick(calls_of(graph)), random.pick(calls_of(graph))});
      const Place place = places.for_replacement(region);
      if (!place) continue;
      places.take(region, place);
      ++moved;
      for (const Node node : region.nodes) times[node] = {place.before.index(), turn};
    }
    const Matrix edges = edges_and_orderings(graph);
    for (const Node from : graph.nodes()) {
      for (const Node to : graph.nodes()) {
        if (edges[from.index()][to.index()]) REQUIRE(times[from] <= times[to]);
      }
    }
  }
  CHECK(moved > 800);
}

TEST_CASE("a refused place names both of its bounds") {
  const auto reason = [](std::string_view text, std::string_view members) {
    const Graph graph = graph_of(text);
    return Places(graph).for_replacement(make_region(nodes(graph, members))).reason;
  };
  CHECK(reason("x = input\n y = clone(x)\n g = sigmoid(y)\n w = relu_(y)\n m = mul.Tensor(w, g)\n return m",
               "g m") ==
        "the new calls must come after w (m reads w) and before w (w writes the storage of y after g reads "
        "it)");
  CHECK(reason("x = input\n a = rand_like(x)\n b = rand_like(x)\n c = rand_like(a)\n return b, c", "a c") ==
        Contains("b draws random numbers after a does"));
  CHECK(
      reason("x = input\n a = neg(x)\n s = torch._C._set_grad_enabled(False) : tuple\n b = neg(a)\n return b",
             "a b") == Contains("s switches a mode"));
}

TEST_CASE("a new call reads its inputs before anything writes them") {
  const Graph graph =
      graph_of("x = input\n a = neg(x)\n w = relu_(a)\n b = sin(x)\n c = cos(b)\n return c, w");
  const Places places(graph);
  CHECK(places.for_call(nodes(graph, "b"), nodes(graph, "c")).before == graph.at("c"));
  CHECK(places.for_call(nodes(graph, "a"), nodes(graph, "c")).before == graph.at("w"));
  CHECK(places.for_call(nodes(graph, "a b"), nodes(graph, "c")).reason ==
        "the new calls must come after b (they read it) and before w (it writes a, which they read)");
}

TEST_CASE("neighbouring regions are replaced in either order") {
  const Graph graph = graph_of(
      "x = input\n silu = sigmoid(x)\n a = mul.Tensor(x, silu) @ act test.A\n g = sigmoid(a)\n"
      "b = mul.Tensor(a, g)\n return b");
  std::vector<Match> matches = find_matches(graph, "mul(x, sigmoid(x))").matches;
  for (int turn = 0; turn < 2; ++turn, std::ranges::reverse(matches)) {
    Editor editor(graph);
    for (const Match& match : matches)
      CHECK(editor.replace(match, {editor.call({"aten.silu.default", {editor[match["x"]]}})}));
    const Edited edited = editor.commit();
    CHECK(listing_of(edited.graph) == "silu_1 = silu(x); silu_2 = silu(silu_1); return [silu_2]");
    CHECK(edited.nodes[graph.at("x")] == edited.graph.at("x"));
    CHECK(edited.nodes[graph.at("a")].module_path() == "act");
    CHECK(edited.nodes[graph.at("a")].value() == graph.at("a").value());
    CHECK_FALSE(edited.nodes[graph.at("g")]);
  }
}

TEST_CASE("a call is put between a node and some or all of its readers") {
  const Graph graph = graph_of("x = input\n a = neg(x)\n b = sin(a)\n c = cos(a)\n return b, c");
  const Node a = graph.at("a");
  Editor all(graph);
  all.call({"aten.tanh.default", {all[a]}});
  CHECK(all.replace_uses(a, all.call({"aten.round.default", {all[a]}})).before == graph.at("b"));
  CHECK(listing_of(all.commit().graph) ==
        "a = neg(x); round_1 = round(a); b = sin(round_1); c = cos(round_1); return [b, c]");

  Editor some(graph);
  CHECK(some.replace_uses(a, some.call({"aten.relu.default", {some[a]}}), nodes(graph, "c")));
  some.insert(some.call({"aten._print.default", {"here"}}), graph.at("b"));
  CHECK(listing_of(some.commit().graph) ==
        "a = neg(x); _print = _print('here'); b = sin(a); relu = relu(a); c = cos(relu); return [b, c]");
  CHECK(some.replace_uses(a, some[graph.at("c")]).reason == Contains("must come after c"));
}

TEST_CASE("a call with several results brings all its getitem calls") {
  const Graph graph = graph_of("x = input\n a = msort(x)\n return a");
  Editor editor(graph);
  const Argument sort = editor.call({"aten.sort.default", {editor[graph.at("x")]}});
  const Argument values = editor.call({"operator.getitem", {sort, 0}});
  editor.call({"operator.getitem", {sort, 1}, {}, Value::tensor("int64", {4})});
  CHECK(editor.replace(make_region(nodes(graph, "a")), {values}));
  const Graph edited = editor.commit().graph;
  CHECK(listing_of(edited) ==
        "sort = sort(x); getitem = operator.getitem(sort, 0); getitem_1 = operator.getitem(sort, 1); return "
        "[getitem]");
  CHECK(to_string(edited.at("getitem").value()) == "float32[4]");
  CHECK(to_string(edited.at("getitem_1").value()) == "int64[4]");
}

TEST_CASE("the editor refuses what makes no sense, and stays as it was") {
  const Graph graph = graph_of("x = input\n w = parameter(w)\n a = mul.Tensor(x, w)\n b = sin(a)\n return b");
  const Graph other = graph_of("p = input\n q = neg(p)\n return q");
  Editor editor(graph);
  Editor stranger(graph);
  const Argument x = editor[graph.at("x")];
  const Region region = make_region(nodes(graph, "a b"));
  const auto refusal = [](const auto& action) { return message_of<QueryError>(action); };
  const auto bad_call = [&](const NewCall& call) { return refusal([&] { editor.call(call); }); };
  const Argument foreign = stranger.call({"aten.neg.default", {x}});
  editor.call({"aten.neg.default", {x}});
  CHECK(bad_call({"aten.neg.default", {foreign}}) == Contains("another editor"));
  CHECK(bad_call({"aten.neg.default", other.at("q").args()}) == Contains("another graph"));
  CHECK(bad_call({"aten.neg", {x}}) == "aten.neg lacks its overload; write aten.neg.default or aten.neg.out");
  CHECK(bad_call({"aten.sigmod.default", {x}}) == Contains("did you mean sigmoid"));
  CHECK(bad_call({"aten.neg.default", {x, 1}}) == Contains("takes 1 argument by position, not 2"));
  CHECK(refusal([&] { return editor[other.at("p")]; }) == Contains("graph"));
  CHECK(refusal([&] { editor.erase(graph.at("x")); }) ==
        "x is an input of its graph, so it cannot be erased");
  CHECK(refusal([&] { editor.insert(x, graph.at("b")); }) == Contains("only a call"));
  CHECK(refusal([&] { editor.replace(region, {x, x}); }) == Contains("has 1 output (b), and 2 results"));
  CHECK(refusal([&] { editor.replace(region, {editor[graph.at("a")]}); }) ==
        Contains("reads a, which it erases"));
  const Argument unknown = editor.call({"aten.flip.default", {x, Argument::list({0})}});
  CHECK(refusal([&] { editor.replace(region, {editor.call({"aten.neg.default", {unknown}})}); }) ==
        Contains("the value of aten.flip.default cannot be inferred"));
  CHECK(editor.replace(region, {editor.call({"aten.isnan.default", {x}})}).reason ==
        "b is float32[4], and the replacement gives bool[4]");
  CHECK(listing_of(editor.commit().graph) == listing_of(graph));

  editor.erase(graph.at("w"));
  CHECK(message_of<InputError>([&] { return editor.commit(); }) == "node 'a': it reads 'w', which is erased");
  CHECK(editor.replace(region, {editor.call({"aten.sin.default", {x}})}));
  CHECK(editor.replace(region, {x}).reason == "a is replaced or erased already");
  CHECK(editor.commit().graph.size() == 3);

  stranger.insert(stranger.call({"aten.neg.default", {stranger[graph.at("b")]}}), graph.at("a"));
  CHECK(message_of<InputError>([&] { return stranger.commit(); }) ==
        "node 'neg': it reads 'b', which does not come before it");
}

TEST_CASE("an operator without a schema may return its argument") {
  const Graph graph = graph_of("x = input\n a = neg(x)\n b = relu_(a)\n c = sin(b)\n return c");
  const auto place_for = [&](const char* name, const Context& context) {
    Editor editor(graph, context);
    return editor.replace(make_region({graph.at(name)}),
                          {editor.call({"npu.f.default", graph.at(name).args()})});
  };
  CHECK(place_for("c", {}));
  CHECK(place_for("a", {}).reason == Contains("no schema of npu.f.default says otherwise"));
  Context context;
  context.schemas.add(Schema::parse("npu::f(Tensor x) -> Tensor"));
  CHECK(place_for("a", context));
}

TEST_CASE("the signature follows a renamed output, and keeps the state that it names") {
  const Graph graph = fixture("mutating.core.torch2.13");
  const std::vector<DeclaredMutation> declared =
      graph.provenance().mutations.value_or(std::vector<DeclaredMutation>());
  REQUIRE_FALSE(declared.empty());
  const Node old = graph.at(declared.front().node);
  Editor editor(graph);
  CHECK(editor.replace(make_region({old}),
                       {editor.call({std::string(old.target()), old.args(), old.kwargs()})}));
  const Edited edited = editor.commit();
  std::vector<DeclaredMutation> expected = declared;
  expected.front().node = edited.nodes[old].name();
  CHECK(expected.front().node != old.name());
  CHECK(edited.graph.provenance().mutations == expected);
  for (const Node state : graph.top().placeholders) {
    if (!state.is_state() || std::ranges::count(declared, state.state().name, &DeclaredMutation::target) == 0)
      continue;
    CHECK(message_of<QueryError>([&] { editor.erase(state); }) == Contains("the signature names"));
  }
}

TEST_CASE("a commit without changes copies the graph exactly") {
  for (const char* name : {"branching.strict.torch2.13", "tied.default.torch2.13", "layer.subclass.torch2.13",
                           "loss.joint.torch2.13", "dynamic.core.torch2.13"}) {
    const Graph graph = fixture(name);
    CHECK(to_graph_json(Editor(graph).commit().graph) == to_graph_json(graph));
  }
}

TEST_CASE("a long chain of replacements by their own inputs is followed once") {
  constexpr std::size_t links = 20'000;
  GraphBuilder builder;
  Argument last = builder.call("n", "aten.neg.default", {builder.placeholder("x")});
  for (std::size_t i = 0; i < links; ++i)
    last = builder.call("n" + std::to_string(i), "aten.clone.default", {last});
  builder.output({last});
  const Graph graph = builder.build();
  Editor editor(graph);
  for (const Node node : graph.nodes()) {
    if (node.target() == "aten.clone.default") REQUIRE(editor.replace(make_region({node}), node.args()));
  }
  CHECK(listing_of(editor.commit().graph) == "n = neg(x); return [n]");
}

}  // namespace
}  // namespace fxpart::test

// Operators inside auto_functionalized and with_effects.

#include <algorithm>
#include <array>

#include "support.hpp"

namespace fxpart::test {
namespace {

/// Three ways to say `y = my.store(cache, relu(x), 3)`, where `store` writes `cache`.
constexpr std::array wrapped_stores{
    "w = higher_order.auto_functionalized(torch.ops.my.store.default, cache=c, value=r, k=3)",
    "w = higher_order.auto_functionalized_v2(torch.ops.my.store.default, value=r, k=3, _cache_base_index=1, "
    "_cache_slice_dim=0, _all_bases=[x, c])",
    "w = higher_order.with_effects(token, torch.ops.my.store.default, c, r, k=3)",
};

Graph graph_around(const std::string& call) {
  return graph_of("token = input\n x = input\n c = buffer(cache)\n r = relu(x)\n" + call +
                  " : tuple\n y = getitem(w, 1)\n t = tanh(y)\n return t");
}

Context with_schema(std::string_view text) {
  Context context;
  context.schemas.add(Schema::parse(text));
  return context;
}

TEST_CASE("a wrapped call is its operator to sources, patterns and support") {
  for (const std::string call : wrapped_stores) {
    for (const Context& context :
         {Context(), with_schema("my::store(Tensor(a!) cache, Tensor value, int k) -> Tensor")}) {
      INFO(call);
      const Graph graph = graph_around(call);
      CHECK(members(get_source_partitions(graph, {"my.store"}, {}, context).all()) == "w y");
      CHECK(std::ranges::count(list_sources(graph, context), "my.store", &SourceCount::source) == 1);
      CHECK(matches(graph, "tanh(my.store(_, relu(), k=3))", {}, context) == "r w y t");
      CHECK(matches(graph, "store(relu(), _)", {}, context).empty());
      CHECK(matches(graph, "my.store(k=4)", {}, context).empty());
      const Matches found = find_matches(graph, Pattern::parse("store(a)"), {}, context);
      CHECK(found.matches.at(0)["a"].name() == "c");

      SupportRules rules;
      rules.unsupported.push_back({.operators = {"my.store"}});
      const SplitRequest request = rules.for_graph(graph, context);
      CHECK(request.warnings.empty());
      const Split result = split(graph, request.support, request.options, context);
      REQUIRE(result.fallbacks.size() == 1);
      CHECK(result.fallbacks.front().node.name() == "w");
    }
  }
}

TEST_CASE("a wrapper still answers to its own name, with its own arguments") {
  const Graph graph = graph_around(wrapped_stores.back());
  CHECK(members(get_source_partitions(graph, {"higher_order.with_effects"}).all()) == "w y");
  CHECK(matches(graph, "with_effects(_, _, _, relu())") == "r w y");
}

TEST_CASE(
    "the order of a wrapped operator's arguments is assumed only without a schema, and a note says so") {
  const Graph graph = graph_around(wrapped_stores[1]);
  CHECK(find_matches(graph, Pattern::parse("store(_, relu())")).notes.at(0) == Contains("cache, value, k"));
  CHECK(find_matches(graph, Pattern::parse("store(value=relu())")).notes.empty());

  const Context context = with_schema("my::store(Tensor value, Tensor(a!) cache, int k, int mode=7) -> ()");
  const Matches found = find_matches(graph, Pattern::parse("store(relu(), _, mode=7)"), {}, context);
  CHECK(members(found.matches) == "r w y");
  CHECK(found.notes.empty());
}

TEST_CASE("written lists and absent tensors come out of _all_bases") {
  const Graph graph = graph_around(
      "w = higher_order.auto_functionalized_v2(torch.ops.my.fill.default, _outs_length=2, "
      "_outs_0_base_index=1, "
      "_outs_1_base_index=0, _mask_base_index=None, _bad_base_index=9, _all_bases=[r, c])");
  const Matches found = find_matches(graph, Pattern::parse("fill(outs=[a, relu()], mask=None, bad=None)"));
  REQUIRE(members(found.matches) == "r w y");
  CHECK(found.matches.front()["a"].name() == "c");
}

TEST_CASE("rules rename a wrapped operator, and a wrapper that names none is itself") {
  const Context context{.rules = {.names = {{"my.store", "aten.copy_.default"}}}};
  const Graph graph = graph_around(wrapped_stores.back());
  for (const char* source : {"aten.copy_", "op:my.store"})
    CHECK(members(get_source_partitions(graph, {source}, {}, context).all()) == "w y");
  CHECK(matches(graph_around("w = higher_order.with_effects(token)"), "with_effects(a)") == "w y");
}

}  // namespace
}  // namespace fxpart::test

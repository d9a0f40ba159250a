// A graph remembers its operators and effects for the rules and schemas that it was last asked with.

#include <cstddef>
#include <optional>

#include "support.hpp"

namespace fxpart::test {
namespace {

Graph custom_call() { return graph_of("x = input\n y = my.op.default(x)\n z = neg(x)\n return y, z"); }

TEST_CASE("effects are computed once for a graph and equal contexts") {
  const Graph graph = graph_of("x = input\n y = relu_(x)\n return y");
  const Effects first(graph);
  const Effects second(graph, Context{.log = {.level = LogLevel::debug}});
  REQUIRE(first.writes().size() == 1);
  CHECK(first.writes().data() == second.writes().data());

  const Graph shared = custom_call();
  const auto polls_to_split = [&] {
    std::size_t polls = 0;
    split(shared, [](Node /*node*/) { return true; }, {}, {.cancellation = {[&] { ++polls; }}});
    return polls;
  };
  const std::size_t with_effects = polls_to_split();
  CHECK(polls_to_split() < with_effects);
}

TEST_CASE("a context that changes between calls changes the answers, and earlier ones stand") {
  const Graph graph = custom_call();
  std::optional<Context> context = Context{};
  context->schemas.add(Schema::parse("my::op(Tensor x) -> Tensor"));
  const Effects before(graph, *context);
  context->schemas.add(Schema::parse("my::op(Tensor(a!) x) -> Tensor(a!)"));
  CHECK(Effects(graph, *context).writes().size() == 1);
  CHECK(before.writes().empty());

  CHECK(find_matches(graph, "aten.relu(x)", {}, *context).matches.empty());
  context->rules.names.push_back({"my.op", "aten.relu"});
  CHECK(find_matches(graph, "aten.relu(x)", {}, *context).matches.size() == 1);

  // What the graph remembers must not point into the first context.
  const Context copy = *context;
  context.reset();
  CHECK(find_matches(graph, "aten.relu(self=x)", {}, copy).matches.size() == 1);
  CHECK(find_matches(graph, "aten.relu(x)").matches.empty());
}

TEST_CASE("a callback may ask about the same graph under another context") {
  const Graph graph = custom_call();
  Context writing;
  writing.schemas.add(Schema::parse("my::op(Tensor(a!) x) -> Tensor(a!)"));
  const auto ask_too = [&] { CHECK(Effects(graph, writing).writes().size() == 1); };
  CHECK(Effects(graph, {.cancellation = {ask_too}}).writes().empty());
  CHECK(Effects(graph, writing).unknown_operators().empty());
}

}  // namespace
}  // namespace fxpart::test

#include <algorithm>

#include "support.hpp"

namespace fxpart::test {
namespace {

/// Few choices, so that nodes are often equal, or differ in one field only.
NodeSpec random_spec(Random& random) {
  const auto word = [&] { return random.pick<std::string_view>({"", "a", "b"}); };
  NodeSpec spec{.target = "lib.f.default", .args = {1}};
  if (random.one_in(4)) spec.kwargs.emplace_back("k", 2);
  if (random.one_in(4)) spec.arg_names.push_back(word());
  if (random.one_in(4)) spec.storage = 7;
  spec.value = {.kind = random.pick<ValueKind>({ValueKind::tensor, ValueKind::size}), .dtype = word()};
  if (!random.one_in(3)) spec.value.shape.emplace(random.below(2), Dim{random.below(2), word()});
  if (random.one_in(2)) spec.meta.torch_fn = {word(), word()};
  for (std::size_t n = random.below(3); n > 0; --n) spec.meta.source_fn_stack.push_back({word(), "f"});
  for (std::size_t n = random.below(4); n > 0; --n) spec.meta.nn_module_stack.push_back({"k", word(), "C"});
  spec.meta.stack_trace = word();
  spec.meta.custom = word();
  return spec;
}

TEST_CASE("sharing: each node gives back its spec, and equal values and stacks have one address") {
  Random random(1);
  GraphBuilder builder;
  std::vector<NodeSpec> specs;
  for (std::size_t i = 0; i < 200; ++i) {
    const std::string name = "n" + std::to_string(i);
    NodeSpec spec = specs.emplace_back(random_spec(random));
    spec.name = name;
    builder.add(std::move(spec));
  }
  const Graph graph = builder.build();
  const auto fields = [](const NodeSpec& spec) {
    return std::tie(spec.target, spec.args, spec.kwargs, spec.arg_names, spec.value, spec.meta, spec.storage);
  };
  for (const Node node : graph.nodes()) {
    const NodeSpec& given = specs[node.index()];
    const NodeSpec& kept = node.spec();
    CHECK((fields(kept) == fields(given)));
    CHECK((node.meta() == given.meta));
    CHECK(&node.spec() == &kept);
    CHECK(std::ranges::all_of(graph.nodes(), [&](Node other) {
      const NodeSpec& theirs = specs[other.index()];
      const MetadataView a = node.meta_view();
      const MetadataView b = other.meta_view();
      return (&node.value() == &other.value()) == (given.value == theirs.value) &&
             (a.nn_module_stack.data() == b.nn_module_stack.data()) ==
                 (given.meta.nn_module_stack == theirs.meta.nn_module_stack) &&
             (a.source_fn_stack.data() == b.source_fn_stack.data()) ==
                 (given.meta.source_fn_stack == theirs.meta.source_fn_stack);
    }));
  }
}

}  // namespace
}  // namespace fxpart::test

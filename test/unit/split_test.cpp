#include "fxpart/json.hpp"
#include "splits.hpp"
#include "support.hpp"

namespace fxpart::test {
namespace {

Support all_but(std::string name) {
  return [target = "aten." + std::move(name) + '.'](Node node) { return !node.target().starts_with(target); };
}

std::string reasons(const Split& split) {
  std::string text;
  for (const auto& [node, reason] : split.fallbacks) text += node.qualified_name() + ": " + reason + '\n';
  return text;
}

TEST_CASE("a read stays on its side of a write that falls back") {
  const Graph graph = graph_of(
      "x = input\ny = neg(x)\nearly = sin(y)\nv = select.int(y, 0, 0)\nw = zero_(v)\nlate = "
      "mul.Tensor(early, y)\nreturn late");
  const Split result = split(graph, all_but("zero_"));
  CHECK(members(result.partitions) == "y early v | late");
  const Schedule& schedule = result.schedules.front();
  CHECK(schedule.order.at(1).node.name() == "w");
  CHECK(schedule.fewest == 2);
  CHECK(schedule.proof.size() == 3);
  CHECK(reasons(result) == "w: aten.zero_.default is not supported\n");
  CHECK(result.delegated_calls == 4);
}

TEST_CASE("of the smallest splits, one that moves few bytes is taken") {
  const Graph graph = graph_of(R"(
    x = input
    big = repeat(x) : float32[1000]
    a = erf(big)
    b = neg(a)
    c = erf(b)
    small = sum(big) : float32[]
    wide = expand(small) : float32[500]
    d = add.Tensor(c, wide)
    return d)");
  CHECK(members(split(graph, all_but("erf")).partitions) == "big small | b | wide d");
}

TEST_CASE("a getitem goes with its producer, and a higher-order call with its graphs") {
  const Graph tuple = graph_of("x = input\nm = max.dim(x, 0) : tuple\nv = getitem(m, 0)\ny = neg(v)");
  CHECK(members(split(tuple, all_but("max")).partitions) == "y");
  CHECK(members(split(tuple, all_but("neg")).partitions) == "m v");

  const Graph graph = fixture("branching.strict.torch2.13");
  const Split result = split(graph, all_but("relu"));
  CHECK(reasons(result) == Contains("cond: it runs true_graph_0:relu, which falls back"));
  CHECK(members(result.partitions) ==
        "sin linear getitem sum_1 gt | submod_1:linear | true_graph_0:linear | false_graph_0:cos");
  CHECK(result.schedules.size() == 4);
}

TEST_CASE("regions stay whole, fall back whole, or are reported with their cycle") {
  const Graph graph =
      graph_of("x = input\na = neg(x)\nb = sin(x)\nc = cos(a)\nd = tanh(b)\ne = erf(c)\nf = relu(e)");
  const auto keep = [&](const char* first, const char* second) {
    return split(graph, all_but("erf"),
                 {.keep_together = {make_region(nodes(graph, first)), make_region(nodes(graph, second))}});
  };
  CHECK(members(keep("a b", "d f").partitions) == "a b c | d f");
  CHECK(reasons(keep("a c", "c e")) == Contains("a: it is kept together with e, which falls back"));

  const Split crossed = keep("a d", "b c");
  CHECK(crossed.conflicts.at(0).regions == std::vector<std::size_t>{0, 1});
  CHECK(names(crossed.conflicts.at(0).cycle) == "a c b d");
  CHECK(members(crossed.partitions) == "f");

  const Split around = keep("c f", "b d");
  CHECK(names(around.conflicts.at(0).cycle) == "c e f");
  CHECK(members(around.partitions) == "a b d");
}

TEST_CASE("partitions can be made connected, or large enough") {
  const Graph graph = graph_of("x = input\na = neg(x)\nb = sin(a)\nc = cos(x)\nreturn b, c");
  CHECK(members(split(graph, all_but("erf")).partitions) == "a b c");
  CHECK(members(split(graph, all_but("erf"), {.connected = true}).partitions) == "a b | c");
  const Split large = split(graph, all_but("erf"), {.min_size = 2, .connected = true});
  CHECK(members(large.partitions) == "a b");
  CHECK(reasons(large) == "c: its partition would have 1 call, fewer than the minimum of 2\n");
}

TEST_CASE("the operator that would remove most partitions comes first") {
  const Graph graph = graph_of(
      "x = input\na = neg(x)\nb = erf(a)\nc = neg(b)\nd = erf(c)\ne = neg(d)\nf = cos(e)\ng = neg(f)\nh = "
      "abs(g)");
  const auto suggestions =
      suggest_operators(graph, [](Node node) { return node.target() == "aten.neg.default"; });
  CHECK(
      nlohmann::json(suggestions).dump() ==
      R"([{"calls":2,"operator":"aten.erf","partitions":2},{"calls":1,"operator":"aten.cos","partitions":3},{"calls":1,"operator":"aten.abs","partitions":4}])");
}

TEST_CASE("a support file selects by operator, dtype, rank, module and pattern") {
  const Graph graph = fixture("example");
  const Split result = split_with_file(graph, R"j({
    "supported": ["aten.linear", {"operator": "conv2d", "module": "block"}, {"operator": "aten.relu", "rank": 4},
                  {"operator": "add", "dtype": "int8"}, {"pattern": "batch_norm(conv2d(x))"}, {"module": "pool"}],
    "unsupported": [{"module": "head.2", "reason": "the logits stay on the host"}]})j");
  CHECK(reasons(result) ==
        "conv2d: aten.conv2d.default is supported only in block\n"
        "hardswish: aten.hardswish.default is supported only in pool\n"
        "add: aten.add.Tensor is supported only for int8, and add is float32[1, 4, 6, 6]\n"
        "flatten: aten.flatten.using_ints is supported only in pool\n"
        "relu_2: aten.relu.default is supported only for rank 4, and relu_2 is float32[1, 8]\n"
        "linear_1: the logits stay on the host\n");
  CHECK(split_with_file(graph, R"({"unsupported": {"rank": 2}})").fallbacks.size() == 4);
  CHECK(split_with_file(graph, R"({"unsupported": "aten.add", "keep_together": {"sources": "Residual"}})")
            .fallbacks.size() == 6);
  CHECK(
      split_with_file(
          graph, R"j({"unsupported": "batch_norm", "keep_together": {"patterns": "batch_norm(conv2d(x))"}})j")
          .fallbacks.size() == 2);
  CHECK(SupportRules{.unsupported = {{.operators = {"aten.rleu"}}}}.for_graph(graph).warnings.at(0) ==
        Contains("did you mean aten.relu"));

  const Graph quantized = fixture("classifier.qdq.torch2.13");
  CHECK(split_with_file(quantized, R"({"unsupported": "aten.add", "keep_together": {"qdq": true}})")
            .fallbacks.size() == 5);
}

TEST_CASE("validation names the cycle, the hazard or the misplaced node") {
  const Graph graph = fixture("mutating.default.torch2.13");
  CHECK(validate_partitions(graph, {nodes(graph, "linear select"), nodes(graph, "tanh")}).empty());
  const Violation hazard = validate_partitions(graph, {nodes(graph, "linear select tanh")}).at(0);
  CHECK(hazard.kind == Violation::Kind::hazard);
  CHECK(hazard.message == Contains("relu_ writes the storage of linear before tanh reads it"));
  const Violation cycle = validate_partitions(graph, {nodes(graph, "linear relu_")}).at(0);
  CHECK(cycle.message ==
        "the partitions form a cycle: linear (partition 0) -> select -> relu_ (partition 0) -> linear");
  CHECK(validate_partitions(graph, {nodes(graph, "tanh"), nodes(graph, "tanh")}).at(0).message ==
        Contains("in both"));
  CHECK(validate_partitions(graph, {nodes(graph, "x")}).at(0).kind == Violation::Kind::membership);
}

}  // namespace
}  // namespace fxpart::test

// Captured constants, conditions on sizes, and the values of a quantized graph.

#include <fmt/format.h>

#include "fxpart/json.hpp"
#include "support.hpp"

namespace fxpart::test {
namespace {

/// `relu` of a tensor of 3 by `rows`, which is symbolic if it has a range.
Graph relu_of_rows(std::int64_t rows, const std::optional<SizeRange>& range = {}) {
  Value value = Value::tensor("float32", {});
  value.shape = {Dim{3}, Dim{rows, range ? "s0" : ""}};
  GraphBuilder builder;
  const Argument x = builder.add({.name = "x", .op = Op::placeholder, .value = value});
  builder.add({.name = "y", .target = "aten.relu.default", .args = {x}});
  Provenance provenance;
  if (range) provenance.ranges = {*range};
  return builder.build(provenance);
}

TEST_CASE("name: _ captures constants, lists and defaults") {
  const Graph graph = graph_of(R"(
    x = input
    y = input
    a = add.Tensor(x, 0.5)
    b = add.Tensor(a, 0.5)
    c = add.Tensor(b, y)
    joined = cat([c, x])
    return joined)");
  const Match sum = find_matches(graph, "add(add(x, eps), eps: _)").matches.at(0);
  CHECK(names(sum.nodes) == "a b");
  CHECK(*sum.argument("eps") == Argument(0.5));
  CHECK(!sum["eps"]);
  CHECK(find_matches(graph, "cat([add(b, other: _), ...])").matches.at(0)["other"].name() == "y");
  const nlohmann::json joined = find_matches(graph, "cat(parts: _, dim=axis: _)").matches.at(0);
  CHECK(joined["arguments"].dump() == R"({"axis":0,"parts":[{"node":"c"},{"node":"x"}]})");
  CHECK(explain_match(graph, "add(add(a, k: _), k)", graph.at("c"), {.commutative = false})
            .miss.value_or(Miss())
            .reason == "k must be one value, and is both 0.5 and y");
  CHECK(matches(graph, "add(x, bare)") == "c");
  CHECK(matches(graph, "cat(_, dmi=axis: _)").empty());
}

TEST_CASE("conditions on sizes") {
  const Graph graph = relu_of_rows(16);
  for (const char* holds :
       {"size[0]=3", "size[-1]%8=0", "size<=16", "size!=1", "numel=48", "numel%16=0", "static"})
    CHECK_MESSAGE(matches(graph, fmt::format("relu(x{{{}}})", holds)) == "y", std::string(holds));
  for (const char* fails : {"size[1]=3", "size[2]!=1", "size%8=0", "size!=3", "numel>48", "!static"})
    CHECK_MESSAGE(matches(graph, fmt::format("relu(x{{{}}})", fails)).empty(), std::string(fails));
  CHECK(find_matches(graph, "relu(x{size[-1]%5=0})").nearest_misses.at(0).reason ==
        "x is float32[3, 16], and the pattern needs size[-1]%5=0");
  for (const char* wrong :
       {"rank[0]=1", "size[x]=1", "size%0=1", "size=1.5", "numel[0]=1", "static=1", "dtype%2=int8"})
    CHECK_THROWS_AS(Condition::parse(wrong), PatternError);
}

TEST_CASE("a condition on a symbolic size holds only if it does at every allowed value") {
  Random random(12);
  for (int round = 0; round < 150; ++round) {
    const auto least = static_cast<std::int64_t>(3 + random.below(4));
    const auto most = least + static_cast<std::int64_t>(random.below(3));
    const bool is_total = random.one_in(2);
    const std::string pattern =
        fmt::format("relu(x{{{}{}{}}})", is_total ? "numel" : random.pick<std::string>({"size", "size[1]"}),
                    random.pick<std::string>({"=", "!=", "<", "<=", ">", ">="}),
                    (2 + random.below(8)) * (is_total ? 3 : 1));
    bool holds_always = true;
    for (std::int64_t rows = least; rows <= most; ++rows)
      holds_always = holds_always && !matches(relu_of_rows(rows), pattern).empty();
    CHECK_MESSAGE(matches(relu_of_rows(least, SizeRange{"s0", least, most}), pattern).empty() != holds_always,
                  pattern);
  }
  CHECK(matches(relu_of_rows(4, SizeRange{"s0", 2, {}}), "relu(x{size[1]<100})").empty());
  CHECK(matches(relu_of_rows(4, SizeRange{"s0", 2, 8}), "relu(x{size[1]>=2})").empty());
  CHECK(matches(relu_of_rows(4, SizeRange{"s0", 2, 8}), "relu(x{!static})") == "y");
}

TEST_CASE("support files take conditions on sizes, and refuse a call where they cannot tell") {
  const auto refusal = [](const Graph& graph, const char* list, const char* where) {
    const SupportRules rules =
        parse_support(fmt::format(R"({{"{}": [{{"operator": "relu", "where": "{}"}}]}})", list, where));
    return rules.for_graph(graph).support(graph.at("y")).reason;
  };
  const Graph fixed = graph_of("x = input : float32[3, 16]\ny = relu(x) : float32[3, 16]\nreturn y");
  CHECK(refusal(fixed, "supported", "static, size[-1]%8=0, dtype=torch.float32").empty());
  CHECK(refusal(fixed, "supported", "static, numel<=32") ==
        Contains("only for numel<=32, and y is float32[3, 16]"));
  CHECK(refusal(fixed, "unsupported", "size[1]>16").empty());
  const Graph quantized = graph_of(
      "x = input\nw = parameter(w) : int8[4, 64]\nd = quantized_decomposed.dequantize_per_tensor.default(w) "
      ": float32[4, 64]\n"
      "y = relu(x, d)\nreturn y");
  CHECK(refusal(quantized, "supported", "numel<=4").empty());
  const Graph open = relu_of_rows(4, SizeRange{"s0", 2, {}});
  CHECK(refusal(open, "supported", "size<=16") == Contains("x is float32[3, s0]"));
  CHECK(refusal(open, "unsupported", "size[1]>16") == Contains("unsupported for float32[3, s0]"));
  CHECK(refusal(relu_of_rows(4, SizeRange{"s0", 2, 16}), "unsupported", "size[1]>16").empty());
  const Graph bare = R"({"nodes": [{"name": "x", "op": "placeholder"},
    {"name": "y", "op": "call_function", "target": "aten.relu.default", "args": [{"node": "x"}]}]})"_json
                         .get<Graph>();
  CHECK(refusal(bare, "supported", "static") == Contains("x is a value of unknown type"));
  CHECK(refusal(bare, "unsupported", "rank>4") == Contains("unknown type"));
  CHECK(message_of<InputError>([&] { return refusal(fixed, "supported", "users=1"); }) ==
        "supported[0].where: users=1 is no condition on a tensor's type or shape; write it in a pattern");
}

TEST_CASE("conditions on readers and on broadcasting") {
  const Graph graph = graph_of(R"(
    x = input
    one = input : float32[1]
    a = neg(x)
    b = neg(x)
    same = mul.Tensor(b, a)
    wide = mul.Tensor(a, one)
    c = relu(b)
    return same, wide, c)");
  CHECK(matches(graph, "mul(p, q){!broadcasts}") == "same");
  CHECK(matches(graph, "mul(p, q){broadcasts}") == "wide");
  CHECK(matches(graph, "neg(p){user=relu}") == "b");
  CHECK(matches(graph, "neg(p){user!=relu}") == "a");
  CHECK(matches(graph, "mul(neg(p){earliest, shared}, q)") == "a same");
}

TEST_CASE("the dequantize nodes of one tensor are one value") {
  const Graph graph = graph_of(R"(
    x = input
    y = neg(x)
    q = quantized_decomposed.quantize_per_tensor.default(y, 0.5)
    d1 = quantized_decomposed.dequantize_per_tensor.default(q, 0.5)
    d2 = quantized_decomposed.dequantize_per_tensor.default(q, 0.5)
    s = sigmoid(d1)
    silu = mul.Tensor(d2, s)
    p = quantized_decomposed.quantize_per_tensor.default(x, 0.5)
    e1 = quantized_decomposed.dequantize_per_tensor.default(p, 0.5)
    e2 = quantized_decomposed.dequantize_per_tensor.default(p, 0.5)
    other = quantized_decomposed.dequantize_per_tensor.default(p, 0.25)
    t = tanh(e1)
    u = erf(e2)
    unlike = mul.Tensor(e1, other)
    return silu, t, u, unlike)");
  CHECK(matches(graph, "mul(v, sigmoid(v))") == "s silu");
  CHECK(matches(graph, "mul(v, v)").empty());
  CHECK(matches(graph, "tanh(v); erf(v)") == "t u");
  CHECK(matches(graph, "mul(v: neg(x), sigmoid(v))").empty());
  CHECK(matches(graph, "mul(v: neg(x), sigmoid(v))", {.through_qdq = true}) == "y q d1 d2 s silu");
  CHECK(matches(graph, "sigmoid(neg(x))", {.through_qdq = true}).empty());
}

}  // namespace
}  // namespace fxpart::test

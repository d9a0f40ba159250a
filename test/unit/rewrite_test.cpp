#include <algorithm>

#include "listing.hpp"

namespace fxpart::test {
namespace {

/// The new graph's listing, or else why the first match was left alone.
std::string outcome_of(std::string_view graph, std::string_view pattern, std::string_view replacement,
                       std::vector<std::string> guards = {}) {
  const Rewritten result = rewrite(
      graph_of(graph), Rewrite{Pattern::parse(pattern), Expression::parse(replacement), std::move(guards)});
  const StepReport& step = result.steps.at(0);
  return step.skipped.empty() ? listing_of(result.graph) : step.skipped.front().reason;
}

std::size_t count_of_target(const Graph& graph, std::string_view target) {
  return static_cast<std::size_t>(std::ranges::count(graph.nodes(), target, &Node::target));
}

constexpr std::string_view one_relu = "x = input : float32[2, 4]\n y = relu(x) : float32[2, 4]\n return y";

TEST_CASE("an expression has calls, constants, lists, keywords, captures and names") {
  CHECK(outcome_of(one_relu, "relu(x)",
                   "aten.mul.Tensor(t: aten.tanh.default(x), aten.add.Tensor(t, 1, alpha=-2.5))") ==
        "tanh = tanh(x); add = add.Tensor(tanh, 1, alpha=-2.5); mul = mul.Tensor(tanh, add); return [mul]");
  CHECK(outcome_of(one_relu, "relu(x)", "torch.ops.aten.rms_norm.default(x, [size(x, -1)], None, 1)") ==
        "rms_norm = rms_norm(x, [4], None, 1.0); return [rms_norm]");
  CHECK(outcome_of(one_relu, "relu(x)",
                   "aten.full.default([shape(x, 0, 1), operator.mul(2, rank(x))], 0, dtype=torch.float, "
                   "device='cpu')") ==
        "full = full([2, 4], 0, dtype=torch.float32, device=cpu); return [full]");
  CHECK(outcome_of("x = input\n a = neg(x)\n y = cat([x, a], 0) : float32[8]\n return y",
                   "cat(parts: _, dim: _)", "aten.concat.default(parts, dim)") ==
        "a = neg(x); concat = concat([x, a], 0); return [concat]");
  CHECK(outcome_of("x = input\n y = linear(x, x)\n return y", "linear(x, w, b?)",
                   "aten.linear.default(w, x, b)") == "linear = linear(x, x, None); return [linear]");
}

TEST_CASE("a shared call is not computed again across a write") {
  constexpr std::string_view pattern = "mul(s: sin(a){shared}, b)";
  for (const std::string written : {"s", "x"}) {
    const std::string graph = "x = input\n y = input\n s = sin(x)\n v = view(" + written +
                              ", [4])\n w = relu_(v)\n z = mul.Tensor(s, y)\n return z, s";
    CHECK(outcome_of(graph, pattern, "aten.mul.Tensor(aten.sin.default(a), b)") ==
          "s is shared, and it or its input is written afterwards");
    CHECK(outcome_of(graph, pattern, "aten.div.Tensor(s, b)") == Contains("div = div.Tensor(s, y)"));
  }
}

TEST_CASE("strides that a resize reads are kept, and overlapping elements are not written") {
  CHECK(
      outcome_of("x = input : float32[2, 2]\n a = t(x) : float32[2, 2]\n b = contiguous(a) : float32[2, 2]\n"
                 "c = neg(b) : float32[2, 2]\n d = resize_(c, [4])\n return d",
                 "contiguous(x)", "x") != "a = t(x); c = neg(a); d = resize_(c, [4]); return [d]");
  CHECK(outcome_of(
            "x = input : float32[1]\n a = sin(x) : float32[1]\n b = expand(a, [4])\n c = relu(b)\n return c",
            "relu(x)",
            "aten.relu_.default(x)") == "the replacement writes b, whose elements may overlap after b");
}

TEST_CASE("a bare name replaces a decomposed call only on request") {
  const Graph graph = fixture("classifier.core.torch2.13");
  Rewrite step{Pattern::parse("linear(x, w, b)"), Expression::parse("aten.linear.default(x, w, b)")};
  CHECK(count_of_target(rewrite(graph, step).graph, "aten.linear.default") == 0);
  step.options.match.operators_only = false;
  CHECK(count_of_target(rewrite(graph, step).graph, "aten.linear.default") == 2);
}

TEST_CASE("a faulty expression is refused at its place, even without a match") {
  const auto fault = [](std::string_view text) {
    return message_of<PatternError>([&] { return outcome_of(one_relu, "sin(x)", text); });
  };
  CHECK(fault("aten.relu.default(x") == "expression, column 20: expected ',' or ')', found the end");
  CHECK(fault("x + 1") == "expression, column 3: unexpected '+'");
  CHECK(fault("aten.relu.default(z)") ==
        "expression, column 19: the pattern does not capture z; it captures x");
  CHECK(fault("torch.relu(x)") == Contains("with its namespace and overload"));
  CHECK(fault("aten.to.dtype(x, float16)") == Contains("write the dtype as torch.float16"));
  CHECK(fault("aten.to.device(x, 'cpux', torch.float16)") == Contains("cpux"));
  CHECK(fault("x; x") == Contains("the pattern has 1 output, and the expression has 2"));
  CHECK(fault("relu(x)") == Contains("with its namespace and overload"));
  CHECK(fault("aten.add(x, x)") == Contains("lacks its overload; write aten.add.Scalar"));
  CHECK(fault("npu.f.default(x)") == Contains("the schema of npu.f.default is unknown"));
  CHECK(fault("aten.add.Tensor(x)") == Contains("needs the argument other (Tensor)"));
  CHECK(fault("aten.add.Tensor(x, x, 2)") == Contains("takes 2 arguments by position, not 3"));
  CHECK(fault("aten.add.Tensor(x, x, beta=2)") ==
        Contains("has no argument beta; it has self, other, alpha"));
  CHECK(fault("aten.add.Tensor(x, x, other=2)") == Contains("is given other twice"));
  CHECK(fault("aten.maximum.default(x, 0)") == Contains("needs Tensor for other, not 0"));
  CHECK(fault("aten.softmax.int(x, 1.5)") == Contains("needs int for dim, not 1.5"));
  CHECK(fault("aten.to.dtype(x, torch.flaot32)") == Contains("needs ScalarType for dtype"));
  CHECK(fault("aten.neg.default(aten.mm.default(x, x))") ==
        Contains("column 18: the value of aten.mm.default cannot be inferred; state it"));
  CHECK(fault("aten.sort.default(x){like=x}[0]") == Contains("has 2 results"));
  CHECK(fault("aten.sort.default(x){like=x}{like=x}[2]") == Contains("has only 2 results"));
  CHECK(fault("aten.neg.default(x)[0]") == Contains("has one result"));
  CHECK(fault("aten.neg.default(x){dtype=bool}") == Contains("needs like=, or else both"));
  CHECK(fault("size(x)") == Contains("write size(x, axis)"));
  CHECK(fault(std::string(200, '[')) == Contains("nested too deep"));
}

TEST_CASE("inner values follow broadcasting and type promotion, or are stated") {
  const auto inner_value = [](const std::string& a, const std::string& b, const std::string& call) {
    const Graph graph = graph_of("a = input : " + a + "\n b = input : " + b + "\n y = dist(a, b)\n return y");
    const Rewritten result = rewrite(graph, "dist(a, b)", "aten.sum.default(" + call + ")");
    const std::vector<RewrittenMatch>& skipped = result.steps.at(0).skipped;
    return skipped.empty() ? to_string(result.graph.top().output.inputs()[0].inputs()[0].value())
                           : skipped[0].reason;
  };
  CHECK(inner_value("float16[3, 1]", "int64[4]", "aten.mul.Tensor(a, b)") == "float16[3, 4]");
  CHECK(inner_value("float16[3]", "float64[]", "aten.mul.Tensor(a, b)") == "float16[3]");
  CHECK(inner_value("int32[3]", "float64[]", "aten.mul.Tensor(a, b)") == "float64[3]");
  CHECK(inner_value("uint8[3]", "int8[3]", "aten.add.Tensor(a, b)") == "int16[3]");
  CHECK(inner_value("int32[3]", "bool[1]", "aten.mul.Tensor(a, 0.5)") == "float32[3]");
  CHECK(inner_value("int32[3]", "bool[2, 1]", "aten.where.self(b, a, a)") == "int32[2, 3]");
  CHECK(inner_value("int32[3]", "int32[3]", "aten.lt.Tensor(a, b)") == "bool[3]");
  CHECK(inner_value("int32[3]", "int32[3]", "aten.to.dtype(a, torch.half)") == "float16[3]");
  CHECK(inner_value("int32[3, 2]", "int32[2, 5]",
                    "aten.mm.default(a, b){like=a, shape=[size(a, 0), size(b, 1)]}") == "int32[3, 5]");
  CHECK(inner_value("int32[3]", "int32[4]", "aten.mul.Tensor(a, b)") ==
        Contains("cannot broadcast int32[3] with int32[4]"));
  CHECK(inner_value("int32[3]", "int32[3]", "aten.silu.default(a)") ==
        "aten.silu.default does not take int32");
  CHECK(inner_value("complex64[3]", "int32[3]", "aten.abs.default(a)") ==
        Contains("cannot be inferred from these"));
  CHECK(inner_value("int32[3]", "int32[3]", "aten.sin.default(a){like=a}") ==
        Contains("gives float32[3], not int32[3]"));
}

TEST_CASE("a symbolic size becomes a node in an argument, and stays a symbol in a value") {
  GraphBuilder builder;
  const Value value{.kind = ValueKind::tensor, .dtype = "float32", .shape = {{{4}, {8, "s0"}}}};
  const Argument x = builder.placeholder("x", value);
  builder.output({builder.add({.name = "y", .target = "aten.relu.default", .args = {x}, .value = value})});
  const Graph graph =
      rewrite(builder.build(), "relu(x)",
              "aten.mul.Tensor(x, aten.new_ones.default(x, [size(x, 1)]){like=x, shape=[size(x, 1)]})")
          .graph;
  CHECK(listing_of(graph) == Contains("sym_size = sym_size.int(x, 1); new_ones = new_ones(x, [sym_size])"));
  CHECK(to_string(graph.at("sym_size").value()) == "size s0");
  CHECK(graph.at("new_ones").value().shape == std::vector<Dim>{{8, "s0"}});
}

TEST_CASE("guards compare what the captures record") {
  const auto guarded = [](const char* guard) {
    return outcome_of(one_relu, "relu(x, b?)", "aten.abs.default(x)", {guard});
  };
  CHECK(guarded("shape(x) == [2, 4]") == "abs_1 = abs(x); return [abs_1]");
  CHECK(guarded("dtype(b) == torch.int8") == "abs_1 = abs(x); return [abs_1]");
  CHECK(guarded("from_end(x, [1]) != [-1]") == "it needs from_end(x, [1]) != [-1], and has [-1] and [-1]");
  CHECK(guarded("size(x, 2) == 1") == Contains("2 is no axis of a tensor of rank 2"));
  CHECK(message_of<PatternError>([&] { return guarded("rank(x) = 2"); }) ==
        "guard, column 9: expected '==' or '!=', found '='");
}

TEST_CASE("matches that overlap or escape are left alone, and needed members stay") {
  CHECK(outcome_of("x = input\n a = neg(x)\n b = neg(a)\n c = neg(b)\n return c", "neg(neg(x))",
                   "aten.abs.default(x)") == "b is part of an earlier match");
  constexpr std::string_view escaping =
      "x = input\n g = sigmoid(x)\n m = mul.Tensor(x, g)\n s = sin(g)\n return m, s";
  CHECK(outcome_of(escaping, "mul(x, sigmoid(x))", "aten.silu.default(x)") == "g is also read by s");
  CHECK(outcome_of(escaping, "mul(x, sigmoid(x){shared})", "aten.silu.default(x)") ==
        "g = sigmoid(x); silu = silu(x); s = sin(g); return [silu, s]");
  CHECK(outcome_of(escaping, "sin(sigmoid?(x))", "aten.cos.default(x)") == Contains("cos = cos(g)"));
  CHECK(outcome_of("x = input\n a = neg(x)\n b = relu(a)\n return b", "relu(c: neg(x))",
                   "aten.mul.Tensor(c, x)") == "a = neg(x); mul = mul.Tensor(a, x); return [mul]");
  CHECK(outcome_of(one_relu, "y: relu(x)", "aten.neg.default(y)") ==
        "y cannot be replaced, since it is still needed");
  CHECK(outcome_of(one_relu, "relu(x)", "0") == "y is no number, so the constant 0 cannot stand for it");
}

TEST_CASE("only a check of metadata goes with the value that it checks") {
  const auto with_check = [](const std::string& check) {
    return outcome_of("x = input\n a = neg(x)\n t = " + check + "(a) : tuple\n b = sin(a)\n return b",
                      "sin(neg(x))", "aten.cos.default(x)");
  };
  CHECK(with_check("_assert_tensor_metadata") == "cos = cos(x); return [cos]");
  CHECK(with_check("_assert_async") == "t checks an inner value, and would be lost");
}

TEST_CASE("a write is neither lost nor added where something could see it") {
  const auto replace_relu = [](const std::string& body, const char* replacement) {
    return outcome_of("x = input\n a = neg(x)\n v = view(a, [4])\n" + body, "relu(x)", replacement);
  };
  CHECK(replace_relu("r = relu_(a)\n return r", "aten.abs.default(x)") == Contains("abs_1 = abs(a)"));
  CHECK(replace_relu("r = relu_(a)\n s = sin(v)\n return r, s", "aten.abs.default(x)") ==
        "r writes a, which s reads later, and the replacement does not");
  CHECK(replace_relu("r = relu_(x)\n return r", "aten.abs.default(x)") ==
        Contains("which the caller can see"));
  CHECK(replace_relu("r = relu_(a)\n return r, v", "aten.abs_.default(x)") == Contains("abs_ = abs_(a)"));
  CHECK(replace_relu("r = relu(a)\n return r", "aten.relu_.default(x)") == Contains("relu_ = relu_(a)"));
  CHECK(replace_relu("r = relu(a)\n return r, v", "aten.relu_.default(x)") ==
        "the replacement writes a, which the graph returns");
}

TEST_CASE("a wrapped call is left alone, since its first result is a token") {
  CHECK(outcome_of(
            "t = input\n x = input\n w = higher_order.with_effects(t, torch.ops.npu.f.default, x) : tuple\n"
            "next = getitem(w, 0)\n y = getitem(w, 1)\n return next",
            "npu.f(x)",
            "aten.neg.default(x)") == "w is wrapped in with_effects, and its effects would be lost");
}

TEST_CASE("values do not come to share storage where that would show") {
  const auto drop_clones = [](const std::string& body) {
    return outcome_of("x = input\n a = neg(x)\n" + body, "clone(x)", "x");
  };
  CHECK(drop_clones("c = clone(a)\n return c") == "a = neg(x); return [a]");
  CHECK(drop_clones("c = clone(a)\n w = relu_(c)\n return a, w") ==
        "c would share storage with a, and w writes one of them");
  CHECK(drop_clones("c = clone(a)\n w = relu_(a)\n s = sin(c)\n return s") ==
        Contains("w writes one of them"));
  CHECK(drop_clones("c = clone(x)\n return c") == Contains("c is returned, and would share storage with x"));
  CHECK(drop_clones("c = clone(a)\n d = clone(a)\n return c, d") == Contains("d is returned"));
  CHECK(outcome_of("x = input\n a = neg(x)\n c = contiguous(a)\n return a, c", "contiguous(x)", "x") ==
        Contains("c is returned"));
  CHECK(outcome_of("x = input\n a = neg(x)\n v = view(a, [4])\n w = relu_(v)\n return a", "view(x)",
                   "aten.clone.default(x)") ==
        Contains("w writes the storage of a, which the graph returns"));
}

TEST_CASE("a view after a replacement gets strides that it can take") {
  const auto replace_sin = [](const std::string& source, const std::string& readers,
                              const char* replacement) {
    return outcome_of("x = input : float32[4, 4]\n a = " + source +
                          " : float32[4, 4]\n s = sin(a) : float32[4, 4]\n" + readers,
                      "sin(x)", replacement);
  };
  const std::string viewed = "v = view(s, [16]) : float32[16]\n return v";
  const std::string turned = "t = t(s) : float32[4, 4]\n v = view(t, [16]) : float32[16]\n return v";
  CHECK(replace_sin("neg(x)", turned, "aten.cos.default(x)") == Contains("t = t(cos)"));
  CHECK(replace_sin("neg(x)", "return s", "aten.t.default(x)") == Contains("return [t]"));
  CHECK(replace_sin("neg(x)", viewed, "aten.mm.default(x, x)") == Contains("v = view(mm, [16])"));
  CHECK(replace_sin("neg(x)", viewed, "aten.t.default(x)") ==
        Contains("contiguous = contiguous(t); v = view(contiguous"));
  CHECK(replace_sin("mm(x, x)", turned, "aten.mm.default(x, x)") == Contains("t = t(mm)"));
  CHECK(replace_sin("neg(x)", "r = rand_like(s)\n return r", "aten.mm.default(x, x)") ==
        Contains("r depends on the strides"));
  CHECK(replace_sin("neg(x)", turned, "aten.mm.default(x, x)") ==
        "v depends on the strides of s, and the replacement's may differ");
}

TEST_CASE("calls with several results are replaced, and may be the replacement") {
  const std::string sorting =
      "x = input\n s = sort(x) : tuple\n v = getitem(s, 0)\n i = getitem(s, 1) : int64[4]\n";
  CHECK(outcome_of(sorting + "return v", "sort(x)", "aten.msort.default(x)") ==
        "msort = msort(x); return [msort]");
  CHECK(outcome_of(sorting + "return i", "sort(x)", "aten.msort.default(x)") ==
        Contains("reads result 1 of s"));
  CHECK(outcome_of(sorting + "return i", "sort(x)", "[aten.msort.default(x), aten.argsort.default(x)]") ==
        "argsort = argsort(x); return [argsort]");
  const Graph top = rewrite(graph_of(sorting + "return i"), "sort(x)", "aten.topk.default(x, 4)").graph;
  CHECK(
      listing_of(top) ==
      Contains(
          "getitem = operator.getitem(topk, 0); getitem_1 = operator.getitem(topk, 1); return [getitem_1]"));
  CHECK(to_string(top.at("getitem").value()) == "float32[4]");
  CHECK(outcome_of(one_relu, "relu(x)", "aten.sort.default(x){like=x}{like=x, dtype=int64}[0]") ==
        Contains("return [getitem]"));
  CHECK(outcome_of("x = input\n a = sin(x)\n n = neg(a)\n b = cos(x)\n return n, b", "sin(x); cos(x)",
                   "t: aten.tan.default(x); aten.exp.default(t)") ==
        "tan = tan(x); exp = exp(tan); n = neg(tan); return [n, exp]");
}

TEST_CASE("a plan for a pattern alone gives places, and asks the filter last") {
  const Graph graph = graph_of("x = input\n a = neg(x)\n b = neg(a)\n c = neg(b)\n return c");
  const RewriteOptions options{.accept = [&](const Match& match) { return match["x"] != graph.at("x"); }};
  const RewritePlan plan = plan_rewrite(graph, Pattern::parse("neg(neg(x))"), options);
  REQUIRE(plan.replacements.size() == 1);
  CHECK(names(plan.replacements[0].erased) == "b c");
  CHECK(names(plan.replacements[0].outputs) == "c");
  CHECK(plan.replacements[0].before == graph.at("c"));
  CHECK(plan.replacements[0].match.captures.size() == 1);
  CHECK(plan.skipped.at(0).reason == "the filter rejects it");
}

TEST_CASE("nested graphs are rewritten too") {
  const Graph graph = fixture("branching.strict.torch2.13");
  const Node inner = calls_of(graph).back();
  REQUIRE(inner.subgraph().parent != nullptr);
  const std::string target(inner.target());
  const Rewritten result = rewrite(graph, target + "(x)", "aten.erf.default(x)");
  CHECK(result.steps.at(0).replaced.back().graph == inner.subgraph().path);
  CHECK(count_of_target(result.graph, "aten.erf.default") == count_of_target(graph, target));
  CHECK(result.graph.subgraphs().size() == graph.subgraphs().size());
}

TEST_CASE("cleanup erases only what is known to do nothing") {
  const Graph graph = graph_of(R"(x = input
      unread = input
      w = parameter(w)
      spare = buffer(spare)
      dead = mul.Tensor(x, w)
      check = _assert_tensor_metadata(dead) : tuple
      draw = rand_like(x)
      custom = npu.f.default(x)
      s = sort(x) : tuple
      v = getitem(s, 0)
      i = getitem(s, 1)
      d = dropout(v, 0.5, False)
      write = relu_(d)
      t = dropout(v, 0.5, True)
      return t)");
  const Rewritten result = rewrite(graph, builtin_recipe("cleanup"));
  CHECK(names(std::vector(result.graph.nodes().begin(), result.graph.nodes().end())) ==
        "x unread draw custom s v i write t output");
  CHECK(listing_of(result.graph) == Contains("write = relu_(v)"));
  CHECK(result.steps.at(2).erased == std::vector<std::string>{"w", "spare"});
}

TEST_CASE("the next name of a tied weight takes over from an erased one") {
  GraphBuilder builder;
  builder.parameter("a", "a");
  const auto tied = [&](std::string_view name) {
    return builder.add({.name = name, .op = Op::placeholder, .state = {StateKind::parameter, name, "a"}});
  };
  const Argument b = tied("b");
  builder.output({b, tied("c")});
  const Graph graph = rewrite(builder.build(), builtin_recipe("cleanup")).graph;
  CHECK(graph.at("b").state().tied_to.empty());
  CHECK(graph.at("c").state().tied_to == "b");
}

TEST_CASE("fuse restores the operators of a decomposed decoder, and then finds nothing more") {
  const Graph graph = fixture("decoder.core.torch2.13");
  const Graph fused = rewrite(graph, builtin_recipe("fuse")).graph;
  CHECK(count_of_target(fused, "aten.rms_norm.default") == count_of_target(graph, "aten.rsqrt.default"));
  CHECK(count_of_target(fused, "aten.linear.default") ==
        count_of_target(fixture("decoder.default.torch2.13"), "aten.linear.default"));
  CHECK(fused.size() < graph.size());
  CHECK(listing_of(rewrite(fused, builtin_recipe("fuse")).graph) == listing_of(fused));
}

TEST_CASE("no step reuses a name that an earlier one erased") {
  const Recipe recipe = parse_recipe(R"json({"steps": [
      {"name": "there", "replace": "sin(x)", "with": "aten.cos.default(x)"},
      {"name": "back", "replace": "cos(x)", "with": "aten.sin.default(x)"}]})json");
  CHECK(listing_of(rewrite(graph_of("x = input\n sin = sin(x)\n return sin"), recipe).graph) ==
        "sin_1 = sin(x); return [sin_1]");
}

TEST_CASE("a faulty recipe is refused by its key") {
  const auto fault = [](const std::string& step) {
    return message_of<Error>([&] {
      return rewrite(graph_of(one_relu), parse_recipe(R"({"name": "mine", "steps": [)" + step + "]}"));
    });
  };
  CHECK(fault("") == Contains("steps: expected one step or more"));
  CHECK(fault(R"({"name": "a", "erase": "all"})") == Contains("steps[0].erase: expected \"dead_calls\""));
  CHECK(fault(R"({"name": "a", "erase": "dead_calls", "with": "x"})") == Contains("with"));
  CHECK(fault(R"j({"name": "a", "replace": "relu(x)", "with": "f("})j") ==
        Contains("steps[0].with: expression, column 3"));
  CHECK(fault(R"j({"name": "a", "replace": "relu(x)", "with": "x", "if": ["x"]})j") ==
        Contains("steps[0].if[0]: guard"));
  CHECK(fault(R"j({"name": "a", "replace": "relu(x)", "with": "z"})j") ==
        Contains("recipe mine, step a: expression"));
  CHECK(message_of<QueryError>([] { return builtin_recipe("x86"); }) == Contains("there are cleanup, fuse"));
  CHECK(message_of<QueryError>([] { return builtin_preset("fuse.recipe"); }) ==
        Contains("no built-in preset"));
}

}  // namespace
}  // namespace fxpart::test

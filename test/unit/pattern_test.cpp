#include "support.hpp"

namespace fxpart::test {
namespace {

std::string why_not(const Graph& graph, const char* pattern, const char* node,
                    const MatchOptions& options = {}) {
  const Explanation explanation = explain_match(graph, Pattern::parse(pattern), graph.at(node), options);
  return explanation.miss ? explanation.miss->reason : "it matches";
}

TEST_CASE("one pattern fits a model before and after decomposition") {
  const Pattern pattern =
      Pattern::parse("relu(batch_norm?(conv: conv1d|conv2d(x, weight, bias?, groups=1)))");
  for (const char* name :
       {"example", "classifier.core.torch2.13", "classifier.edge.torch2.13", "classifier.strict.torch2.4"}) {
    const Graph graph = fixture(name);
    const std::vector<Match> found = find_matches(graph, pattern).matches;
    REQUIRE(found.size() == 1);
    CHECK(found[0]["weight"].state().name == "block.conv1.weight");
    CHECK_FALSE(found[0]["bias"]);
    CHECK(found[0].output_nodes.size() == 1);
    CHECK(find_matches(graph, Pattern::parse("nn.Linear(F.relu|nn.ReLU(x), w, b)"))
              .matches.at(0)["b"]
              .state()
              .name == "head.2.bias");
    CHECK(find_matches(graph, Pattern::parse("adaptive_avg_pool2d(Residual(x))")).matches.size() == 1);
  }
  CHECK(matches(fixture("classifier.core.torch2.13"), "linear(x)", {.operators_only = true}) == "");
}

TEST_CASE("a pattern built in C++ equals its text") {
  const Graph graph = fixture("example");
  const Pattern conv =
      Pattern::call({"conv2d"}, {Pattern::capture("x"), Pattern::any().where({Condition::Subject::state}),
                                 Pattern::capture("bias").or_none()});
  const Pattern built =
      Pattern::call({"relu"}, {Pattern::call({"batch_norm"}, {conv.named("conv")}).optional()});
  CHECK(members(find_matches(graph, built).matches) ==
        matches(graph, "relu(batch_norm?(conv: conv2d(x, _{state}, bias?)))"));
  const Matches none =
      find_matches(graph, built.where([](Node node) { return node.users().empty(); }, "unused"));
  CHECK(none.nearest_misses.at(0).reason == "relu is aten.relu.default, which is not unused");
  CHECK_THROWS_AS(static_cast<void>(Pattern::any().repeated()), QueryError);
}

TEST_CASE("operands commute only where the value stays the same") {
  const Graph graph = graph_of(R"(
    x = input
    a = relu_(x)
    b = add.Tensor(x, a)
    c = relu(b)
    d = add.Tensor(x, c, alpha=2)
    e = relu(d)
    f = sub.Tensor(x, e)
    g = relu(f)
    h = rsub.Scalar(g, 1))");
  CHECK(matches(graph, "add|sub(relu(_), y)") == "a b");
  CHECK(matches(graph, "add(relu(_), y)", {.commutative = false}) == "");
  CHECK(matches(graph, "add(_, aten.relu(_))") == "c d");
  CHECK(matches(graph, "sub(1, relu(_))") == "g h");
}

TEST_CASE("conditions see defaults, keywords, types and modules") {
  const Graph graph = graph_of(R"(
    x = input : int8[2, 2]
    w = parameter(fc.weight)
    a = hardtanh(x, 0.0, 6.0) @ enc.0 lib.M
    b = hardtanh_(a, max_val=6) @ dec lib.M
    t = t(w)
    c = max_pool2d(b, [2, 2])
    d = to.dtype(c, torch.float16)
    e = mm(d, t))");
  CHECK(matches(graph, "hardtanh(x, min_val=0, max_val=6)") == "a");
  CHECK(matches(graph, "hardtanh(x, -1, 1|6)") == "b");
  CHECK(matches(graph, "hardtanh(min_val<0, max_val!=1)") == "b");
  CHECK(matches(graph, "max_pool2d(x, kernel_size=2, dilation=[1, 1], ceil_mode=False)") == "c");
  CHECK(matches(graph, "to(x, dtype=torch.float16)") == "d");
  CHECK(matches(graph, "hardtanh(x{dtype=int8|uint8, rank>=2, !state})") == "a");
  CHECK(matches(graph, "hardtanh(){module='enc.*'}") == "a");
  CHECK(matches(graph, "hardtanh(){sole_user!=hardtanh, users=1}") == "b");
  CHECK(matches(graph, "mm(_, _{state})") == "");
  CHECK(matches(graph, "mm(_, _{from_state})") == "e");
  CHECK(matches(graph, "hardtanh(minval!=5)") == "");
  CHECK(why_not(graph, "hardtanh(x, min_val=0)", "b") == "b has min_val=-1, and the pattern needs min_val=0");
  CHECK(why_not(graph, "hardtanh(x, minval=0)", "a") == Contains("a has no argument minval"));
  CHECK(why_not(graph, "hardtanh(x{dtype=float32})", "a") ==
        "x is int8, and the pattern needs dtype=float32");
}

TEST_CASE("lists, repeats, tuples and definitions") {
  const Graph graph = graph_of(R"(
    x = input
    a = neg(x)
    b = neg(x)
    c = cat([a, b])
    v = view(c)
    p = permute(v)
    m = max.dim(p, 0) : tuple
    m0 = getitem(m, 0)
    m1 = getitem(m, 1)
    r = relu(m0)
    s = sigmoid(r)
    y = mul.Tensor(s, r))");
  CHECK(matches(graph, "cat([neg(x), neg(x)])") == "a b c");
  CHECK(matches(graph, "cat([neg(x)])") == "");
  CHECK(matches(graph, "cat([neg(x), ...])") == "a c");
  CHECK(matches(graph, "cat([neg(_)...])") == "a b c");
  CHECK(matches(graph, "relu(max(view|permute*(cat())))") == "c v p m m0 m1 r");
  CHECK(matches(graph, "relu(getitem(max(), 1))") == "");
  CHECK(matches(graph, "def silu(z) = mul(z, sigmoid(z)); silu(relu(_))") == "r s y");
  CHECK(matches(graph, "permute?(view(x))") == "v p");
  CHECK(why_not(graph, "mul(relu(_), sigmoid(relu(_)))", "y") == Contains("give it a name"));
}

TEST_CASE("inner values may not escape, unless they are outputs or shared") {
  const Graph graph = graph_of(
      "x = input\na = neg(x)\nb = relu(a)\nc = tanh(a)\nok = aten._assert_async.msg(a)\nreturn b, c");
  CHECK(matches(graph, "relu(neg(x))") == "");
  CHECK(why_not(graph, "relu(neg(x))", "a") == "a is also read by c");
  CHECK(matches(graph, "relu(neg(x){shared})") == "a b");
  CHECK(matches(graph, "relu(neg(x))", {.allow_escapes = true}) == "a b ok");
  CHECK(matches(graph, "relu(y: neg(x)); tanh(y)") == "a b c ok");
  CHECK(matches(graph, "relu(y: neg(x)); y") == "a b");
  CHECK(matches(graph, "relu|tanh(neg(x){shared})", {.non_overlapping = true}) == "a b");
  CHECK(why_not(graph, "relu|tanh(neg(x){shared})", "c", {.non_overlapping = true}) ==
        Contains("overlaps an earlier one"));
}

TEST_CASE("a match is convex, also under in-place orderings") {
  const Graph diamond = graph_of("x = input\na = neg(x)\nb = sin(a)\nc = add.Tensor(a, b)");
  CHECK(why_not(diamond, "add(neg(x){shared}, y)", "c") ==
        "a path leaves the match and returns: a -> b -> c");
  CHECK(matches(diamond, "add(neg(x){shared}, y)", {.allow_non_convex = true}) == "a c");
  const Graph written = graph_of("x = input\na = sin(x)\nw = zero_(x)\nb = mul.Tensor(a, x)");
  CHECK(why_not(written, "mul(sin(x), x)", "b") == Contains("w writes the storage of x after a reads it"));
}

TEST_CASE("with no match, the nearest misses and unknown names are given") {
  const Graph graph = fixture("example");
  const Matches near = find_matches(graph, Pattern::parse("batch_norm(conv2d(hardswish(x)))"));
  CHECK(near.nearest_misses.at(0).reason == "hardswish is also read by add");
  CHECK(names(near.nearest_misses.at(0).matched) == "hardswish conv2d_1 batch_norm");
  CHECK(find_matches(graph, Pattern::parse("rleu(x)")).notes.at(0) == Contains("did you mean relu"));
  CHECK(why_not(graph, "relu(conv2d(x))", "conv2d_2") == "add is aten.add.Tensor, not conv2d");
  CHECK(why_not(graph, "relu(conv2d(x))", "conv2d") == Contains("conv2d is read by hardswish"));
  CHECK(why_not(graph, "relu(conv2d(x))", "flatten") == Contains("no call of the pattern names"));
}

TEST_CASE("a syntax error points at its column") {
  const std::vector<std::tuple<const char*, std::size_t, const char*>> cases{
      {"relu(conv2d(x)", 15, "expected ',' or ')', found the end"},
      {"relu(x) $", 9, "unexpected '$'"},
      {"relu(é, 1x)", 9, "'1x' is no number"},
      {"relu", 1, "such as relu(x)"},
      {"nn.Linear", 10, "expected '('"},
      {"relu(x{dtpye=int8})", 8, "expected a condition"},
      {"relu(x{dtype=flaot32})", 8, "not 'flaot32'"},
      {"relu(a=1, x)", 11, "positional argument cannot follow"},
      {"relu(view?())", 6, "first argument"},
      {"def f(a) = neg(a);\nrelu(f(x, y))", 6, "use it as f(a)"},
      {"gelu(approximate='tanh)", 18, "no closing quote"},
      {"", 1, "found the end"},
  };
  for (const auto& [text, column, cause] : cases) {
    const std::string pattern = text;
    INFO(pattern);
    try {
      Pattern::parse(pattern);
      FAIL("it parsed");
    } catch (const PatternError& error) {
      CHECK(error.column() == column);
      CHECK(std::string(error.what()) == Contains(cause));
    }
  }
}

TEST_CASE("a pattern that would run away hits a limit") {
  std::string text = "x = input\n";
  for (int i = 0; i < 40; ++i) text += "n" + std::to_string(i) + " = neg(x)\n";
  CHECK(message_of<BudgetError>([&] {
          return matches(graph_of(text), "neg(x); neg(x); neg(x); neg(x); neg(x); relu(x)",
                         {.budget = 100'000});
        }) == Contains("budget of 100000 steps"));
  CHECK_THROWS_AS(Pattern::parse(std::string(100'000, '(')), PatternError);
  std::string doubling = "def f0(a) = neg(a);";
  for (int i = 1; i < 40; ++i)
    doubling += "def f" + std::to_string(i) + "(a) = add(f" + std::to_string(i - 1) + "(a), f" +
                std::to_string(i - 1) + "(a));";
  CHECK_THROWS_AS(Pattern::parse(doubling + "f39(x)"), PatternError);
}

}  // namespace
}  // namespace fxpart::test

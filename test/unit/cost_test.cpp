#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "support.hpp"

namespace fxpart::test {
namespace {

constexpr std::string_view linear_relu_linear = R"(
  x = input : float32[2, 8]
  w = parameter(a.weight) : float32[16, 8]
  b = parameter(a.bias) : float32[16]
  v = parameter(c.weight) : float32[4, 16]
  unread = buffer(steps) : int64[1]
  h = linear(x, w, b) : float32[2, 16] @ a torch.nn.Linear
  r = relu(h) : float32[2, 16]
  y = linear(r, v) : float32[2, 4] @ c torch.nn.Linear
  return y)";

/// One call of `mylib.op.default`, whose operands are float32[6, 4] and the list [2, 3].
Graph call_of_mylib() {
  return graph_of("x = input : float32[6, 4]\ny = mylib.op.default(x, [2, 3], None) : float32[6]\nreturn y");
}

std::int64_t flops_by(const std::string& formula) {
  return cost(call_of_mylib(), {.formulas = {{"mylib.op", formula}}}).flops;
}

/// `relu` of an input with these sizes, as graph JSON spells them.
Graph dynamic_graph(std::string_view input, std::string_view result, std::string_view ranges = "") {
  return load_buffer(fmt::format(R"({{"size_ranges": [{}], "nodes": [
      {{"name": "x", "op": "placeholder", "value": {{"dtype": "int8", "shape": [{}]}}}},
      {{"name": "y", "op": "call_function", "target": "aten.relu.default", "args": [{{"node": "x"}}],
        "value": {{"dtype": "int8", "shape": [{}]}}}}]}})",
                                 ranges, input, result));
}

std::string row_names(const Breakdown& breakdown) {
  std::string text;
  for (const BreakdownRow& row : std::span(breakdown.rows).subspan(1))
    text += fmt::format("{}{} x{} {}", text.empty() ? "" : ", ", row.name, row.repeats, row.amounts.flops);
  return text;
}

/// The slow twin: at each call, every storage that has been made and is still to be read.
std::int64_t peak_by_definition(const Graph& graph) {
  std::int64_t peak = 0;
  for (const Node call : calls_of(graph)) {
    std::set<Node> live{storage_of(call)};
    for (const Node reader : graph.nodes()) {
      for (const Node input : reader.inputs()) {
        if (reader >= call && storage_of(input) <= call) live.insert(storage_of(input));
      }
    }
    std::int64_t bytes = 0;
    for (const Node storage : live) bytes += storage.is_call() ? storage.value().bytes() : 0;
    peak = std::max(peak, bytes);
  }
  return peak;
}

/// The slow twin: strides exist if each new axis, stepped through, moves evenly in memory.
bool can_view_by_offsets(const std::vector<std::int64_t>& sizes, const std::vector<std::int64_t>& strides,
                         const std::vector<std::int64_t>& new_sizes) {
  const auto offset = [](std::int64_t element, const auto& shape, const auto& steps) {
    std::int64_t sum = 0;
    for (std::size_t axis = shape.size(); axis-- > 0; element /= shape[axis])
      sum += element % shape[axis] * steps[axis];
    return sum;
  };
  std::vector<std::int64_t> new_strides(new_sizes.size());
  std::int64_t count = 1;
  for (std::size_t axis = new_sizes.size(); axis-- > 0; count *= new_sizes[axis])
    new_strides[axis] = offset(count, sizes, strides);
  for (std::int64_t element = 0; element < count; ++element) {
    if (offset(element, sizes, strides) != offset(element, new_sizes, new_strides)) return false;
  }
  return true;
}

}  // namespace

TEST_CASE("cost counts products apart from other arithmetic, and only the state that is read") {
  const Graph graph = graph_of(linear_relu_linear);
  const Cost counted = cost(graph);
  CHECK(counted.flops == (2 * 2 * 8 * 16) + (2 * 2 * 16 * 4));
  CHECK(counted.other_ops == 32 + 32);
  CHECK(counted.weight_bytes == 4 * (128 + 16 + 64));
  CHECK(counted.activation_bytes == 4 * (32 + 32 + 8));
  CHECK(counted.peak_bytes == 4 * 64);
  CHECK(counted.peak_node.name() == "r");
  REQUIRE(counted.peak_tensors.size() == 2);
  CHECK(counted.peak_tensors.back().last_reader.name() == "y");
  CHECK(counted[graph.at("y")].live_bytes == 4 * 40);
  CHECK_FALSE(counted.is_lower_bound());
  CHECK(message_of<QueryError>([&] { return counted[graph.at("x")]; }) == Contains("x is no call"));
  CHECK(flop_share(counted, nodes(graph, "y y r")).flops == 256);
}

TEST_CASE("tied weights count once") {
  const Graph graph = fixture("tied.default.torch2.13");
  std::int64_t summed = 0;
  for (const CallCost& call : cost(graph).calls) summed += call.weight_bytes;
  CHECK(cost(graph).weight_bytes < summed);
  CHECK(break_down(cost(graph)).rows.front().amounts.weight_bytes == cost(graph).weight_bytes);
}

TEST_CASE("a quantized weight counts at the call that uses it") {
  const Graph graph = fixture("classifier.qdq.torch2.13");
  const Breakdown by_op = break_down(cost(graph), {.by = Grouping::op});
  const auto convolutions = std::ranges::find(by_op.rows, "aten.conv2d", &BreakdownRow::name);
  REQUIRE(convolutions != by_op.rows.end());
  CHECK(convolutions->amounts.weight_bytes >= 108 + 144 + 16);
}

TEST_CASE("what is unknown makes the totals lower bounds") {
  const Cost custom = cost(call_of_mylib());
  REQUIRE(custom.gaps.size() == 1);
  CHECK(custom.gaps.front().kind == CostGap::Kind::no_formula);
  CHECK(custom.gaps.front().subject == "mylib.op");
  CHECK(custom.calls.front().unknown.arithmetic);
  CHECK_FALSE(custom.calls.front().unknown.activations);
  CHECK(to_text(custom) == Contains("Lower bounds"));
  CHECK(flop_share(custom, {}).is_lower_bound);

  const Graph selecting = dynamic_graph("4", R"("u0", 3)");
  REQUIRE(cost(selecting).gaps.size() == 1);
  CHECK(cost(selecting).gaps.front().kind == CostGap::Kind::data_dependent);
  const Cost bounded = cost(selecting, {.shapes = {{"u0", {5}}}});
  CHECK(bounded.peak_bytes == 15);
  CHECK_FALSE(bounded.is_lower_bound());

  const Graph bare = graph_of("x = input : tuple\ny = mm(x, x) : tuple\nreturn y");
  REQUIRE(cost(bare).gaps.size() == 1);
  CHECK(cost(bare).gaps.front().kind == CostGap::Kind::unknown_shape);
}

TEST_CASE("formulas are arithmetic over a call's operands") {
  CHECK(flops_by("2 * numel(arg0) + numel(out)") == 54);
  CHECK(flops_by("size(arg0, -1) * size(arg0, 0) - rank(arg0)") == 22);
  CHECK(flops_by("product(arg1) * length(arg1) + arg1[-1]") == 15);
  CHECK(flops_by("where(given(arg2), nonsense, 7) + numel(arg2)") == 7);
  CHECK(flops_by("2 + 3 * 4 ** 2 - 7 // 2 - -2 ** 2 + 7 % -4") == 50);
  CHECK(flops_by("2 ** 3 ** 2 / 4 / 2") == 64);
  CHECK(flops_by("max(1, 5, 3) * ceil(log2(9)) * (1 < 2)") == 20);
  CHECK(flops_by("1e30") == std::numeric_limits<std::int64_t>::max());
  for (const char* unfit : {"numel(arg7)", "size(arg0, 2)", "1 / 0", "0 - 1", "weight"})
    CHECK(cost(call_of_mylib(), {.formulas = {{"mylib.op", unfit}}}).is_lower_bound());

  CHECK(cost(call_of_mylib(), {.formulas = {{"mylib.op", "numel(xx)"}}}).notes.front() ==
        Contains("names 'xx'"));
  CHECK(message_of<QueryError>([] { return flops_by("2 * (3"); }) == Contains("mylib.op: column 7"));
  CHECK(message_of<QueryError>([] { return flops_by("nmel(out)"); }) == Contains("no function 'nmel'"));
  CHECK(message_of<QueryError>([] { return flops_by(std::string(5000, '(')); }) == Contains("too long"));
  CHECK(message_of<QueryError>([] {
          return cost(graph_of(linear_relu_linear), {.formulas = {{"aten.linear", "numel(w)"}}});
        }) == Contains("its parameters are input, weight, bias"));
  CHECK(cost(graph_of(linear_relu_linear), {.formulas = {{"aten.linear.default", "1"}, {"aten.linear", "9"}}})
            .flops == 2);
  CHECK(cost(call_of_mylib(), {.formulas = {{"mylib.other"}}}).notes.front() ==
        Contains("never calls mylib.other"));
}

TEST_CASE("files of formulas and of times name their mistakes") {
  const auto formulas = parse_formulas(R"({"operators": {"a.b": "1 + 1", "a.c": {"other": 3}}})");
  REQUIRE(formulas.size() == 2);
  CHECK(formulas.back().other == "3");
  CHECK(message_of<InputError>([] { return parse_formulas(R"({"operators": {"f": {"flop": "1"}}})"); }) ==
        Contains("flop"));
  CHECK(message_of<InputError>([] { return parse_formulas(R"({"operators": {"f": "1 +"}})"); }) ==
        Contains("operators.f"));
  const Graph graph = graph_of(linear_relu_linear);
  CHECK(parse_times(R"({"h": 2, "y": 0.5})", graph).back().seconds == 0.5);
  CHECK(parse_times(R"({"nodes": [{"graph": "", "node": "h", "own_seconds": 2}]})", graph).front().seconds ==
        2);
  CHECK(message_of<InputError>([&] { return parse_times(R"({"hh": 2})", graph); }) == Contains("hh"));
  CHECK(message_of<InputError>([&] { return parse_times(R"({"h": -1})", graph); }) == Contains("0 or more"));
  CHECK(message_of<InputError>([&] { return parse_times("{}", graph); }) == Contains("node names"));
}

TEST_CASE("a dynamic graph is counted at the sizes that it allows") {
  const Graph graph =
      dynamic_graph(R"({"expression": "2*s0 + 1", "example": 9}, 3, {"expression": "s0", "example": 4})",
                    R"json({"expression": "Max(3, (s0 + 1)//2)*s0**2", "example": 48})json",
                    R"({"expression": "s0", "min": 3, "max": 10})");
  const auto at = [&](std::vector<std::int64_t> sizes) {
    return cost(graph, {.shapes = {{"x", std::move(sizes)}}});
  };
  CHECK(cost(graph).peak_bytes == 48);
  CHECK(cost(graph).sizes.at("s0") == 4);
  CHECK(at({19, 3, 9}).peak_bytes == 5 * 81);
  CHECK(message_of<QueryError>([&] { return at({23, 3, 11}); }) ==
        Contains("outside the program's range 3 <= s0 <= 10"));
  CHECK(message_of<QueryError>([&] { return at({5, 3, 2}); }) == Contains("outside"));
  CHECK(message_of<QueryError>([&] { return at({19, 4, 9}); }) ==
        Contains("size 1 cannot be 4: the export fixed it"));
  CHECK(message_of<QueryError>([&] { return at({19, 3, 8}); }) == Contains("size 0 of x makes s0 = 9"));
  CHECK(message_of<QueryError>([&] { return at({18, 3, 8}); }) == Contains("size 0 cannot be 18"));
  CHECK(message_of<QueryError>([&] { return at({19, 3}); }) == Contains("takes 3 numbers"));
  CHECK(message_of<QueryError>([&] { return cost(graph, {.shapes = {{"z", {1}}}}); }) ==
        Contains("its inputs are: x int8"));
}

TEST_CASE("a shape is held against the program's guards") {
  const Graph graph =
      load_buffer(R"({"input_guards": ["L['a'][0].size()[0] % 4 == 0", "not L['b'].size()[0]"], "nodes": [
      {"name": "a_0", "op": "placeholder", "value": {"dtype": "int8", "shape": [{"expression": "s0", "example": 8}]}}]})");
  const Graph saved = load_buffer(to_graph_json(graph));
  CHECK(cost(saved, {.shapes = {{"a_0", {12}}}}).notes.front() == Contains("1 guard could not be checked"));
  CHECK(message_of<QueryError>([&] { return cost(saved, {.shapes = {{"a_0", {13}}}}); }) ==
        Contains("fail the program's guard"));
}

TEST_CASE("the peak is that of the definition") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const Graph graph = random_graph(random, 14, {"relu", "add.Tensor", "view", "relu_", "cat"});
    const Cost counted = cost(graph);
    CAPTURE(seed);
    CHECK(counted.peak_bytes == peak_by_definition(graph));
    std::int64_t listed = 0;
    for (const LiveTensor& tensor : counted.peak_tensors) listed += tensor.bytes;
    CHECK(listed == counted.peak_bytes);
  }
}

TEST_CASE("a reshape is a view exactly if strides allow it, and a copy if they are unknown") {
  const auto copies = [](const std::vector<std::int64_t>& sizes,
                         std::optional<std::vector<std::int64_t>> strides,
                         const std::vector<std::int64_t>& new_sizes) {
    GraphBuilder builder;
    const Argument x = builder.add({.name = "x",
                                    .op = Op::placeholder,
                                    .value = Value::tensor("int8", sizes),
                                    .strides = std::move(strides)});
    builder.add({.name = "y",
                 .target = "aten.reshape.default",
                 .args = {x},
                 .value = Value::tensor("int8", new_sizes),
                 .strides = std::vector<std::int64_t>()});
    // Strides must survive graph JSON.
    return cost(load_buffer(to_graph_json(builder.build()))).peak_bytes > 0;
  };
  CHECK(copies({2, 3}, std::nullopt, {6}));
  CHECK_FALSE(copies({2, 3}, std::vector<std::int64_t>(), {6}));
  const std::vector<std::vector<std::int64_t>> shapes{
      {24}, {2, 12}, {4, 6}, {6, 4}, {2, 3, 4}, {2, 1, 12}, {2, 2, 6}, {3, 2, 2, 2}, {4, 3, 1, 2}};
  std::size_t views = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    Random random(seed);
    const std::vector<std::int64_t> sizes = random.pick(shapes);
    const std::vector<std::int64_t> new_sizes = random.pick(shapes);
    std::vector<std::int64_t> strides(sizes.size());
    for (std::int64_t dense = 1, axis = std::ssize(sizes); axis-- > 0;) {
      const auto at = static_cast<std::size_t>(axis);
      strides[at] = random.one_in(3) ? random.pick<std::int64_t>({0, 1, 2, 48}) : dense;
      dense = strides[at] * sizes[at];
    }
    CAPTURE(seed);
    const bool is_view = can_view_by_offsets(sizes, strides, new_sizes);
    CHECK(copies(sizes, strides, new_sizes) == !is_view);
    views += is_view ? 1 : 0;
  }
  CHECK((views > 100 && views < 350));
}

TEST_CASE("a breakdown folds like layers, and puts the largest first") {
  const Graph graph = graph_of(R"(
    x = input : float32[1, 4]
    w = parameter(w) : float32[4, 4]
    v = parameter(v) : float32[16, 4]
    a = linear(x, w) : float32[1, 4] @ layers.0 Block @ layers.0.fc torch.nn.Linear
    b = linear(a, w) : float32[1, 4] @ layers.1 Block @ layers.1.fc torch.nn.Linear
    c = linear(b, v) : float32[1, 16] @ layers.2 Block @ layers.2.fc torch.nn.Linear
    return c)");
  const Cost counted = cost(graph);
  const Breakdown folded = break_down(counted, {.fold_repeats = true});
  CHECK(row_names(folded) == "layers.2 x1 128, layers.2.fc x1 128, layers.* x2 64, layers.*.fc x1 64");
  CHECK(folded.rows.back().amounts.weight_bytes == 64);
  CHECK(break_down(counted).rows.size() == 7);
  CHECK(row_names(break_down(counted, {.by = Grouping::op})) == "aten.linear x1 192");
  CHECK(row_names(break_down(counted, {.by = Grouping::source})) == "nn.Linear x1 192");
  CHECK(row_names(break_down(counted, {.by = Grouping::line})) == "(no stack) x1 192");

  const Breakdown timed =
      break_down(counted, {.by = Grouping::node, .times = std::vector<CallTime>{{graph.at("b"), 2}}});
  CHECK(timed.rows.at(1).name == "b");
  CHECK(timed.rows.front().amounts.untimed_calls == 2);
  const Breakdown regions = break_down(
      counted, {.by = Grouping::region, .groups = {{"pairs", {nodes(graph, "a b"), nodes(graph, "b c")}}}});
  CHECK(row_names(regions) == "pairs x1 192, b x1 160, a x1 64");
  const Breakdown selected =
      break_down(counted, {.filter = ModuleSelection{.modules = {"layers.1"}}.filter()});
  CHECK(selected.rows.front().amounts.flops == 32);
  CHECK(selected.whole.flops == 192);
}

TEST_CASE("every breakdown of an export sums to its totals") {
  for (const char* name :
       {"example", "branching.default.torch2.13", "decoder.core.torch2.13", "loss.joint.torch2.13"}) {
    const Cost counted = cost(fixture(name));
    for (const Grouping by :
         {Grouping::module, Grouping::source, Grouping::op, Grouping::line, Grouping::node}) {
      const Breakdown breakdown = break_down(counted, {.by = by, .fold_repeats = true});
      std::size_t calls = 0;
      for (const BreakdownRow& row : breakdown.rows) calls += row.nodes.size();
      CHECK(calls == counted.calls.size());
      const Amounts& all = breakdown.rows.front().amounts;
      CHECK(std::tie(all.flops, all.other_ops, all.weight_bytes, all.activation_bytes) ==
            std::tie(counted.flops, counted.other_ops, counted.weight_bytes, counted.activation_bytes));
    }
  }
}

}  // namespace fxpart::test

// How presets say what to do with each tensor, and what the report then tells.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support.hpp"

namespace fxpart::test {
namespace {

Preset preset_of(const std::string& patterns, const std::string& more = {}) {
  return parse_preset(fmt::format(R"({{"patterns": [{}]{}}})", patterns, more));
}

std::string name_of(const QuantEdge& edge) {
  return edge.reader ? fmt::format("{}>{}", edge.tensor.name(), edge.reader.name())
                     : std::string(edge.tensor.name());
}

/// Such as "x>y activation; w>y weight 0; y shared x>y".
std::string edges_of(const QuantReport& report) {
  std::vector<std::string> lines;
  for (const QuantizedEdge& edge : report.edges) {
    std::string& line = lines.emplace_back(fmt::format("{} {}", name_of(edge), to_string(edge.treatment)));
    if (edge.axis) line += fmt::format(" {}", *edge.axis);
    for (const QuantEdge& source : edge.sources) line += ' ' + name_of(source);
  }
  return fmt::format("{}", fmt::join(lines, "; "));
}

std::string reasons_of(const QuantReport& report) {
  std::string text;
  for (const auto& [node, reason] : report.unquantized) text += fmt::format("{}: {}; ", node.name(), reason);
  return text;
}

Graph two_layers() {
  return graph_of(R"(
    x = input : float32[2, 4]
    w = parameter(w) : float32[4, 4]
    b = parameter(b)
    idle = parameter(idle) : float32[8]
    gate = sigmoid(x) : float32[2, 4]
    y = linear(gate, w, b) : float32[2, 4] @ fc torch.nn.Linear
    z = add.Tensor(y, gate) : float32[2, 4]
    return z)");
}

TEST_CASE("fixed parameters go on to the next layer, whose bias derives from them") {
  const Preset preset = preset_of(R"j(
    {"name": "s", "pattern": "sigmoid(x)", "output": {"scale": 0.25, "zero_point": 3}},
    {"name": "l", "pattern": "linear(x, weight, bias)", "tensors": {"bias": {"derived_from": ["x", "weight"]}}},
    {"name": "a", "pattern": "add(a, b)", "tensors": {"a": {"same_as": "b"}}, "output": {"same_as": "a"}})j");
  const QuantReport report = plan_quantization(two_layers(), preset);
  CHECK(edges_of(report) ==
        "x>gate activation; gate fixed; gate>y shared gate; w>y weight 0; b>y derived_bias 0 gate>y w>y; "
        "y activation; y>z activation; gate>z shared y>z; z shared y>z");
  CHECK(report.edges.at(1).scale == 0.25);
  CHECK(report.edges.at(1).zero_point == 3);
  CHECK(report.uncovered_weights.empty());
  CHECK(names(report.unread_state) == "idle");

  const QuantReport dynamic =
      plan_quantization(two_layers(), preset, {}, {}, {{.is_dynamic = true, .outputs = false}});
  CHECK(edges_of(dynamic) == "gate>y activation; w>y weight 0");
  CHECK(names(dynamic.uncovered_weights) == "b");
  CHECK(reasons_of(dynamic) == Contains("gate: s: it has no weight, and the configuration is dynamic"));
}

TEST_CASE("one tensor may be quantized for one reader and stay in float for another") {
  const Preset preset = preset_of(
      R"j({"name": "l", "pattern": "add(inner: linear(x, weight), other)", "tensors": {"other": "float"}, "output": "float"})j");
  const QuantReport report = plan_quantization(two_layers(), preset);
  CHECK(edges_of(report) == "gate>y activation; w>y weight 0");
  CHECK(names(report.matches.at(0).activations) == "gate");
  CHECK(names(report.matches.at(0).float_inputs) == "gate");
}

TEST_CASE("each call has the first configuration whose scope holds it") {
  const Preset preset = preset_of(R"j(
    {"name": "fused", "pattern": "add(linear(x, weight), other)"},
    {"name": "l", "pattern": "linear(x, weight, bias)", "modes": "qat"},
    {"name": "a", "pattern": "add(a, b)"})j");
  const QuantConfig layer{
      .scope = ModuleSelection{.modules = {"fc"}}.filter(), .is_qat = true, .biases = true};
  const QuantReport report = plan_quantization(two_layers(), preset, {}, {}, {layer, {.outputs = false}});
  CHECK(edges_of(report) ==
        "gate>y activation; w>y weight 0; b>y bias; y activation; y>z activation; gate>z activation");
  CHECK(report.edges.front().config == 0);
  CHECK(report.edges.back().config == 1);
  CHECK(reasons_of(plan_quantization(two_layers(), preset, {}, {}, {layer})) ==
        Contains("z: no configuration quantizes it"));
}

TEST_CASE("rules hold for captured results and lists, and fixed parameters stay within their configuration") {
  const Graph graph = graph_of(
      "x = input\ns = sigmoid(x)\nj = cat([s, x])\nn = neg(s) @ wide Wide\nk = stack([s, x])\nreturn j, n, "
      "k");
  const Preset preset = preset_of(R"j(
    {"name": "s", "pattern": "y: sigmoid(x)", "tensors": {"y": {"scale": 1, "zero_point": 0}}},
    {"name": "c", "pattern": "cat(parts: _)", "tensors": {"parts": "float"}},
    {"name": "k", "pattern": "stack()", "shares_qparams": true},
    {"name": "n", "pattern": "neg(x)"})j");
  const QuantConfig wide{.scope = ModuleSelection{.modules = {"wide"}}.filter()};
  const QuantReport report = plan_quantization(graph, preset, {}, {}, {wide, {}});
  CHECK(edges_of(report) ==
        "x>s activation; s fixed; j activation; s>n activation; n activation; "
        "s>k activation; x>k shared s>k; k shared s>k");
  REQUIRE(report.shared_qparams.size() == 1);
  CHECK(names(report.shared_qparams.front()) == "x k");
}

/// Runs a graph of `random_graph` on hashes, with a copy on each of `copied`. Returns what each node
/// computed, and what the inputs hold in the end.
std::vector<std::size_t> results_with_copies(const Graph& graph, const std::vector<QuantizedEdge>& copied) {
  std::vector<std::size_t> cells;
  std::vector<std::size_t> cell_of(graph.size());
  std::vector<std::vector<std::size_t>> edge_cells(graph.size(),
                                                   std::vector<std::size_t>(graph.size(), SIZE_MAX));
  std::vector<std::size_t> seen;
  const auto copy_of = [&](std::size_t cell) {
    cells.push_back(cells[cell]);
    return cells.size() - 1;
  };
  const auto cell_read = [&](Node tensor, Node reader) {
    const std::size_t own = edge_cells[tensor.index()][reader.index()];
    return own != SIZE_MAX ? own : cell_of[tensor.index()];
  };
  for (const Node node : graph.nodes()) {
    std::size_t value = node.index();
    for (const Node input : node.inputs()) value = (value * 1'000'003) + cells[cell_read(input, node)];
    seen.push_back(value);
    if (storage_of(node) == node) {
      cell_of[node.index()] = cells.size();
      cells.push_back(value);
    } else {
      cell_of[node.index()] = cell_read(node.inputs().front(), node);
      if (node.target() != "aten.view.default") cells[cell_of[node.index()]] = value;
    }
    // PyTorch quantizes a tensor as soon as it exists, and each reader dequantizes it for itself.
    for (const QuantizedEdge& edge : copied) {
      for (const Node user : edge.tensor == node ? node.users() : NodeRange()) {
        if (!edge.reader || edge.reader == user)
          edge_cells[node.index()][user.index()] = copy_of(cell_of[node.index()]);
      }
    }
  }
  for (const Node input : graph.top().placeholders) seen.push_back(cells[cell_of[input.index()]]);
  return seen;
}

TEST_CASE("copies on the planned edges change no value of a graph that writes in place") {
  const Preset preset =
      preset_of(R"j({"name": "any", "pattern": "neg|relu|add()"})j", R"(, "pass_through": ["view"])");
  Random random(5);
  std::size_t planned = 0;
  std::size_t refused = 0;
  for (int round = 0; round < 300; ++round) {
    const Graph graph =
        random_graph(random, 2 + random.below(8), {"neg", "neg", "view", "relu_", "add_.Tensor"});
    const QuantReport report = plan_quantization(graph, preset);
    CHECK(results_with_copies(graph, report.edges) == results_with_copies(graph, {}));
    planned += report.matches.size();
    refused += reasons_of(report) == Contains("in-place write") ? 1U : 0U;
  }
  CHECK(planned > 300);
  CHECK(refused > 50);
}

TEST_CASE("a pattern that follows matches holds only after them") {
  const Graph graph = graph_of("x = input\na = relu(x)\nb = neg(a)\nc = neg(b)\nd = neg(x)\nreturn c, d");
  const QuantReport report = plan_quantization(graph, preset_of(R"j(
    {"name": "n", "pattern": "neg(x)", "follows_matches": true, "shares_qparams": true},
    {"name": "r", "pattern": "relu(x)", "output": "float"})j"));
  CHECK(edges_of(report) == "x>a activation; a>b activation; b shared a>b; b>c activation; c shared b>c");
  CHECK(reasons_of(report) == "d: n: x is the result of no match; ");
}

TEST_CASE("a weight's axis is followed through the views before its operator") {
  const Graph graph = graph_of(R"(
    x = input : float32[5, 3, 2]
    w = parameter(w) : float32[7, 5, 2]
    u = parameter(u) : float32[3, 6, 1, 1]
    turned = permute(w, [1, 2, 0]) : float32[5, 2, 7]
    y = bmm(x, turned) : float32[5, 3, 7]
    z = conv_transpose2d.input(y, u)
    return z)");
  const std::string product = R"j({"name": "p", "pattern": "bmm(x, permute(weight))"},)j";
  const auto with_rule = [&](const char* rule) {
    return preset_of(
        product +
        fmt::format(
            R"j({{"name": "c", "pattern": "conv_transpose2d(x, weight)", "tensors": {{"weight": {}}}}})j",
            rule));
  };
  CHECK(edges_of(plan_quantization(graph, with_rule(R"("weight")"))) == Contains("w>turned weight 0"));
  CHECK(edges_of(plan_quantization(graph, with_rule(R"("weight")"))) == Contains("u>z weight 1"));
  CHECK(edges_of(plan_quantization(graph, with_rule(R"({"axis": -1})"))) == Contains("u>z weight 3"));
  CHECK(message_of<QueryError>([&] { return plan_quantization(graph, with_rule(R"({"axis": 4})")); }) ==
        "the pattern c quantizes weight along axis 4, but u is float32[3, 6, 1, 1]");
}

TEST_CASE("a quantized graph is reported as it is, unless a configuration is given") {
  const Graph graph = graph_of(R"(
    x = input
    w = parameter(w) : int8[4, 4]
    u = parameter(u) : float32[4, 4]
    dw = quantized_decomposed.dequantize_per_tensor.default(w) : float32[4, 4]
    first = linear(x, dw)
    second = linear(first, u)
    return second)");
  const Preset preset = builtin_preset("xnnpack");
  const QuantReport audit = plan_quantization(graph, preset);
  CHECK(members(audit.matches) == "first");
  CHECK(reasons_of(audit) == "second: linear: it reads u in float; ");
  CHECK(names(audit.uncovered_weights) == "u");
  CHECK(audit.edges.empty());
  const QuantReport rest = plan_quantization(graph, preset, {}, {}, {QuantConfig()});
  CHECK(members(rest.matches) == "first | second");
  CHECK(edges_of(rest) == "first>second activation; u>second weight 0; second activation");
}

TEST_CASE("a reason names a pattern only if most of it matched") {
  const Graph graph = graph_of(R"(
    x = input
    capped = div.Tensor(x, 50)
    square = pow.Tensor_Scalar(x, 3)
    mean = mean.dim(square)
    padded = add.Tensor(mean, 0.1)
    inverse = rsqrt(padded)
    unit = mul.Tensor(x, inverse)
    return capped, unit)");
  const std::string reasons = reasons_of(plan_quantization(graph, builtin_preset("transformer")));
  CHECK(reasons == Contains("capped: no pattern of the preset takes aten.div.Tensor in this place"));
  CHECK(reasons == Contains("unit: rms_norm: square has exponent=3"));
}

TEST_CASE("a rule that cannot be followed is refused with its place") {
  const auto refusal = [](const char* keys) {
    return message_of<InputError>([&] {
      return preset_of(fmt::format(R"j({{"name": "l", "pattern": "linear(x, weight, bias)", {}}})j", keys));
    });
  };
  CHECK(refusal(R"("tensors": {"wieght": "float"})") ==
        "patterns[0]: in the pattern l, nothing is captured as 'wieght'; did you mean weight?");
  CHECK(refusal(R"("tensors": {"x": "int8"})") == Contains("patterns[0].tensors.x: expected \"float\""));
  CHECK(refusal(R"("tensors": {"x": {"same_as": "x"}})") == Contains("lead in a circle"));
  CHECK(refusal(R"("tensors": {"x": {"same_as": "weight"}})") == Contains("only with an activation"));
  CHECK(refusal(R"("tensors": {"bias": {"derived_from": ["weight", "x"]}})") == Contains("in that order"));
  CHECK(refusal(R"("tensors": {"x": {"axis": 0, "same_as": "x"}})") == Contains("expected one of axis"));
  CHECK(refusal(R"("output": {"scale": 0, "zero_point": 0})") == Contains("must be above 0"));
  CHECK(refusal(R"("output": {"scale": 1})") == Contains("expected the key \"zero_point\""));
  CHECK(refusal(R"("output": {"scale": "1/256", "zero_point": 0})") ==
        Contains("patterns[0].output.scale: expected a number"));
  CHECK(refusal(R"("output": "weight")") == Contains("cannot be a weight"));
  CHECK(refusal(R"("modes": ["eager"])") == Contains("patterns[0].modes[0]: expected static"));
}

TEST_CASE("a cluster reaches through the views and the bias of a decomposed linear layer") {
  const Graph graph = graph_of(R"(
    x = input : int8[4]
    w = parameter(w) : int8[4]
    b = parameter(b)
    dx = quantized_decomposed.dequantize_per_tensor.default(x)
    dw = quantized_decomposed.dequantize_per_tensor.default(w)
    wide = expand(dx)
    flat = view(wide)
    turned = permute(dw)
    y = bmm(flat, turned)
    back = view(y)
    sum = add.Tensor(back, b)
    q = quantized_decomposed.quantize_per_tensor.default(sum)
    again = quantized_decomposed.dequantize_per_tensor.default(q)
    moved = permute(again)
    last = quantized_decomposed.quantize_per_tensor.default(moved)
    return last)");
  CHECK(members(find_qdq_clusters(graph)) == "dx dw wide flat turned y back sum q | again moved last");
}

}  // namespace
}  // namespace fxpart::test

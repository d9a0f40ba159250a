#include <algorithm>

#include "fxpart/json.hpp"
#include "support.hpp"

namespace fxpart::test {
namespace {

QuantReport plan(const Graph& graph, const char* preset, const NodeFilter& filter = {}) {
  return plan_quantization(graph, builtin_preset(preset), filter);
}

std::string claims(const QuantReport& report) {
  std::string text;
  for (const QuantMatch& match : report.matches) text += match.pattern + '(' + names(match.nodes) + ") ";
  return text;
}

std::string reason_for(const QuantReport& report, std::string_view name) {
  const auto found =
      std::ranges::find(report.unquantized, name, [](const Unquantized& entry) { return entry.node.name(); });
  return found != report.unquantized.end() ? found->reason : "it is quantized";
}

template <class Config>
std::string refusal(const char* text) {
  return message_of<InputError>([&] { return nlohmann::json::parse(text).get<Config>(); });
}

TEST_CASE("xnnpack claims in order, with roles, coverage and sharing") {
  const Graph graph = fixture("example");
  const QuantReport report = plan(graph, "xnnpack");
  CHECK(claims(report) ==
        "conv(conv2d) conv_bn_relu(conv2d_1 batch_norm relu) conv(conv2d_2) add_relu(add relu_1) "
        "adaptive_avg_pool2d(adaptive_avg_pool2d) linear_relu(linear relu_2) linear(linear_1) ");
  const QuantMatch& fused = report.matches.at(1);
  CHECK(names(fused.activations) == "hardswish");
  CHECK(fused.weights.at(0).state.state().name == "block.conv1.weight");
  CHECK(fused.biases.empty());
  CHECK(names(report.passed_through) == "flatten");
  CHECK(report.computing_nodes == 13);
  CHECK(reason_for(report, "hardswish") == "no pattern of the preset takes aten.hardswish.default");
  CHECK(report.quantized_weight_bytes == 4 * (108 + 144 + 16 + 32 + 16));
  CHECK(report.weight_bytes == report.quantized_weight_bytes + (4L * (4 + 16 + 4 + 8 + 2)));
  CHECK(names(report.shared_qparams.at(0)) == "relu_1 adaptive_avg_pool2d flatten");
  CHECK(report.float_islands.empty());
}

TEST_CASE("each operator left in float has its reason") {
  const Graph graph = graph_of(R"(
    x = input
    i = input : int64[4]
    h = input : bfloat16[4]
    w = parameter(w)
    u = parameter(u)
    count = add.Tensor(i, 1) : int64[4]
    masked = add.Tensor(x, -1.0e30)
    narrow = linear(h, u)
    first = conv2d(x, w)
    again = conv2d(first, w)
    grouped = conv_transpose2d.input(x, u, groups=2)
    flat = view(x))");
  const QuantReport report = plan(graph, "xnnpack");
  CHECK(claims(report) == "conv(first) ");
  CHECK(reason_for(report, "count") == Contains("i is int64"));
  CHECK(reason_for(report, "masked") == Contains("other=-1e+30"));
  CHECK(reason_for(report, "narrow") == "the preset skips bfloat16");
  CHECK(reason_for(report, "again") == "conv: w already belongs to an earlier match");
  CHECK(reason_for(report, "grouped") == Contains("groups=2"));
  CHECK(reason_for(report, "flat") == Contains("x is no quantized result"));
}

TEST_CASE("filters judge computing nodes, never their weights") {
  const Graph graph = fixture("example");
  const QuantReport report = plan(graph, "xnnpack", ModuleSelection{.classes = {"nn.Linear"}}.filter());
  CHECK(claims(report) == "linear(linear) linear(linear_1) ");
  CHECK(reason_for(report, "conv2d") == "the filter excludes it");
}

TEST_CASE("a quantized graph has clusters and islands, and its weights keep their names") {
  const Graph graph = fixture("classifier.qdq.torch2.13");
  const QuantReport report = plan(graph, "xnnpack");
  CHECK(members(report.float_islands) == "hardswish");
  CHECK(report.quantized_clusters.size() == 8);
  const Weight& weight = report.matches.front().weights.at(0);
  CHECK(weight.node.target().starts_with("quantized_decomposed.dequantize"));
  CHECK(weight.state.value().dtype == "int8");
}

TEST_CASE("a dynamic quantization is one cluster with all that reads it") {
  const Graph graph = graph_of(R"(
    x = input
    w = parameter(w)
    p = quantized_decomposed.choose_qparams.tensor(x) : tuple
    s = getitem(p, 0)
    z = getitem(p, 1)
    q = quantized_decomposed.quantize_per_tensor.tensor(x, s, z)
    d = quantized_decomposed.dequantize_per_tensor.tensor(q, s, z)
    dw = quantized_decomposed.dequantize_per_tensor.default(w)
    t = permute(dw)
    a = mm(d, t)
    e = erf(a)
    b = linear(d, w))");
  CHECK(members(find_qdq_clusters(graph)) == "p s z q d dw t a b");
}

TEST_CASE("transformer finds its blocks by operators alone, before and after decomposition") {
  for (const char* name : {"decoder.default.torch2.13", "decoder.core.torch2.13"}) {
    nlohmann::json bare = fixture(name);
    for (nlohmann::json& node : bare["nodes"]) node.erase("meta");
    const auto graph = bare.get<Graph>();
    const QuantReport report = plan(graph, "transformer");
    for (const char* block : {"attention", "gated_mlp", "rms_norm", "rotary_embedding", "linear"}) {
      INFO(std::string(name), " ", std::string(block));
      CHECK(std::ranges::count(report.matches, block, &QuantMatch::pattern) == 2);
    }
    std::string weights;
    for (const Weight& weight : report.matches.back().weights)
      weights.append(weight.state.state().name).append(" ");
    CHECK(weights == "layers.1.mlp.gate.weight layers.1.mlp.up.weight layers.1.mlp.down.weight ");
  }
}

TEST_CASE("a match that loses an overlap leaves room for a smaller one") {
  const Graph graph = graph_of("x = input\na = neg(x)\nb = neg(a)\nc = neg(b)");
  CHECK(claims(plan_quantization(graph, {.patterns = {{"pair", Pattern::parse("neg(neg?(x))")}}})) ==
        "pair(a b) pair(c) ");
}

TEST_CASE("a bad configuration names the key and what was expected") {
  CHECK(refusal<Preset>(R"({"pattern": []})") == Contains("pattern: unknown key"));
  CHECK(refusal<Preset>(R"({"pattern": []})") == Contains("did you mean patterns"));
  CHECK(refusal<Preset>(R"({"patterns": [{"name": "a"}]})") == "patterns[0]: expected the key \"pattern\"");
  CHECK(refusal<Preset>(R"({"patterns": [{"name": "a", "pattern": "relu(x"}]})") ==
        Contains("patterns[0].pattern: pattern, column 7: expected"));
  CHECK(refusal<Preset>(R"({"definitions": ["f(a) = neg("], "patterns": []})") ==
        Contains("definitions[0]: pattern, column 12"));
  CHECK(refusal<Preset>(R"({"format": "fxpart.rules"})") == Contains("format: expected \"fxpart.preset\""));
  CHECK(refusal<SourceRules>(R"({"prefixes": [{"from": 1, "to": "a"}]})") ==
        "prefixes[0].from: expected a string, found 1");
  CHECK(refusal<SourceRules>(R"({"names": [{"from": "a", "to": "b"}, {"from": "a", "to": "c"}]})") ==
        Contains("names[1]"));
  CHECK(refusal<SourceRules>(R"({"families": {"f": []}})") ==
        Contains("families.f: expected a list of one source or more"));
  CHECK(refusal<SupportRules>(R"({"supported": [{"dtype": "float"}]})") ==
        Contains("supported[0].dtype: expected a dtype"));
  CHECK(refusal<SupportRules>(R"({"unsupported": [{}]})") ==
        Contains("unsupported[0]: expected an operator"));
  CHECK(refusal<SupportRules>(R"({"version": 3})") == Contains("upgrade fxpart"));
  CHECK_THROWS_AS(builtin_preset("qnnpack"), QueryError);
}

}  // namespace
}  // namespace fxpart::test

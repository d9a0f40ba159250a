// What the entries of a support list select, and what is said of those that select nothing.

#include <algorithm>
#include <regex>
#include <sstream>

#include "fxpart/json.hpp"
#include "support.hpp"

namespace fxpart::test {
namespace {

SplitRequest request_for(const Graph& graph, const std::string& text) {
  return nlohmann::json::parse(text).get<SupportRules>().for_graph(graph);
}

Split split_under(const Graph& graph, const std::string& text) {
  const SplitRequest request = request_for(graph, text);
  return split(graph, request.support, request.options);
}

std::vector<Node> fallen_back(const Split& split) {
  std::vector<Node> calls;
  calls.reserve(split.fallbacks.size());
  for (const Fallback& fallback : split.fallbacks) calls.push_back(fallback.node);
  return calls;
}

TEST_CASE("an assertion falls back only if an entry names it") {
  const Graph graph = graph_of(R"(
    x = input
    a = relu(x)
    check = _assert_tensor_metadata(a) @ head test.Head
    b = neg(a) : float16[4] @ head test.Head
    return b)");
  const Split unnamed = split_under(graph, R"({"supported": ["relu", "neg"]})");
  CHECK(members(unnamed.partitions) == "a check b");
  CHECK(unnamed.delegated_calls == 2);
  CHECK(unnamed.bytes == 24);
  CHECK(names(fallen_back(split_under(graph, R"({"unsupported": {"module": "head"}})"))) == "b");
  CHECK(names(fallen_back(split_under(graph, R"({"supported": {"module": "head"}})"))) == "a");
  CHECK(split_under(graph, R"({"unsupported": {"dtype": "float32"}})").partitions.empty());

  CHECK(names(fallen_back(split_under(graph, R"({"unsupported": "aten._assert_tensor_metadata"})"))) ==
        "check");
  CHECK(split_under(graph, R"({"supported": ["relu", "neg", "_assert_tensor_metadata"]})").delegated_calls ==
        3);
  CHECK(
      names(fallen_back(split_under(
          graph,
          R"({"supported": ["relu", "neg", {"operator": "_assert_tensor_metadata", "dtype": "int8"}]})"))) ==
      "check");
}

TEST_CASE("a family selects the calls that it was decomposed into") {
  const Graph graph = fixture("classifier.core.torch2.13");
  const std::vector<SourcePartition> linears = get_source_partitions(graph, {"linear"})["linear"];
  std::vector<Node> decomposed;
  for (const Region& linear : linears)
    decomposed.insert(decomposed.end(), linear.nodes.begin(), linear.nodes.end());
  REQUIRE(decomposed.size() > linears.size());

  const Split refused = split_under(graph, R"({"unsupported": "linear"})");
  CHECK(names(fallen_back(refused)) == names(decomposed));
  CHECK(refused.fallbacks.front().reason == "aten.permute.default is unsupported as part of linear");
  CHECK(members(split_under(graph, R"({"supported": "linear"})").partitions) == members(linears));
  // The permute is supported only as a part of its call.
  CHECK(split_under(graph, R"({"supported": "linear", "unsupported": "aten.addmm"})").partitions.empty());
  CHECK(request_for(graph, R"({"unsupported": "aten.linear"})").warnings.at(0) ==
        Contains("the bare name linear"));
}

TEST_CASE("whatever selects nothing is reported, in few lines") {
  const Graph graph = fixture("example");
  const auto warnings = [&](const std::string& text) { return request_for(graph, text).warnings; };
  using Lines = std::vector<std::string>;
  CHECK(warnings(R"({"supported": ["relu", {"module": "head"}], "unsupported": "aten.add"})").empty());
  CHECK(warnings(R"({"unsupported": "aten.gelu"})") ==
        Lines{"in the unsupported list, aten.gelu selects no call of this graph"});
  CHECK(warnings(R"({"supported": ["relu", {"operator": "relu", "dtype": "int8"}, "interpolate"]})") ==
        Lines{"in the supported list, entry 2 and interpolate select no call of this graph"});
  CHECK(warnings(R"({"unsupported": {"operator": "linear", "module": "block"}})").at(0) ==
        Contains("entry 1"));

  nlohmann::json list = nlohmann::json::array();
  for (int i = 0; i < 50; ++i) {
    list.push_back("vendor.op" + std::to_string(i));
    list.push_back({{"module", "absent" + std::to_string(i)}});
  }
  list.push_back("aten.rleu");
  const Lines many = warnings(nlohmann::json{{"supported", list}}.dump());
  CHECK(many.size() == 11);
  CHECK(many.front() == Contains("did you mean aten.relu"));
  CHECK(many.back() == Contains("and 88 more select no call"));
}

TEST_CASE("a reason stays short however many modules are listed") {
  const Graph graph = graph_of("x = input\na = relu(x) @ m7 test.A\nb = relu(a) @ other test.A");
  nlohmann::json modules = nlohmann::json::array();
  for (int i = 0; i < 900; ++i) modules.push_back("m" + std::to_string(i));
  const auto reason = [&](const char* list) {
    return split_under(graph, nlohmann::json{{list, {{"module", modules}}}}.dump()).fallbacks.at(0).reason;
  };
  CHECK(reason("unsupported") == "aten.relu.default is unsupported in m7");
  CHECK(reason("supported") == "aten.relu.default is supported only in m0, m1, m2 or 897 more");
}

std::string random_dotted_name(Random& random, const std::vector<std::string>& parts) {
  std::string name = random.pick(parts);
  for (std::size_t more = random.below(4); more > 0; --more) name += '.' + random.pick(parts);
  return name;
}

/// Matches a path, with a dot after each part, that the glob covers.
std::regex glob_as_regex(const std::string& glob) {
  std::string expression;
  std::istringstream parts(glob);
  for (std::string part; std::getline(parts, part, '.');) {
    const std::string one =
        std::regex_replace(std::regex_replace(part, std::regex("\\*"), "\\w*"), std::regex("\\?"), "\\w");
    expression += part == "**" ? "(\\w+\\.)*" : one + "\\.";
  }
  return std::regex(expression + ".*");
}

TEST_CASE("a list of globs selects what regular expressions do, in a selection and in support rules") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    INFO(seed);
    Random random(seed);
    std::ostringstream text;
    text << "x = input\n";
    for (int i = 0; i < 25; ++i)
      text << 'n' << i << " = " << (i % 2 == 0 ? "relu" : "neg") << "(x) @ "
           << random_dotted_name(random, {"a", "b", "ab", "ba"}) << " test.A\n";
    const Graph graph = graph_of(text.str());

    ModuleSelection selection;
    SupportRules rules;
    std::vector<Node> selected;
    std::vector<Node> refused;
    std::size_t unused = 0;
    for (std::size_t n = 1 + random.below(5); n > 0; --n) {
      const std::string glob = random_dotted_name(random, {"a", "b", "ab", "*", "**", "a*", "*a", "?", "b?"});
      selection.modules.push_back(glob);
      rules.unsupported.push_back({.operators = {"relu"}, .modules = {glob}});
      const std::regex expression = glob_as_regex(glob);
      const std::size_t before = selected.size();
      for (const Node call : calls_of(graph)) {
        if (std::regex_match(std::string(call.module_path()) + '.', expression)) selected.push_back(call);
      }
      if (selected.size() == before) ++unused;
    }
    std::vector<Node> expected;
    for (const Node call : calls_of(graph)) {
      if (std::ranges::count(selected, call) == 0) continue;
      expected.push_back(call);
      if (call.target() == "aten.relu.default") refused.push_back(call);
    }
    CHECK(names(selection.select(graph)) == names(expected));
    CHECK(selection.warnings(graph).size() == unused);
    CHECK(names(fallen_back(split(graph, rules.for_graph(graph).support))) == names(refused));
  }
}

}  // namespace
}  // namespace fxpart::test

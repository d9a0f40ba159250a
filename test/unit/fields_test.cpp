// Described results as JSON text, and through json.hpp.

#include "fxpart/json.hpp"
#include "support.hpp"

namespace fxpart::test {
namespace {

TEST_CASE("a description is written with sorted keys, and without what only Python has") {
  using namespace fields;
  const Record record = object({{"z", std::optional<int>()},
                                python_only("hidden", 1),
                                renamed("b", "python_b", std::vector<int>{1, -2}),
                                json_group("a", {json_only("yes", true), {"none", std::vector<int>()}})});
  CHECK(to_json_text(record) == R"({"a":{"none":[],"yes":true},"b":[1,-2],"z":null})");
  CHECK(to_json_text(extended(object({{"a", 1}, {"b", 2}}), {{"a", 0.1}})) == R"({"a":0.1,"b":2})");
}

TEST_CASE("any text is written as ASCII JSON, in keys too") {
  const std::string text = "\"\\\n\x1b\x7f\xc3\xa9\xff";
  const std::string escaped = R"("\"\\\n\u001b\u007f\u00e9\ufffd")";
  CHECK(fields::to_json_text(fields::object({{text, text}})) == "{" + escaped + ":" + escaped + "}");
}

TEST_CASE("a long list is written while it is described") {
  std::size_t described = 0;
  const auto count = [&](int item) {
    ++described;
    return item;
  };
  std::vector<std::size_t> described_at_each_piece;
  std::string text;
  const std::vector<int> items(100'000, 7);
  fields::write_json(fields::list_of(items, count), [&](std::string_view piece) {
    described_at_each_piece.push_back(described);
    text += piece;
  });
  CHECK(described_at_each_piece.front() < items.size() / 2);
  CHECK(nlohmann::json::parse(text) == nlohmann::json(items));
}

TEST_CASE("to_json gives an object for partitions, although they are a range") {
  const Graph graph = load_buffer(R"({"nodes": [{"name": "x", "op": "placeholder"},
    {"name": "a", "op": "call_function", "target": "aten.relu.default", "args": [{"node": "x"}]}]})");
  const nlohmann::json found = get_source_partitions(graph, {"aten.relu"});
  CHECK(found["partitions"][0]["source"] == "aten.relu");
}

TEST_CASE("a split's report has the regions of a conflict, and the split alone their indices") {
  const Graph graph = load_buffer(R"({"nodes": [{"name": "x", "op": "placeholder"},
    {"name": "a", "op": "call_function", "target": "aten.relu.default", "args": [{"node": "x"}]},
    {"name": "b", "op": "call_function", "target": "aten.tanh.default", "args": [{"node": "a"}]},
    {"name": "c", "op": "call_function", "target": "aten.relu.default", "args": [{"node": "b"}]}]})");
  const Support support = [](Node node) { return node.name() != "b"; };
  const SplitOptions options{.keep_together = {make_region({graph.at("a"), graph.at("c")})}};
  const SplitReport report{split(graph, support, options), options.keep_together,
                           suggest_operators(graph, support, options)};
  const nlohmann::json whole = report;
  CHECK(whole.dump() == fields::to_json_text(report));
  CHECK(whole["conflicts"][0]["regions"][0]["nodes"].dump() == R"(["a","c"])");
  CHECK(whole["suggestions"][0]["operator"] == "aten.tanh");
  CHECK(nlohmann::json(report.split)["conflicts"][0]["regions"].dump() == "[0]");
}

}  // namespace
}  // namespace fxpart::test

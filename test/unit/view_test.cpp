// What the page is given. What it makes of that is tested in a browser, in viewer/test.

#include "fxpart/view.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support.hpp"

using namespace fxpart;
using namespace fxpart::test;
using Json = nlohmann::json;

namespace {

Json data_of(const Graph& graph, const ViewOptions& options = {}) {
  constexpr std::string_view opening = R"(type="application/json">)";
  const std::string page = to_html(graph, options);
  const std::size_t start = page.find(opening) + opening.size();
  return Json::parse(page.substr(start, page.find('<', start) - start));
}

const Json& group_at(const Json& data, const Json& item) {
  return data["groups"][static_cast<std::size_t>(-item.get<int>())];
}

/// "x block(conv relu) output".
std::string tree_of(const Json& data, const Json& group) {
  std::string text;
  for (const Json& item : group["items"]) {
    if (!text.empty()) text += ' ';
    if (item >= 0) {
      text += data["nodes"][item.get<std::size_t>()]["name"].get<std::string>();
      continue;
    }
    const Json& inner = group_at(data, item);
    text += inner["label"].get<std::string>() + "(" + tree_of(data, inner) + ")";
  }
  return text;
}

std::string tree_of(const Graph& graph) {
  const Json data = data_of(graph);
  return tree_of(data, data["groups"][0]);
}

/// How often each node is drawn as a box or as a frame.
std::vector<int> box_counts(const Json& data) {
  std::vector<int> counts(data["nodes"].size());
  for (std::vector<const Json*> pending{&data["groups"][0]}; !pending.empty();) {
    const Json& group = *pending.back();
    pending.pop_back();
    CHECK(group["items"].size() <= 150);
    if (group.contains("call")) ++counts[group["call"].get<std::size_t>()];
    for (const Json& item : group["items"]) {
      if (item >= 0) ++counts[item.get<std::size_t>()];
      if (item < 0) pending.push_back(&group_at(data, item));
    }
  }
  return counts;
}

void check_every_call_shows_once(const Graph& graph) {
  const Json data = data_of(graph);
  const std::vector<int> counts = box_counts(data);
  for (const Node node : calls_of(graph)) {
    const std::size_t host = data["nodes"][node.index()].value("host", node.index());
    CHECK_MESSAGE(counts[host] == 1, node.name());
    CHECK(counts[node.index()] == (host == node.index() ? 1 : 0));
  }
}

void check_diff(const Graph& before, const Graph& after) {
  const Json data = data_of(after, {.before = before});
  const Diff difference = diff(before, after);
  const Json& findings = data["overlays"][0]["findings"];
  REQUIRE(findings.size() == difference.changes.size());
  std::size_t removed = 0;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    const Change& change = difference.changes[i];
    CHECK(findings[i]["nodes"].size() == change.calls.size());
    if (change.kind == Change::Kind::removed) removed += change.calls.size();
  }
  const std::vector<int> counts = box_counts(data);
  CHECK(std::vector(counts.begin() + static_cast<std::ptrdiff_t>(after.size()), counts.end()) ==
        std::vector(removed, 1));
}

/// Whether calls of these targets follow the node, each reading the one before.
bool is_followed_by(Node node, const std::vector<std::string_view>& targets) {
  return targets.empty() || std::ranges::any_of(node.users(), [&](Node user) {
           return user.target() == targets.front() &&
                  is_followed_by(user, {targets.begin() + 1, targets.end()});
         });
}

std::string shown_reason(const Json& overlay, Node node) {
  for (const Json& reason : overlay["reasons"]) {
    if (std::ranges::count(reason["nodes"], Json(node.index())) > 0) return reason["label"];
  }
  return {};
}

/// One call of `relu` for each path, each reading the one before.
std::string layers(const std::vector<std::string>& paths_and_types) {
  std::string text = "n0 = input\n";
  for (std::size_t i = 0; i < paths_and_types.size(); ++i)
    text += "n" + std::to_string(i + 1) + " = relu(n" + std::to_string(i) + ") " + paths_and_types[i] + "\n";
  return text;
}

}  // namespace

TEST_CASE("a build without the viewer says how to get it" * doctest::skip(has_viewer())) {
  CHECK(message_of<Error>([] { return to_html(Graph()); }) == Contains("-Dviewer=enabled"));
}

TEST_SUITE("view" * doctest::skip(!has_viewer())) {
  TEST_CASE("each call of a module is a group, in every release") {
    const std::string block =
        "block(conv1(conv2d_1) norm(batch_norm) act(relu) conv2(conv2d_2) add act(relu_1))";
    CHECK(tree_of(fixture("example")) == Contains(block));
    CHECK(tree_of(fixture("classifier.strict.torch2.13")) == Contains(block));
    CHECK(tree_of(fixture("classifier.default.torch2.4")) == Contains("add act(relu_1))"));
  }

  TEST_CASE("a function that left several operators is a group") {
    CHECK(tree_of(fixture("classifier.core.torch2.13")) == Contains("hardswish(add clamp clamp_1 mul div)"));
  }

  TEST_CASE("nested graphs lie in their call, and a no_grad block in the module around it") {
    const std::string tree = tree_of(fixture("branching.strict.torch2.13"));
    CHECK(tree == Contains("0(sin linear(sin frozen(linear) output) "));
    CHECK(tree == Contains("cond(true_graph_0(getitem yes(linear) relu output) false_graph_0("));
  }

  TEST_CASE("three modules or more fold if they are alike") {
    CHECK(tree_of(graph_of(layers({"@ l.9 A", "@ l.10 A", "@ l.11 A", "@ l.12 B"}))) ==
          "n0 l.9–11(l.9(n1) l.10(n2) l.11(n3)) l.12(n4)");
    CHECK(tree_of(graph_of(layers({"@ l.0 A", "", "@ l.1 A", "", "@ l.2 A"}))) ==
          "n0 l.0–2(l.0(n1) n2 l.1(n3) n4 l.2(n5))");
    CHECK(tree_of(graph_of(layers({"@ l.0 A", "@ l.1 A"}))) == "n0 l.0(n1) l.1(n2)");
    CHECK(tree_of(graph_of(layers({"@ q A", "@ k A", "@ v A"}))) == "n0 q(n1) k(n2) v(n3)");
    CHECK(tree_of(graph_of(layers({"@ l.0 A", ": float32[8] @ l.1 A", "@ l.2 A"}))) ==
          "n0 l.0(n1) l.1(n2) l.2(n3)");
  }

  TEST_CASE("a few operators beside large modules become a chunk") {
    std::vector<std::string> calls(6, "");
    calls.resize(30, "@ body A");
    CHECK(tree_of(graph_of(layers(calls))) == Contains("n0 n1 … n6(n1 n2 n3 n4 n5 n6) body("));
    calls.resize(12);
    CHECK(tree_of(graph_of(layers(calls))) == Contains("n0 n1 n2 n3 n4 n5 n6 body("));
  }

  TEST_CASE("quantize and dequantize nodes lie on an edge unless that would hide one") {
    const Graph graph = graph_of(R"(
      x = input
      s = input
      q = quantized_decomposed.quantize_per_tensor.default(x, 1, 0)
      d = quantized_decomposed.dequantize_per_tensor.default(q, 1, 0)
      y = relu(d)
      scaled = quantized_decomposed.quantize_per_tensor.tensor(y, s, 0)
      unread = quantized_decomposed.dequantize_per_tensor.default(scaled, 1, 0)
      return scaled)");
    CHECK(tree_of(graph) == "x s y scaled unread output");
    CHECK(data_of(graph)["nodes"][graph.at("q").index()]["host"] == graph.at("y").index());
  }

  TEST_CASE("every call shows in exactly one box, and no level is large") {
    for (const char* name :
         {"branching.core.torch2.13", "branching.default.torch2.13", "classifier.qdq.torch2.13",
          "decoder.core.torch2.13", "dynamic.core.torch2.13", "spellings.strict.torch2.1"})
      check_every_call_shows_once(fixture(name));
    Random random(1);
    for (const std::size_t calls : {1U, 30U, 151U, 1000U})
      check_every_call_shows_once(random_graph(random, calls));
  }

  TEST_CASE("the reason for a miss is explain_match's, unless a reader is missing") {
    const Pattern pattern = Pattern::parse("relu(add(neg(x), y))");
    Random random(2);
    std::size_t compared = 0;
    std::size_t dead_ends = 0;
    for (int round = 0; round < 10; ++round) {
      const Graph graph = random_graph(random, 40, {"relu", "neg", "add.Tensor"});
      const Json data = data_of(graph, {.pattern = pattern});
      for (const Json& reason : data["overlays"][0]["reasons"]) {
        for (const Json& id : reason["nodes"]) {
          const Node node = graph.nodes()[id.get<std::size_t>()];
          const std::string shown = reason["label"];
          const Explanation explanation = explain_match(graph, pattern, node);
          REQUIRE(explanation.miss);
          const bool is_dead_end =
              (node.target() == "aten.neg.default" &&
               !is_followed_by(node, {"aten.add.Tensor", "aten.relu.default"})) ||
              (node.target() == "aten.add.Tensor" && !is_followed_by(node, {"aten.relu.default"}));
          CHECK_MESSAGE((is_dead_end ? shown.ends_with(", not add") || shown.ends_with(", not relu")
                                     : shown == explanation.miss.value_or(Miss{}).reason),
                        shown);
          dead_ends += is_dead_end ? 1 : 0;
          ++compared;
        }
      }
    }
    CHECK(compared > 100);
    CHECK(dead_ends > 20);
  }

  TEST_CASE("a missing reader is named past optional and repeated calls") {
    const Graph graph = graph_of(R"(
      x = input
      a = sin(x)
      b = neg(a)
      c = neg(b)
      d = add.Tensor(c, x)
      e = sin(d)
      return e)");
    const Json overlay =
        data_of(graph, {.pattern = Pattern::parse("relu(tanh?(neg*(sin(x))))")})["overlays"][0];
    for (const char* name : {"a", "b", "c"})
      CHECK(shown_reason(overlay, graph.at(name)) == "c is read by add, not neg or relu or tanh");
    CHECK(shown_reason(overlay, graph.at("e")) == "e is read by the graph's output, not neg or relu or tanh");
  }

  TEST_CASE("the legend's pattern reads as it was written, and means the same") {
    const Graph graph = fixture("example");
    const auto text_of = [&](const Pattern& pattern) {
      return data_of(graph, {.pattern = pattern})["overlays"][0]["asked"][0][1].get<std::string>();
    };
    for (const char* text :
         {"relu(batch_norm?(conv: conv1d|conv2d(x, weight{state}, bias?)))", "cat([relu(_), y...], dim=1)",
          "add(view|permute*(x), (y) | relu(y)){size[-1]%8=0}", "relu(y: linear(x)); tanh(y)",
          R"("class:my_layer"(x{module="layers.*"}))", "relu(x: (sin(a) | cos(a)))"})
      CHECK(text_of(Pattern::parse(text)) == text);
    std::vector<QuantPattern> patterns = builtin_preset("xnnpack").patterns;
    const Preset transformer = builtin_preset("transformer");
    std::ranges::copy(transformer.patterns, std::back_inserter(patterns));
    for (const QuantPattern& one : patterns) {
      const Pattern again = Pattern::parse(text_of(one.pattern));
      CHECK_MESSAGE(
          find_matches(graph, again).matches.size() == find_matches(graph, one.pattern).matches.size(),
          one.name);
    }
  }

  TEST_CASE("regions of which one reads the other differ in colour") {
    Random random(3);
    std::size_t pairs = 0;
    for (int round = 0; round < 10; ++round) {
      const Graph graph = random_graph(random, 200, {"relu", "add.Tensor"});
      const Json regions = data_of(graph, {.pattern = Pattern::parse("add(x, y)")})["overlays"][0]["regions"];
      for (const Json& one : regions) {
        for (const Json& other : regions) {
          if (std::ranges::count(other["inputs"], one["nodes"][0]) == 0) continue;
          CHECK(one["colour"] != other["colour"]);
          ++pairs;
        }
      }
    }
    CHECK(pairs > 200);
  }

  TEST_CASE("a diff draws each removed call once, in its module, and lists diff's changes") {
    const Graph before = fixture("example");
    const Json data = data_of(fixture("revised.default.torch2.13"), {.before = before});
    const std::string tree = tree_of(data, data["groups"][0]);
    CHECK(tree == Contains("stem(conv2d) hardswish gelu block(conv1(conv2d_1) norm(batch_norm) act(relu) "));
    for (const char* name : {"decoder.core.torch2.13", "branching.strict.torch2.13",
                             "looping.default.torch2.13", "classifier.qdq.torch2.13"}) {
      check_diff(fixture(name), before);
      check_diff(before, fixture(name));
    }
    Random random(4);
    for (const std::size_t calls : {5U, 60U, 700U})
      check_diff(random_graph(random, calls), random_graph(random, 40));
  }

  TEST_CASE("each question adds an overlay, and the filter leaves the graph whole") {
    const Graph graph = fixture("example");
    CHECK(data_of(graph)["overlays"].empty());
    const Json data = data_of(graph, {.title = "A title",
                                      .sources = {"nn.ReLU"},
                                      .preset = builtin_preset("xnnpack"),
                                      .support = SupportRules(),
                                      .filter = ModuleSelection{.modules = {"head"}}.filter()});
    CHECK(data["title"] == "A title");
    CHECK(data["nodes"].size() == graph.size());
    REQUIRE(data["overlays"].size() == 3);
    CHECK(data["overlays"][0]["regions"].size() == 1);
    CHECK(data["overlays"][1]["regions"].size() == 2);
    CHECK(data["overlays"][2]["regions"][0]["nodes"].size() == calls_of(graph).size());
    const Json narrowed = data_of(graph, {.support = SupportRules(),
                                          .filter = ModuleSelection{.modules = {"head"}}.filter(),
                                          .filters_support = true});
    CHECK(narrowed["overlays"][0]["regions"][0]["nodes"].size() == 3);
  }

  TEST_CASE("the heat of each module and of the whole is the breakdown's") {
    std::size_t compared = 0;
    for (const char* name :
         {"example", "tied.default.torch2.13", "classifier.qdq.torch2.13", "decoder.core.torch2.13",
          "branching.strict.torch2.13", "looping.default.torch2.13", "layer.subclass.torch2.13"}) {
      const Graph graph = fixture(name);
      const Cost counted = cost(graph);
      const Json data = data_of(graph, {.cost = counted});
      const auto heat_of = [&](std::size_t group) {
        std::vector<std::int64_t> amounts;
        for (const Json& overlay : data["overlays"]) amounts.push_back(overlay["heat"]["groups"][group]);
        return amounts;
      };
      CHECK(heat_of(0) == std::vector{counted.flops, counted.weight_bytes, counted.activation_bytes});
      CHECK(std::ranges::max(data["overlays"][2]["plot"]["bytes"].get<std::vector<std::int64_t>>()) ==
            counted.peak_bytes);
      // The page counts a quantize node in the module that reads it, and the breakdown in none.
      if (std::string_view(name).starts_with("classifier.qdq")) continue;
      for (const BreakdownRow& row : break_down(counted).rows) {
        std::vector<std::size_t> calls;
        for (std::size_t group = 0; group < data["groups"].size(); ++group) {
          if (data["groups"][group]["kind"] == "module" && data["groups"][group]["path"] == row.name)
            calls.push_back(group);
        }
        if (calls.size() != 1) continue;
        const Amounts& sum = row.amounts;
        CHECK_MESSAGE(
            heat_of(calls.front()) == std::vector({sum.flops, sum.weight_bytes, sum.activation_bytes}),
            row.name);
        ++compared;
      }
    }
    CHECK(compared > 25);
  }

  TEST_CASE("a result for another graph is refused") {
    const Graph graph = fixture("example");
    const Graph other = fixture("decoder.default.torch2.13");
    CHECK_THROWS_AS(to_html(graph, {.cost = cost(other)}), QueryError);
    CHECK_THROWS_AS(to_html(graph, {.times = std::vector{CallTime{other.at("linear"), 1}}}), QueryError);
    CHECK_THROWS_AS(to_html(graph, {.stages = stages(other, {.count = 2})}), QueryError);
  }

  TEST_CASE("markup, control characters and broken UTF-8 are escaped") {
    const ViewOptions options{.title = "</script><!--\x1b[2J\xff"};
    const std::string page = to_html(Graph(), options);
    CHECK(page.find("<!--") == std::string::npos);
    CHECK(std::ranges::count(page, '\x1b') == 0);
    CHECK(data_of(Graph(), options)["title"] == R"(</script><!--\x1b[2J\xff)");
  }
}

#pragma once

// One use of each part of the library that can run long, for tests that interrupt it.

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "support.hpp"

namespace fxpart::test {

/// Each returns its whole result as text.
using Workloads = std::map<std::string, std::function<std::string(const Context&)>>;

inline Workloads loading_workloads(const Graph& graph) {
  const auto describe = [](const Graph& loaded) { return to_text(summarize(loaded)); };
  const std::string json = to_graph_json(graph);
  const std::filesystem::path trace = fixture_path("example").replace_extension(".trace.json.gz");
  return {
      {"profile", [=, example = fixture("example")](
                      const Context& context) { return to_text(profile(example, trace, context)); }},
      {"timeline",
       [=](const Context& context) { return to_text(timeline(trace, {"add", "relu"}, context)); }},
      {"load_buffer", [=](const Context& context) { return describe(load_buffer(json, {}, context)); }},
      {"load", [=, file = fixture_path("example")](
                   const Context& context) { return describe(load(file, {}, context)); }},
  };
}

inline Workloads query_workloads(const Graph& graph) {
  const std::vector<Node> calls = calls_of(graph);
  const Support support = [](Node node) { return node.target().find("relu") == std::string::npos; };
  const Pattern pattern = Pattern::parse("relu(_)");
  const Preset preset = parse_preset(R"json({"patterns": [{"name": "act", "pattern": "relu(x)"}]})json");
  Workloads workloads{
      {"to_graph_json", [=](const Context& context) { return to_graph_json(graph, context); }},
      {"extract",
       [=](const Context& context) { return to_graph_json(extract(graph, make_region(calls), context)); }},
      {"get_source_partitions",
       [=](const Context& context) {
         return to_text(get_source_partitions(graph, {"A", "relu"}, {}, context));
       }},
      {"list_sources", [=](const Context& context) { return to_text(list_sources(graph, context)); }},
      {"likely_subclasses",
       [=](const Context& context) {
         return to_text(likely_subclasses(graph, {"nn.Linear"}, context).front());
       }},
      {"call_tree", [=](const Context& context) { return to_text(call_tree(graph, {}, context)); }},
      {"find_sequential_partitions",
       [=](const Context& context) {
         return to_text(
             find_sequential_partitions(graph, {"aten.relu", "aten.add"}, {.fusible = true}, context));
       }},
      {"find_matches",
       [=](const Context& context) { return to_text(find_matches(graph, pattern, {}, context)); }},
      {"explain_matches",
       [=](const Context& context) { return to_text(explain_matches(graph, pattern, {}, context)); }},
      {"plan_quantization",
       [=](const Context& context) { return to_text(plan_quantization(graph, preset, {}, context)); }},
      {"rewrite",
       [=](const Context& context) {
         return to_graph_json(
             rewrite(graph, "aten.relu(x)", "aten.clamp_min.default(x, 0)", {}, context).graph);
       }},
      {"rewrite by recipes",
       [=, recipes = std::vector{builtin_recipe("fuse"), builtin_recipe("cleanup")}](const Context& context) {
         return to_text(rewrite(graph, recipes, context));
       }},
      {"Editor",
       [=](const Context& context) {
         Editor editor(graph, context);
         const Node last = calls.back();
         editor.replace_uses(last, editor.call({"aten.clone.default", {editor[last]}}));
         return to_graph_json(editor.commit().graph);
       }},
      {"Effects", [=](const Context& context) { return to_text(Effects(graph, context)); }},
      {"split", [=](const Context& context) { return to_text(split(graph, support, {}, context)); }},
      {"split among backends",
       [=](const Context& context) {
         const SplitOptions options{.must_compute = true, .tensor_boundaries = true};
         const std::vector<Backend> backends{{"npu", support, options}, {"cpu", [](Node) { return true; }}};
         return to_text(split(graph, backends, context));
       }},
      {"cost",
       [=](const Context& context) { return to_text(break_down(cost(graph, {}, context), {}, context)); }},
      {"stages",
       [=](const Context& context) {
         return to_text(stages(graph, {.count = 3, .balance = Measure::other_ops}, context));
       }},
      {"suggest_operators",
       [=](const Context& context) { return to_text(suggest_operators(graph, support, {}, context)); }},
      {"validate_partitions",
       [=, partitions = std::vector<std::vector<Node>>{calls}](const Context& context) {
         return to_text(validate_partitions(graph, partitions, context));
       }},
      {"find_qdq_clusters",
       [=](const Context& context) { return members(find_qdq_clusters(graph, context)); }},
      {"find_sites", [=](const Context& context) { return to_text(find_sites(calls, context)); }},
      {"diff", [=, other = fixture("example")](
                   const Context& context) { return to_text(diff(graph, other, context)); }},
      {"to_dot", [=](const Context& context) { return to_dot(calls, {}, context); }},
  };
  if (has_viewer()) {
    workloads["to_html"] = [=](const Context& context) {
      return to_html(graph,
                     {.sources = {"relu"},
                      .pattern = pattern,
                      .preset = preset,
                      .lines = true,
                      .cost = cost(graph, {}, context)},
                     context);
    };
  }
  return workloads;
}

inline Workloads all_workloads(const Graph& graph) {
  Workloads workloads = query_workloads(graph);
  workloads.merge(loading_workloads(graph));
  return workloads;
}

/// Its rules differ from all before, so no analysis that the graph remembers is reused.
inline Context fresh_context(std::function<void()> check = {}) {
  static std::size_t made = 0;
  return {.rules = {.blocked = {"unused" + std::to_string(++made)}}, .cancellation = {std::move(check)}};
}

}  // namespace fxpart::test

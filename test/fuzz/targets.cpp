// libFuzzer's targets, one for each thing that fxpart parses. FXPART_FUZZ_TARGET picks one. Each may refuse
// its input with an fxpart::Error, and must work on whatever it accepts.

#include <unistd.h>
#include <zip.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>

#include "fxpart/json.hpp"

namespace {

using namespace fxpart;
using nlohmann::json;

void require(bool holds, const char* what) {
  if (holds) return;
  std::cerr << "broken promise: " << what << '\n';
  std::abort();
}

Context small_context() { return {.limits = {.unpacked_bytes = std::size_t{1} << 20U, .matches = 1000}}; }

const Graph& example() {
  static const Graph graph = load(FXPART_SOURCE_DIR "/examples/classifier.pt2");
  return graph;
}

void question(const Graph& graph) {
  const std::vector<Node> nodes(graph.nodes().begin(), graph.nodes().end());
  const std::string saved = to_graph_json(graph);
  const Graph again = [&] {
    try {
      return load_buffer(saved);
    } catch (const InputError& error) {
      require(false, error.what());
      throw;
    }
  }();
  require(again.size() == graph.size(), "graph JSON keeps every node");
  to_text(summarize(graph));
  to_text(nodes);
  to_dot(nodes);
  to_text(find_sites(nodes));
  to_text(get_source_partitions(graph, {"nn.Linear", "relu", "F.relu", "aten.add"}));
  get_source_partitions(graph, {"nn.Linear"}, Compat::torch_2_14);
  to_text(Effects(graph));
  to_text(split(graph, [](Node node) { return node.target().size() % 3 != 0; }));
  const Cost counted = cost(graph);
  to_text(CostReport{counted, break_down(counted, {.fold_repeats = true})});
  require(diff(graph, graph).changes.empty(), "a graph does not differ from itself");
  to_text(diff(graph, example()));
  static const Preset preset = builtin_preset("xnnpack");
  to_text(plan_quantization(graph, preset));
  const Stages cut = stages(graph, {.count = 3, .flops_per_second = 1, .bandwidth = 1});
  require(cut.lower_bound <= cut.bottleneck, "a cut does not beat the bound");
  to_text(cut);
}

void fuzz_formulas(const std::string& text) { to_text(cost(example(), {.formulas = parse_formulas(text)})); }

void fuzz_times(const std::string& text) {
  to_text(stages(example(), {.count = 3, .times = parse_times(text, example())}));
}

void fuzz_graph(const std::string& bytes) { question(load_buffer(bytes, {}, small_context())); }

void fuzz_archive(const std::string& bytes) { load_buffer("PK\3\4" + bytes, {}, small_context()); }

/// A folder that is gone again after each input.
struct Scratch {
  Scratch() { std::filesystem::create_directories(path); }
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("fxpart-fuzz-" + std::to_string(::getpid()));
};

/// The first line is export JSON, and the rest is the list of its weights.
void fuzz_program(const std::string& text) {
  const Scratch scratch;
  const std::size_t line_end = std::min(text.find('\n'), text.size());
  const std::map<std::string, std::string> entries{
      {"m/models/model.json", text.substr(0, line_end)},
      {"m/data/weights/model_weights_config.json", text.substr(line_end)},
      {"m/data/weights/weight_0", "data"},
      {"m/data/constants/model_constants_config.json", R"({"config": {}})"}};
  zip_t* const archive = zip_open((scratch.path / "in.pt2").c_str(), ZIP_CREATE, nullptr);
  for (const auto& [name, content] : entries) {
    const zip_int64_t index =
        zip_file_add(archive, name.c_str(), zip_source_buffer(archive, content.data(), content.size(), 0), 0);
    zip_set_file_compression(archive, static_cast<zip_uint64_t>(index), ZIP_CM_STORE, 0);
  }
  require(zip_close(archive) == 0, "the input can be written");

  const Program program = load_program(scratch.path / "in.pt2", {}, small_context());
  const Graph& graph = program.graph();
  GraphBuilder builder;
  for (const Node node : graph.top().nodes) builder.copy(node);
  save(program.with_graph(builder.build(graph.provenance())), scratch.path / "copy.pt2");
  require(load(scratch.path / "copy.pt2").size() == graph.size(), "a written program keeps every node");
  const Split cut = split(graph, [](Node node) { return node.target().size() % 3 != 0; });
  save_plan(program, plan_steps(cut), scratch.path / "plan");
}

/// The text stands for each string of a node's metadata, and for a symbolic size.
void fuzz_metadata(const std::string& text) {
  static const json skeleton =
      json::parse(R"({"graph_module": {"graph": {"inputs": [], "outputs": [], "nodes": [
    {"target": "torch.ops.aten.relu.default", "inputs": [], "outputs": [{"as_tensor": {"name": "y"}}]}]}}})");
  json document = skeleton;
  json& graph = document["graph_module"]["graph"];
  for (const char* key : {"nn_module_stack", "source_fn_stack", "torch_fn", "custom"})
    graph["nodes"][0]["metadata"][key] = text;
  graph["tensor_values"]["y"]["sizes"][0]["as_expr"]["expr_str"] = text;
  const Graph loaded = load_buffer(document.dump(-1, ' ', false, json::error_handler_t::replace));
  to_text(list_sources(loaded));
  static_cast<void>(ModuleSelection{.modules = {text}}.select(loaded));
  require(diff(loaded, loaded).changes.empty(), "a graph does not differ from itself");
}

void fuzz_stack_trace(const std::string& text) {
  const FrameRules rules{{"a.b"}, {"/opt", "C:\\x"}, {"torch/nn"}};
  for (const Frame& frame : parse_stack_trace(text)) static_cast<void>(rules.is_framework(frame.file));
  static_cast<void>(FrameRules{{text}, {text}, {text}}.is_framework("/opt/torch/nn.py"));
}

void fuzz_schema(const std::string& text) {
  Schema schema = Schema::parse(text);
  schema.name = "aten.conv2d.default";
  Context context;
  context.schemas.add(std::move(schema));
  to_text(Effects(example(), context));
  diff(example(), example(), context);
}

void fuzz_pattern(const std::string& text) {
  to_text(find_matches(example(), Pattern::parse(text), {.budget = 20'000}, small_context()));
}

/// Whatever is accepted gives a graph that can be saved and read back.
void check_rewritten(const Rewritten& rewritten) {
  to_text(rewritten);
  require(load_buffer(to_graph_json(rewritten.graph)).size() == rewritten.graph.size(),
          "graph JSON keeps every node of a rewritten graph");
}

/// The text serves as an expression, and then as a guard.
void fuzz_expression(const std::string& text) {
  static const Pattern pattern = Pattern::parse("y: relu(z: linear|batch_norm(x, w, b: _))");
  try {
    check_rewritten(rewrite(example(), Rewrite{pattern, Expression::parse(text)}));
  } catch (const PatternError&) {
    check_rewritten(rewrite(example(), Rewrite{pattern, Expression::parse("z"), {text}}));
  }
}

void fuzz_recipe(const std::string& text) {
  static const Graph decoder = load(FXPART_SOURCE_DIR "/test/fixtures/decoder.core.torch2.13.pt2");
  Recipe recipe = parse_recipe(text);
  for (RecipeStep& step : recipe.steps) {
    if (auto* one = std::get_if<Rewrite>(&step.action)) one->options.match.budget = 20'000;
  }
  check_rewritten(rewrite(decoder, recipe, small_context()));
}

void fuzz_trace(const std::string& bytes) {
  static const Graph graph = load_buffer(R"({"nodes": [
    {"name": "x", "op": "placeholder", "value": {"dtype": "float32", "shape": [4]}},
    {"name": "relu", "op": "call_function", "target": "aten.relu.default", "args": [{"node": "x"}]},
    {"name": "own", "op": "call_function", "target": "lib.own", "args": [{"node": "relu"}]}]})");
  static const Graph branching = load(FXPART_SOURCE_DIR "/test/fixtures/branching.default.torch2.13.pt2");
  const Scratch scratch;
  const std::filesystem::path file = scratch.path / "trace";
  std::ofstream(file, std::ios::binary) << bytes;
  to_text(timeline(file, {"relu", "aten.add"}), {}, /*stacks=*/true);
  for (const Graph* traced : {&graph, &branching, &example()}) {
    try {
      const Profile measured = profile(*traced, file);
      double sum = 0;
      for (const NodeTime& time : measured.nodes) sum += time.own_seconds;
      require(std::abs(sum - measured.placed_seconds) <= 1e-6 * sum,
              "the nodes' own times sum to the placed time");
      to_text(measured);
    } catch (const InputError& error) {
      require(error.kind() == InputError::Kind::invalid, "what timeline reads, profile reads too");
    }
  }
}

json parse_config(const std::string& text) {
  json document = json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (document.is_discarded()) throw QueryError("no JSON");
  return document;
}

void fuzz_rules(const std::string& text) {
  to_text(list_sources(example(), {.rules = parse_config(text).get<SourceRules>()}));
}

void fuzz_preset(const std::string& text) {
  to_text(plan_quantization(example(), parse_config(text).get<Preset>(), {}, small_context()));
}

void fuzz_support(const std::string& text) {
  const SplitRequest request = parse_config(text).get<SupportRules>().for_graph(example(), small_context());
  to_text(split(example(), request.support, request.options));
}

auto* chosen_target() {
  const std::map<std::string_view, void (*)(const std::string&)> targets{
      {"graph_json", fuzz_graph}, {"export_json", fuzz_graph}, {"archive", fuzz_archive},
      {"program", fuzz_program},  {"metadata", fuzz_metadata}, {"stack_trace", fuzz_stack_trace},
      {"schema", fuzz_schema},    {"pattern", fuzz_pattern},   {"rules", fuzz_rules},
      {"preset", fuzz_preset},    {"support", fuzz_support},   {"expression", fuzz_expression},
      {"recipe", fuzz_recipe},    {"trace", fuzz_trace},       {"formulas", fuzz_formulas},
      {"times", fuzz_times}};
  const char* name = std::getenv("FXPART_FUZZ_TARGET");
  require(name != nullptr && targets.contains(name), "FXPART_FUZZ_TARGET names a target");
  return targets.at(name);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static auto* const target = chosen_target();
  try {
    target(std::string(data, size));
  } catch (const Error& error) {
    require(*error.what() != '\0', "a refusal gives its cause");
  }
  return 0;
}

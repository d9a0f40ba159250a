#include <algorithm>

#include "support.hpp"

namespace fxpart::test {
namespace {

std::size_t count(const Graph& graph, const Source& source, const Context& context = {}) {
  return get_source_partitions(graph, {source}, {}, context).all().size();
}

std::string found(const Graph& graph, const Source& source, const Context& context = {}) {
  return members(get_source_partitions(graph, {source}, {}, context).all());
}

std::string notes(const Graph& graph, const Source& source) {
  std::string text;
  for (const std::string& note : get_source_partitions(graph, {source}).notes) text += note;
  return text;
}

TEST_CASE("one partition is one call, in every mode and release") {
  for (const char* name :
       {"example", "classifier.strict.torch2.13", "classifier.core.torch2.13", "classifier.edge.torch2.13",
        "classifier.strict.torch2.4", "classifier.default.torch2.4"}) {
    INFO(std::string(name));
    const Graph graph = fixture(name);
    const SourcePartitions result = get_source_partitions(graph, {"nn.ReLU", "nn.Linear", "Residual"});
    std::string calls;
    for (const SourcePartition& partition : result["nn.ReLU"])
      calls += std::string(partition.module_path) + '#' + std::to_string(partition.call_index) + ' ';
    CHECK(calls == "block.act#0 block.act#1 head.1#0 ");
    REQUIRE(result["nn.Linear"].size() == 2);
    const SourcePartition& linear = result["nn.Linear"].back();
    CHECK(linear.input_nodes.size() == 1);
    REQUIRE(linear.params.size() == 2);
    CHECK(linear.params[0].state() == State{StateKind::parameter, "head.2.weight"});
    CHECK(to_string(linear.params[0].value()) == "float32[2, 8]");
    CHECK(check_subgraphs_connected(result["nn.ReLU"].back(), linear));
    CHECK(result["Residual"].size() == 1);
  }
}

TEST_CASE("classes, functions, families and operators select different calls") {
  for (const char* mode : {"default.torch2.13", "strict.torch2.13", "core.torch2.13", "strict.torch2.11",
                           "strict.torch2.7", "strict.torch2.4", "strict.torch2.2", "strict.torch2.1"}) {
    INFO(std::string(mode));
    const Graph graph = fixture(std::string("spellings.") + mode);
    CHECK(count(graph, "nn.ReLU") == 1);
    CHECK(count(graph, "F.relu") == 3);
    CHECK(count(graph, "relu") == 4);
    CHECK(count(graph, "aten.relu") == 4);
    CHECK(count(graph, "F.linear") == 1);
    CHECK(count(graph, "linear") == 2);
    CHECK(count(graph, "add") == 3);
    CHECK(count(graph, "operator.add") == 3);
    CHECK(get_source_partitions(graph, {"torch.cat"})["torch.cat"].at(0).input_nodes.size() == 2);
    CHECK(get_source_partitions(graph, {"aten.max.dim"}).all().at(0).nodes.size() == 3);
  }
}

TEST_CASE("a class matches by its last part and a prefix of its module") {
  const Graph graph = graph_of(
      "x = input\na = relu(x) @ a torch.nn.modules.linear.Linear\nb = relu(a) @ b torchvision.ops.Linear\nc "
      "= relu(b) @ c lib.lower");
  CHECK(found(graph, "Linear") == "a | b");
  CHECK(found(graph, "nn.Linear") == "a");
  CHECK(found(graph, "torch.Linear") == "a");
  CHECK(found(graph, "lower") == "");
  CHECK(found(graph, "class:lower") == "c");
  CHECK(found(graph, Source::module_class("lib.lower")) == "c");
  for (const char* bad : {"", "op:", "klass:A", "nn..Linear", "nn.Linear, nn.ReLU"})
    CHECK_THROWS_AS(Source{bad}, QueryError);
}

TEST_CASE("a call goes to the most exact source") {
  const Graph graph = fixture("spellings.strict.torch2.13");
  const SourcePartitions result =
      get_source_partitions(graph, {"aten.relu", "relu", "F.relu", "torch.relu", "nn.ReLU", "ReLU"});
  CHECK(members(result["nn.ReLU"]) == "relu");
  CHECK(members(result["torch.relu"]) == "relu_1");
  CHECK(members(result["F.relu"]) == "relu_2 | relu_3");
  CHECK(result.all().size() == 4);
  CHECK_THROWS_AS(result["nn.Tanh"], QueryError);

  const Graph wrapped = graph_of("x = input\ny = relu(x) @ a lib.Outer @ a.b lib.Inner");
  CHECK(members(get_source_partitions(wrapped, {"Outer", "Inner"}).all()) == "y | y");
}

TEST_CASE("a partition passes a filter only if all its nodes do") {
  const Graph graph = fixture("classifier.core.torch2.13");
  CHECK(get_source_partitions(graph, {"nn.Linear"}, [](Node node) { return node.name() != "permute"; })
            .all()
            .size() == 1);

  const Graph decoder = fixture("decoder.default.torch2.13");
  const auto linears = [&](const ModuleSelection& selection) {
    return get_source_partitions(decoder, {"nn.Linear"}, selection.filter()).all().size();
  };
  CHECK(linears({.modules = {"layers.*.mlp"}}) == 6);
  CHECK(linears({.modules = {"**.g?t*"}}) == 2);
  CHECK(linears({.modules = {"*.mlp"}}) == 0);
  CHECK(linears({.modules = {"layers.1"}, .excluded_modules = {"**.down"}}) == 3);
  CHECK(linears({.excluded_classes = {"Gated"}}) == 2);
  CHECK(ModuleSelection{.modules = {"layer"}}.warnings(decoder).at(0) == Contains("did you mean layers"));
}

TEST_CASE("nested graphs are searched, and a call that spans them keeps its identity") {
  const Graph graph = fixture("branching.strict.torch2.13");
  const std::vector<SourcePartition> linears = get_source_partitions(graph, {"nn.Linear"})["nn.Linear"];
  CHECK(members(linears) == "submod_1:linear | true_graph_0:linear");
  CHECK(linears.at(1).params.at(0).state().name == "0.yes.weight");
  CHECK(linears.at(1).module_path == "0.yes");
  CHECK(linears.at(0).call_id != linears.at(1).call_id);

  const std::vector<SourcePartition> parts = get_source_partitions(graph, {"Branching"})["Branching"];
  CHECK(parts.size() == 4);
  CHECK(std::ranges::all_of(parts, [&](const SourcePartition& part) {
    return part.call_id == parts[0].call_id && part.call_index == 0;
  }));
}

TEST_CASE("assertions alone are no partition") {
  const Graph graph = graph_of("x = input\nok = aten._assert_async.msg(x) @ a lib.M\ny = relu(x) @ b lib.M");
  CHECK(found(graph, "M") == "y");
  CHECK(found(graph, "aten._assert_async") == "ok");
}

TEST_CASE("a size input is told from a tensor") {
  const Graph graph = fixture("dynamic.core.torch2.13");
  const SourcePartition linear = get_source_partitions(graph, {"linear"}).all().at(0);
  CHECK(std::ranges::count(linear.input_nodes, ValueKind::size,
                           [](Node node) { return node.value().kind; }) == 1);
  CHECK(linear.input_nodes.size() == 2);
}

TEST_CASE("what a file lacks is said") {
  CHECK(notes(fixture("example"), "nn.Linear") == "");
  CHECK(notes(fixture("branching.default.torch2.13"), "nn.Linear") ==
        Contains("no module for 3 calls (true_graph_0:linear"));
  CHECK(notes(fixture("branching.core.torch2.13"), "linear") == Contains("inlined a no_grad"));
  CHECK(notes(fixture("classifier.default.torch2.4"), "Residual") == Contains("does not count"));
  CHECK(notes(fixture("example"), "mylib.helper") == Contains("only strict export"));
  CHECK(notes(graph_of("x = input\ny = relu(x)"), "relu") == Contains("no function for 1 call"));
}

TEST_CASE("compatibility modes keep PyTorch's faults") {
  const Graph graph = fixture("example");
  CHECK(get_source_partitions(graph, {"nn.ReLU"}, Compat::torch_2_4).all().empty());
  CHECK(members(get_source_partitions(graph, {"nn.ReLU"}, Compat::torch_2_14).all()) ==
        "relu relu_1 | relu_2");

  const Graph strict = fixture("spellings.strict.torch2.13");
  const SourcePartitions result =
      get_source_partitions(strict, {"torch.cat", "F.linear", "F.relu"}, Compat::torch_2_4);
  CHECK(result["torch.cat"].at(0).input_nodes.empty());
  CHECK(names(result["F.linear"].at(0).input_nodes) == "p_w relu_3");
  CHECK(members(result["F.relu"]) == "relu_3");

  const Graph live = load_buffer(R"({"nodes": [
    {"name": "w", "op": "get_attr", "meta": {"source_fn_stack": [["fc", "torch.nn.modules.linear.Linear"]]}},
    {"name": "y", "op": "call_function", "args": [{"node": "w"}], "meta": {"source_fn_stack": [["fc", "torch.nn.modules.linear.Linear"]]}},
    {"name": "output", "op": "output", "args": [[{"node": "w"}, {"node": "y"}]]}]})");
  CHECK(names(get_source_partitions(live, {"nn.Linear"}, Compat::torch_2_4).all().at(0).output_nodes) ==
        "w y");
  CHECK(names(get_source_partitions(live, {"nn.Linear"}, Compat::torch_2_14).all().at(0).output_nodes) ==
        "y");
  CHECK(found(live, "linear") == "y");
}

TEST_CASE("each listed source finds as many partitions as the list says") {
  for (const char* name :
       {"decoder.core.torch2.13", "branching.strict.torch2.13", "spellings.strict.torch2.1",
        "classifier.qdq.torch2.13", "dynamic.core.torch2.13"}) {
    const Graph graph = fixture(name);
    for (const SourceCount& listed : list_sources(graph)) {
      INFO(listed.source);
      CHECK(count(graph, listed.source) == listed.partitions);
    }
  }
  CHECK(near_sources("nn.Conv2D", list_sources(fixture("example"))).at(0).source == "nn.Conv2d");
}

TEST_CASE("grouping is explained to the sink that the caller passes") {
  std::string log;
  const auto sink = [&](LogLevel /*level*/, std::string_view message) { log.append(message).append("\n"); };
  count(fixture("example"), "nn.ReLU", {.log = {sink, LogLevel::info}});
  CHECK(log == "class torch.nn.ReLU: 3 partitions\n");
  count(fixture("example"), "nn.ReLU", {.log = {sink, LogLevel::debug}});
  CHECK(log == Contains("in 'block.act' made relu_1"));
}

TEST_CASE("rules make another vocabulary read as PyTorch's") {
  const Graph graph = graph_of(R"(
    x = input
    a = relu(x) @ enc.a paddle.nn.layer.common.Linear
    b = relu(a) @ enc.b paddle.nn.quant.Linear
    c = relu(b) @ enc.c paddle.nn.Dense
    d = relu(c) @ dec.d paddle.nnx.Linear
    e = relu(d) @ dec.e mylib.QuantLinear
    f = mylib.fast_relu.default(e) @ enc.f mylib.QuantLinear)");
  const Context context{.rules = {.blocked = {"paddle.nn.quant"},
                                  .names = {{"paddle.nn.Dense", "nn.Conv1d"},
                                            {"mylib.QuantLinear", "nn.Linear", {"dec"}},
                                            {"mylib.fast_relu", "aten.relu"}},
                                  .prefixes = {{"paddle", "other"}, {"paddle.nn.", "torch.nn."}},
                                  .families = {{"dense", {"nn.Linear", "nn.Conv1d"}}}}};
  CHECK(found(graph, "nn.Linear") == "");
  CHECK(found(graph, "nn.Linear", context) == "a | e");
  CHECK(found(graph, "other.Linear", context) == "d");
  CHECK(found(graph, "QuantLinear", context) == "e | f");
  CHECK(found(graph, "dense", context) == "a | c | e");
  CHECK(count(graph, "aten.relu", context) == 6);
  CHECK(find_sequential_partitions(graph, {"nn.Linear", "aten.relu"}, {}, context).matches.size() == 2);
  CHECK(members(find_matches(graph, Pattern::parse("relu(dense(x))"), {}, context).matches) ==
        "a b | c d | e f");
  CHECK(names(ModuleSelection{.classes = {"nn.Linear"}}.select(graph, context)) == "a e");
}

TEST_CASE("the edge dialect reads as ATen without rules") {
  const Graph graph = fixture("classifier.edge.torch2.13");
  CHECK(graph.at("aten_relu_default").target().starts_with("executorch."));
  CHECK(count(graph, "aten.convolution") == 3);
  CHECK(find_matches(graph, Pattern::parse("relu(addmm(b, x, permute(w)))")).matches.size() == 1);
}

}  // namespace
}  // namespace fxpart::test

#include <algorithm>
#include <filesystem>
#include <functional>
#include <set>

#include "support.hpp"

namespace fxpart::test {
namespace {

struct ProgramFolder {
  ProgramFolder() { std::filesystem::create_directories(path); }
  ~ProgramFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
  ProgramFolder(const ProgramFolder&) = delete;
  ProgramFolder& operator=(const ProgramFolder&) = delete;

  std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("fxpart-program-" + std::to_string(std::random_device()()));
};

/// A copy in which `change` has seen each node of the top graph. It drops one by returning false.
Graph respecified(const Graph& graph, const std::function<bool(NodeSpec&)>& change) {
  GraphBuilder builder;
  for (const Node node : graph.top().nodes) {
    NodeSpec spec = builder.spec_for(node);
    if (change(spec)) builder.add(std::move(spec));
  }
  return builder.build(graph.provenance());
}

std::vector<PlanStep> one_step_for_each_call(const Graph& graph) {
  std::vector<PlanStep> steps;
  for (const Node node : graph.top().nodes) {
    if (node.is_call() && !node.is_getitem()) steps.push_back({{node}});
  }
  return steps;
}

TEST_CASE("program: a graph that is written node by node reads back the same") {
  const ProgramFolder folder;
  for (const char* name :
       {"example", "branching.default.torch2.13", "branching.strict.torch2.7", "dynamic.core.torch2.13",
        "loss.joint.torch2.13", "mutating.core.torch2.13", "selecting.default.torch2.13",
        "spellings.core.torch2.13", "tied.default.torch2.13"}) {
    INFO(name);
    const Program program = load_program(fixture_path(name));
    const Graph copy = respecified(program.graph(), [](NodeSpec& /*node*/) { return true; });
    CHECK(save(program.with_graph(copy), folder.path / "copy.pt2", {.force = true}).empty());
    CHECK(to_graph_json(load(folder.path / "copy.pt2")) == to_graph_json(program.graph()));
  }
}

TEST_CASE("program: an edit that changes how it is called, or that the format cannot hold, is refused") {
  const ProgramFolder folder;
  const Program program = load_program(fixture_path("example"));
  const auto refusal = [&](const std::function<void(NodeSpec&)>& change) {
    const Graph edited = respecified(program.graph(), [&](NodeSpec& node) {
      change(node);
      return true;
    });
    return message_of<QueryError>([&] { return save(program.with_graph(edited), folder.path / "out.pt2"); });
  };
  const auto on_hardswish = [&](const std::function<void(NodeSpec&)>& change) {
    return refusal([&](NodeSpec& node) {
      if (node.target == "aten.hardswish.default") change(node);
    });
  };
  CHECK(refusal([](NodeSpec& node) {
          if (node.op == Op::output) node.args = {Argument::list({})};
        }) == Contains("the number of outputs is 0, not 1"));
  CHECK(refusal([](NodeSpec& node) {
          if (node.state.name == "stem.weight") node.state.name = "other";
        }) == Contains("stands for other state"));
  CHECK(on_hardswish([](NodeSpec& node) { node.target = "mine.f.default"; }) ==
        Contains("need a schema for mine.f"));
  CHECK(on_hardswish([](NodeSpec& node) { node.target = "aten.relu"; }) == Contains("needs an overload"));
  CHECK(on_hardswish([](NodeSpec& node) { node.op = Op::call_method; }) ==
        Contains("has no call_method node"));
  CHECK(on_hardswish([](NodeSpec& node) { node.args.emplace_back(1); }) ==
        Contains("more positional arguments"));
  CHECK(on_hardswish([](NodeSpec& node) { node.value.shape.reset(); }) ==
        Contains("dtype and shape must be known"));
  CHECK(on_hardswish([](NodeSpec& node) { node.value = {}; }) == Contains("hardswish cannot be written"));
  CHECK(std::filesystem::is_empty(folder.path));
}

TEST_CASE("plan: steps in any order are taken exactly if they respect edges and orderings") {
  const ProgramFolder folder;
  const Program program = load_program(fixture_path("mutating.default.torch2.13"));
  const Graph& graph = program.graph();
  const Effects effects(graph);
  std::set<bool> outcomes;
  for (unsigned seed = 0; seed < 40; ++seed) {
    Random random(seed);
    std::vector<PlanStep> steps = one_step_for_each_call(graph);
    const std::size_t swapped = random.below(steps.size() - 1);
    std::swap(steps[swapped], steps[swapped + 1]);
    const Node first = steps[swapped].nodes.front();
    const Node second = steps[swapped + 1].nodes.front();
    const bool is_valid =
        std::ranges::none_of(first.inputs(), [&](Node input) { return input.producer() == second; }) &&
        std::ranges::none_of(effects.orderings(), [&](const Ordering& ordering) {
          return ordering.before == second && ordering.after == first;
        });
    outcomes.insert(is_valid);
    const auto write = [&] { return save_plan(program, steps, folder.path / "plan", {.force = true}); };
    if (is_valid) {
      CHECK(write().steps.size() == steps.size());
    } else {
      CHECK(message_of<QueryError>(write) == Contains(std::string(first.name())));
    }
  }
  CHECK(outcomes.size() == 2);
}

TEST_CASE("plan: each call is in one step") {
  const ProgramFolder folder;
  const Program program = load_program(fixture_path("example"));
  std::vector<PlanStep> steps = one_step_for_each_call(program.graph());
  const auto refusal = [&] {
    return message_of<QueryError>([&] { return save_plan(program, steps, folder.path / "plan"); });
  };
  steps.back() = steps.front();
  CHECK(refusal() == Contains("is in steps 0 and"));
  steps.pop_back();
  CHECK(refusal() == Contains("is in no step"));
  steps.push_back({program.graph().top().placeholders});
  CHECK(refusal() == Contains("a step holds calls of the top graph"));
}

TEST_CASE("plan: wherever it is cancelled, nothing is left") {
  struct Stopped {};
  const ProgramFolder folder;
  const Program program = load_program(fixture_path("mutating.core.torch2.13"));
  const std::vector<PlanStep> steps = one_step_for_each_call(program.graph());
  std::size_t cancelled = 0;
  for (std::size_t allowed = 0; std::filesystem::is_empty(folder.path); allowed += 1 + (allowed / 8)) {
    std::size_t polls = 0;
    const auto check = [&] {
      if (polls++ == allowed) throw Stopped();
    };
    try {
      save_plan(program, steps, folder.path / "plan", {}, {.cancellation = {check}});
    } catch (const Stopped&) {
      REQUIRE(std::filesystem::is_empty(folder.path));
      ++cancelled;
    }
  }
  CHECK(cancelled > 10);
}

TEST_CASE("program: a piece outlives its source, and can be cut again") {
  const ProgramFolder folder;
  const std::filesystem::path source = folder.path / "source.pt2";
  std::filesystem::copy_file(fixture_path("example"), source);
  const Program piece = [&] {
    const Program whole = load_program(source);
    return extract(whole, make_region(ModuleSelection{.modules = {"block"}}.select(whole.graph())));
  }();
  CHECK(message_of<QueryError>([&] { return save(piece, source, {.force = true}); }) ==
        Contains("is the input"));
  std::filesystem::remove(source);
  const Node first = calls_of(piece.graph()).front();
  save(extract(piece, make_region({first})), folder.path / "first.pt2");
  const Graph written = load(folder.path / "first.pt2");
  CHECK(names(calls_of(written)) == first.name());
  CHECK(written.top().placeholders.size() == first.inputs().size());
}

}  // namespace
}  // namespace fxpart::test

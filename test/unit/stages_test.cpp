#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>

#include "support.hpp"

namespace fxpart::test {
namespace {

/// Calls of many sizes. Some read one of three weights, which calls may share.
Graph weighted_graph(Random& random, std::size_t calls, bool has_writes) {
  std::string text = "n0 = input\n";
  for (std::size_t weight = 0; weight < 3; ++weight)
    text += fmt::format("w{0} = parameter(w{0}) : int8[{1}]\n", weight, 1 + random.below(9));
  for (std::size_t call = 1; call <= calls; ++call) {
    const std::string first = fmt::format("n{}", call - 1 - random.below(std::min<std::size_t>(call, 4)));
    const std::string second =
        random.one_in(2) ? fmt::format("w{}", random.below(3)) : fmt::format("n{}", random.below(call));
    const std::string body = has_writes && random.one_in(5)
                                 ? fmt::format("relu_({})", first)
                                 : fmt::format("add.Tensor({}, {})", first, second);
    text += fmt::format("n{} = {} : int8[{}]\n", call, body, 1 + random.below(12));
  }
  return graph_of(text + fmt::format("return n{}", calls));
}

std::vector<CallTime> random_times(Random& random, const Graph& graph) {
  std::vector<CallTime> times;
  for (const Node call : calls_of(graph)) times.push_back({call, static_cast<double>(random.below(20))});
  return times;
}

/// The slow twin, on an assignment of calls to stages.
class StageJudge {
 public:
  static constexpr double impossible = std::numeric_limits<double>::infinity();

  StageJudge(const Graph& graph, const StageOptions& options)
      : options_(options),
        calls_(calls_of(graph)),
        must_precede_(edges_and_orderings(graph)),
        stage_of_(graph.size()) {}

  double bottleneck_of(const Stages& cut) {
    std::size_t placed = 0;
    for (std::size_t stage = 0; stage < cut.stages.size(); ++stage) {
      for (const Node node : cut.stages[stage].nodes) stage_of_[node.index()] = stage;
      placed += cut.stages[stage].nodes.size();
    }
    const auto is_in_order = [&](Node call) { return earliest(call) <= stage_of_[call.index()]; };
    return placed == calls_.size() && std::ranges::all_of(calls_, is_in_order) ? bottleneck(cut.stages.size())
                                                                               : impossible;
  }

  double least_bottleneck(std::size_t count, std::size_t next = 0) {
    if (next == calls_.size()) return bottleneck(count);
    double least = impossible;
    for (std::size_t stage = earliest(calls_[next]); stage < count; ++stage) {
      stage_of_[calls_[next].index()] = stage;
      least = std::min(least, least_bottleneck(count, next + 1));
    }
    return least;
  }

 private:
  [[nodiscard]] std::size_t earliest(Node call) const {
    std::size_t stage = 0;
    for (const Node other : calls_) {
      if (other < call && must_precede_[other.index()][call.index()])
        stage = std::max(stage, stage_of_[other.index()]);
    }
    return stage;
  }

  [[nodiscard]] double cost_of(std::size_t stage) const {
    std::set<Node> weights;
    std::set<Node> crossing;
    for (const Node call : calls_) {
      const bool is_inside = stage_of_[call.index()] == stage;
      for (const Node input : call.inputs()) {
        if (input.is_state() && is_inside) weights.insert(input);
        if (input.is_call() && is_inside != (stage_of_[input.index()] == stage)) crossing.insert(input);
      }
    }
    std::int64_t load = 0;
    for (const Node weight : weights) load += weight.value().bytes();
    if (options_.max_bytes && load > *options_.max_bytes) return impossible;
    if (!options_.times) return static_cast<double>(load);
    double seconds = 0;
    for (const CallTime& time : *options_.times)
      seconds += stage_of_[time.node.index()] == stage ? time.seconds : 0;
    for (const Node value : crossing)
      seconds += static_cast<double>(value.value().bytes()) / options_.bandwidth.value_or(impossible);
    return seconds;
  }

  [[nodiscard]] double bottleneck(std::size_t count) const {
    double dearest = 0;
    for (std::size_t stage = 0; stage < count; ++stage) dearest = std::max(dearest, cost_of(stage));
    return dearest;
  }

  const StageOptions& options_;
  std::vector<Node> calls_;
  Matrix must_precede_;
  std::vector<std::size_t> stage_of_;
};

constexpr std::string_view three_blocks = R"(
  x = input : float32[1, 4]
  u = parameter(u) : float32[4, 4]
  v = parameter(v) : float32[4, 4]
  w = parameter(w) : float32[8, 4]
  wt = t(w) : float32[4, 8]
  a = mm(x, u) : float32[1, 4] @ layers.0 Block @ layers.0.fc Fc
  b = mm(a, v) : float32[1, 4] @ layers.1 Block @ layers.1.fc Fc
  r = relu(b) : float32[1, 4] @ layers.1 Block @ act Act
  c = mm(r, wt) : float32[1, 8] @ layers.1 Block @ layers.1.out Fc
  s = relu(c) : float32[1, 8] @ act@1 Act
  return s)";

}  // namespace

TEST_CASE("exhaustive search finds no better stages") {
  for (unsigned seed = 0; seed < 150; ++seed) {
    Random random(seed);
    const Graph graph = weighted_graph(random, 4 + random.below(5), /*has_writes=*/true);
    StageOptions options{.count = 1 + random.below(4)};
    if (random.one_in(4)) {
      options.balance = Measure::weights;
    } else {
      options.times = random_times(random, graph);
      if (!random.one_in(3)) options.bandwidth = random.pick<double>({0.5, 2, 8});
    }
    if (random.one_in(3)) options.max_bytes = 6 + static_cast<std::int64_t>(random.below(8));
    CAPTURE(seed);
    StageJudge judge(graph, options);
    const double best = judge.least_bottleneck(*options.count);
    const Stages cut = stages(graph, options);
    REQUIRE(cut.reason.empty() == (best != StageJudge::impossible));
    if (!cut.reason.empty()) continue;
    CHECK(cut.stages.size() <= *options.count);
    CHECK(judge.bottleneck_of(cut) == best);
    CHECK(cut.bottleneck == best);
    CHECK(cut.lower_bound == best);
  }
}

TEST_CASE("the fewest stages that fit are those of exhaustive search") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const Graph graph = weighted_graph(random, 7, /*has_writes=*/false);
    const StageOptions options{.max_bytes = 9, .times = random_times(random, graph)};
    const Stages cut = stages(graph, options);
    CAPTURE(seed);
    StageJudge judge(graph, options);
    CHECK(judge.bottleneck_of(cut) == judge.least_bottleneck(cut.stages.size()));
    CHECK(judge.least_bottleneck(cut.stages.size() - 1) == StageJudge::impossible);
    CHECK(cut.fewest == cut.stages.size());
  }
}

TEST_CASE("on graphs too wide to solve exactly, exhaustive search never beats the bound") {
  for (unsigned seed = 0; seed < 6; ++seed) {
    Random random(seed);
    // Calls that take no time and join nothing change no cut's cost, and make the graph wide.
    const Graph small = weighted_graph(random, 8, /*has_writes=*/false);
    GraphBuilder builder;
    for (const Node node : small.nodes()) {
      if (node.op() != Op::output) builder.copy(node);
    }
    for (int i = 0; i < 17; ++i)
      builder.add({.name = fmt::format("idle{}", i),
                   .target = "aten.neg.default",
                   .args = {builder.reference("n0")}});
    const Graph wide = builder.build();
    const StageOptions options{.count = 3, .times = random_times(random, small), .bandwidth = 1};
    StageOptions wide_options = options;
    for (CallTime& time : *wide_options.times) time.node = wide.at(time.node.name());
    const double best = StageJudge(small, options).least_bottleneck(3);
    const Stages cut = stages(wide, wide_options);
    CAPTURE(seed);
    CHECK(cut.lower_bound <= best);
    CHECK(StageJudge(wide, wide_options).bottleneck_of(cut) == best);
  }
}

TEST_CASE("calls on weights go with their reader, and regions and written state stay whole") {
  const Graph graph = graph_of(three_blocks);
  CHECK(members(stages(graph, {.count = 2}).stages) == "a b | wt r c s");
  const Stages kept = stages(graph, {.count = 2, .keep_together = {make_region(nodes(graph, "b c"))}});
  CHECK(members(kept.stages) == "a | wt b r c s");

  const Graph counter = graph_of(R"(
    x = input
    total = buffer(total)
    a = relu(x)
    b = add.Tensor(a, total)
    c = relu(b)
    d = add_.Tensor(total, c)
    e = relu(c)
    return e)");
  const Stages cut = stages(counter, {.count = 5, .balance = Measure::other_ops});
  CHECK(members(cut.stages) == "a | b c d | e");
  CHECK(cut.notes.front() == Contains("3 stages of the 5 asked for"));
  CHECK(stages(counter, {.count = 2}).notes.front() == Contains("no call has any flops"));
}

TEST_CASE("cuts at modules name the outermost module that is called once") {
  const Graph graph = graph_of(three_blocks);
  const Stages cut = stages(graph, {.count = 9, .at_modules = true});
  CHECK(members(cut.stages) == "a | b r | wt c s");
  CHECK(cut.stages[0].split_point.empty());
  CHECK(cut.stages[1].split_point == "layers.1");
  CHECK(cut.stages[2].split_point == "layers.1.out");
  CHECK(members(stages(graph, {.count = 9, .module_globs = {"layers.*"}}).stages) == "a | wt b r c s");
  CHECK(message_of<QueryError>([&] { return stages(graph, {.count = 2, .module_globs = {"act"}}); }) ==
        Contains("called once"));
}

TEST_CASE("stages that cannot fit give the reason") {
  const Graph graph = graph_of(three_blocks);
  CHECK(stages(graph, {.max_bytes = 128}).stages.size() == 2);
  CHECK(stages(graph, {.max_bytes = 127}).reason == Contains("the largest is w, of 128"));
  const Stages too_few = stages(graph, {.count = 1, .max_bytes = 128});
  CHECK(too_few.reason == "256 bytes of weights cannot fit in 1 stage of 128; they fit in 2");
  CHECK(too_few.stages.empty());
}

TEST_CASE("stages say what they do not know, and what separate processes would get wrong") {
  const Graph graph =
      graph_of("x = input\ny = relu(x)\nv = view(y)\nw = relu_(v)\nz = add.Tensor(y, w)\nreturn z");
  const Stages cut =
      stages(graph, {.count = 2, .times = std::vector<CallTime>{{graph.at("v"), 1}, {graph.at("w"), 1}}});
  REQUIRE(cut.notes.size() == 2);
  CHECK(cut.notes.front() == Contains("no time for 2 calls (y, z)"));
  CHECK(cut.notes.back() == Contains("only within one process"));
  CHECK(stages(Graph(), {.count = 2}).stages.empty());
}

TEST_CASE("a weight counts in each stage that reads a view of it") {
  const Graph graph = graph_of(R"(
    x = input : float32[1, 4]
    w = parameter(w) : float32[4, 4]
    v = parameter(v) : float32[4, 4]
    wt = t(w) : float32[4, 4]
    a = mm(x, wt) : float32[1, 4]
    b = mm(a, v) : float32[1, 4]
    c = mm(b, wt) : float32[1, 4]
    return c)");
  CHECK(members(stages(graph, {.max_bytes = 64}).stages) == "wt a | b | c");
}

TEST_CASE("the inner tensors of a weight travel free") {
  const Stages cut =
      stages(fixture("layer.subclass.torch2.13"), {.count = 1, .flops_per_second = 1, .bandwidth = 1});
  CHECK(cut.stages.front().bytes_in == 0);
  CHECK(cut.bottleneck == static_cast<double>(cut.stages.front().flops));
}

TEST_CASE("a write to an input by a later stage gets a note") {
  const Graph graph = graph_of("x = input\ncache = input\ny = relu(x)\nz = add_.Tensor(cache, y)\nreturn y");
  CHECK(stages(graph, {.count = 2, .balance = Measure::other_ops}).notes.front() ==
        Contains("stage 1 writes the input cache"));
}

TEST_CASE("options that contradict each other are refused") {
  const Graph graph = graph_of(three_blocks);
  const auto refusal = [&](const StageOptions& options) {
    return message_of<QueryError>([&] { return stages(graph, options); });
  };
  CHECK(refusal({}) == Contains("number of stages"));
  CHECK(refusal({.count = 0}) == Contains("1 or more"));
  CHECK(refusal({.count = 2, .bandwidth = 1e9}) == Contains("cannot be added to flops"));
  CHECK(refusal({.count = 2, .balance = Measure::time}) == Contains("give times"));
  CHECK(refusal({.count = 2, .flops_per_second = 0}) == Contains("above 0"));
  CHECK(refusal({.count = 2, .times = std::vector<CallTime>{{graph.at("a"), -1}}}) == Contains("0 or more"));
  CHECK(stages(graph, {.count = 2, .flops_per_second = 64, .bandwidth = 16}).bottleneck == 2);
}

}  // namespace fxpart::test

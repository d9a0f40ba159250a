// Finding a graph's runs among a trace's events.

#include <fmt/ranges.h>

#include <map>

#include "traces.hpp"

namespace fxpart::test {
namespace {

Profile profile_of(const Graph& graph, const std::string& operators) {
  return profile(graph, TraceText().run_all(operators).file().path);
}

std::string refusal_of(const Graph& graph, const std::string& operators) {
  return message_of<InputError>([&] { return profile_of(graph, operators); });
}

std::string repeated_events(const std::string& operators, std::size_t times) {
  std::string all;
  for (std::size_t i = 0; i < times; ++i) all += operators + " ";
  return all;
}

/// `h0 = linear(x, w0)`, `a0 = relu(h0)` and so on, on tensors of [2, 4].
Graph stack_of_layers(int layers) {
  std::string inputs = "a = input : float32[2, 4]\n";
  std::string calls;
  for (int i = 0; i < layers; ++i) {
    inputs += fmt::format("w{0} = parameter(w{0}) : float32[4, 4]\n", i);
    calls += fmt::format("h{0} = linear(a{1}, w{0}) : float32[2, 4]\n a{0} = relu(h{0}) : float32[2, 4]\n", i,
                         i == 0 ? "" : std::to_string(i - 1));
  }
  return graph_of(inputs + calls);
}

TEST_CASE("profile: a node's time is the mean of its outermost events, and the rest is counted apart") {
  const Graph graph =
      graph_of("x = input\n v = view(x, [4])\n a = sin(v)\n b = add_.Tensor(a, 1)\n return b");
  const Profile measured = profile_of(graph, "randn=6 sin=2 abs=4 add=10 randn=2 sin=4 add_=20");
  CHECK(listed_times(measured) == "a=3 b=15");
  CHECK(names(measured.without_events) == "v");
  CHECK(measured.runs == 2);
  CHECK(measured.aligned_by == "order");
  CHECK(measured.unplaced_seconds == doctest::Approx(6e-6).scale(0));
  CHECK(measured.unplaced.at(0).name == "aten::randn");
  CHECK(measured.unplaced.at(0).events == 2);
  CHECK(notes_of(measured.notes) == Contains("the runs hold 1 operator event of no node"));
  CHECK(notes_of(measured.notes) == Contains("no shapes"));
}

TEST_CASE("profile: shapes, then spellings, choose between like events, and a tie is reported") {
  const Graph graph = graph_of("x = input\n a = sin(x)\n b = relu_(a)\n c = cos(b)\n return c");
  CHECK(listed_times(profile_of(graph, "sin:[4] relu_=9:[5] relu_=2:[4] relu_=9:[3] cos:[4]")) ==
        "a=1 b=2 c=1");
  const Profile spelled = profile_of(graph, "sin relu=9 relu_=2 relu=9 cos");
  CHECK(listed_times(spelled) == "a=1 b=2 c=1");
  CHECK(notes_of(spelled.notes) != Contains("confused"));
  CHECK(notes_of(profile_of(graph, "sin relu_=9 relu_=2 cos").notes) == Contains("in 1 place"));
}

TEST_CASE("profile: parts of runs and warm-up stay out of the mean") {
  const Graph graph = stack_of_layers(2);
  const std::string run = "linear=2 relu=3 linear=4 relu=5 ";
  const Profile parts = profile_of(graph, "relu=90 argmax " + run + run + "argmax linear=70");
  CHECK(listed_times(parts) == "h0=2 a0=3 h1=4 a1=5");
  CHECK(notes_of(parts.notes) == Contains("a part of a run"));
  const TraceFile file = TraceText().run_all("linear=62 relu=3 linear=4 relu=5 " + run + run).file();
  CHECK(listed_times(profile(graph, file.path)) == "h0=22 a0=3 h1=4 a1=5");
  CHECK(notes_of(profile(graph, file.path).notes) == Contains("5.3 times as long"));
  const Profile warm = profile_after(1, graph, file.path);
  CHECK(listed_times(warm) == "h0=2 a0=3 h1=4 a1=5");
  CHECK(warm.unplaced.empty());
  CHECK(message_of<QueryError>([&] { return profile_after(3, graph, file.path); }) ==
        Contains("holds 3 runs"));
}

TEST_CASE(
    "profile: runs of like layers keep their phase, though a shifted one would hold fewer foreign events") {
  const std::string run = "linear=2 abs abs relu=3 linear=4 relu=5 ";
  const Profile measured = profile_of(
      stack_of_layers(2), "linear=2 abs abs abs relu=3 linear=4 relu=5 " + repeated_events(run, 5));
  CHECK(listed_times(measured) == "h0=2 a0=3 h1=4 a1=5");
  CHECK(measured.runs == 6);
}

TEST_CASE("profile: another model is refused") {
  const Graph graph = stack_of_layers(6);
  const std::string layer = "linear:[2,4],[4,4] relu:[2,4] ";
  const auto with_middle = [&](const std::string& middle) {
    return repeated_events(layer, 3) + middle + " " + repeated_events(layer, 2);
  };
  CHECK(profile_of(graph, with_middle(layer)).runs == 1);
  CHECK(refusal_of(graph, repeated_events(layer, 5)) ==
        Contains("after 10 calls in common, the graph has h5 (aten.linear.default) where the trace has "
                 "nothing more"));
  CHECK(refusal_of(graph, repeated_events(layer, 7)) == Contains("deeper model"));
  CHECK(refusal_of(graph, with_middle("linear:[2,4],[8,4] relu:[2,8]")) ==
        Contains(
            "h3 (aten.linear.default on [2, 4], [4, 4]) where the trace has aten::linear on [2, 4], [8, 4]"));
  CHECK(refusal_of(graph, with_middle("linear:[2,4],[4,4],[4] relu:[2,4]")) == Contains("h3"));
  CHECK(refusal_of(graph, with_middle("linear:[2,4],[4,4] gelu:[2,4]")) == Contains("aten::gelu"));
  CHECK(refusal_of(graph, with_middle("linear:[2,4],[1,4] " + layer)) == Contains("[1, 4]"));
  CHECK(refusal_of(graph, repeated_events("linear:[3,4],[4,4] relu:[3,4]", 6)) == Contains("at the start"));

  SUBCASE("but not for a product on other tensors, nor for one lost event") {
    CHECK(profile_of(graph, with_middle("linear:[7,7],[7,7] " + layer)).runs == 1);
    CHECK(names(profile_of(graph, with_middle("linear:[2,4],[4,4]")).without_events) == "a3");
    CHECK(refusal_of(graph, repeated_events("linear", 6) + "relu") == Contains("no whole run"));
  }
  SUBCASE("also without weights") {
    const Graph waves = graph_of("x = input\n n = neg(x)\n a = sin(n)\n b = cos(a)\n c = exp(b)\n return c");
    CHECK(refusal_of(waves, "neg sin cos sin cos exp") == Contains("many calls more or fewer"));
    CHECK(listed_times(profile_of(waves, "neg=9 sin=9 cos=9 neg sin cos exp")) == "n=1 a=1 b=1 c=1");
  }
}

TEST_CASE("profile: markers and names choose between like events, and gather a function's operators") {
  const Graph graph = graph_of("x = input\n a = sin(x)\n b = my.lib.normalize(a)\n c = cos(b)\n return c");
  TraceText marked;
  marked.run("sin", 50);
  marked.around("cpu_op", "## fx_generated.py ##", [&] {
    marked.around("cpu_op", "## 1 ##", [&] { marked.run("sin", 2); });
    marked.around("cpu_op", "## 2 ##", [&] { marked.run_all("sin=3 cos=4 div=5"); });
    marked.around("cpu_op", "## 3 ##", [&] { marked.run("cos", 6); });
  });
  const Profile by_markers = profile(graph, marked.file().path);
  CHECK(listed_times(by_markers) == "a=2 b=12 c=6");
  CHECK(by_markers.aligned_by == "markers");

  TraceText named;
  named.run("sin", 2, R"("node_name": "a")");
  named.run("sin", 50);
  named.run("cos", 4, R"("node_name": "b")");
  named.run("cos", 6, R"("node_name": "c")");
  const Profile by_names = profile(graph, named.file().path);
  CHECK(listed_times(by_names) == "a=2 b=4 c=6");
  CHECK(by_names.aligned_by == "names");
}

TEST_CASE("profile: markers tell six layers from twice three, which order cannot") {
  const auto passes = [](int count, int layers) {
    TraceText trace;
    for (int pass = 0; pass < count; ++pass)
      trace.around("cpu_op", "## fx_generated.py ##",
                   [&] { trace.run_all(repeated_events("linear relu", static_cast<std::size_t>(layers))); });
    return trace;
  };
  CHECK(profile(stack_of_layers(3), passes(2, 3).file().path).runs == 2);
  CHECK_THROWS_AS(profile(stack_of_layers(3), passes(1, 6).file().path), InputError);
  CHECK_THROWS_AS(profile(stack_of_layers(6), passes(2, 3).file().path), InputError);
}

TEST_CASE("profile: a higher-order call has its graphs' time, and a branch its share of the runs") {
  const Graph graph = fixture("branching.default.torch2.13");
  const std::string start = "sin=1 linear=2 sum=3 gt=4 is_nonzero=5 ";
  const Profile measured = profile_of(graph, start + "linear=10 relu=20 " + start + "cos=40");
  CHECK(listed_times(measured) == Contains("cond=40"));
  CHECK(listed_times(measured, &NodeTime::own_seconds) == Contains("cond=5"));
  CHECK(listed_times(measured) ==
        Contains("true_graph_0:linear=5 true_graph_0:relu=10 false_graph_0:cos=20"));
  CHECK(measured.placed_seconds == doctest::Approx(50e-6).scale(0));
  CHECK(names(profile_of(graph, start + "cos").without_events) == "true_graph_0:linear true_graph_0:relu");
}

TEST_CASE("profile: a graph without operators is a mistake") {
  CHECK_THROWS_AS(profile_of(graph_of("x = input\n return x"), "sin"), QueryError);
}

std::string input_dims(Node call) {
  std::vector<std::string> shapes;
  for (const Argument& argument : call.args()) {
    const Node input = call.resolve(argument);
    shapes.push_back(input ? fmt::format("[{}]", input.value().bytes() / 4) : "[]");
  }
  return fmt::format(R"("Input Dims": [{}])", fmt::join(shapes, ", "));
}

/// Runs a graph of `random_graph` on paper, and keeps the time that it gave each node.
class PaperRuns {
 public:
  PaperRuns(const Graph& graph, Random& random) : calls_(calls_of(graph)), random_(&random) {}

  /// Only a whole run counts. Foreign events lie between its own, and others inside them.
  void run(std::size_t first, std::size_t end) {
    const bool is_whole = end - first == calls_.size();
    runs += is_whole ? 1 : 0;
    for (const Node call : std::span(calls_).subspan(first, end - first)) {
      while (random_->one_in(4)) trace.run(random_->pick<std::string>({"abs", "item", "randn"}), 7);
      const int duration = 3 + static_cast<int>(random_->below(100));
      if (random_->one_in(2)) trace.add("cpu_op", "aten::relu", trace.now + 2, 1);
      const std::string_view name = call.target().substr(std::string_view("aten.").size());
      trace.run(name.substr(0, name.find('.')), duration, input_dims(call));
      if (is_whole) microseconds[call] += duration;
    }
    if (random_->one_in(2)) trace.run("relu", 9, R"("Input Dims": [[5, 5]])");
  }

  TraceText trace;
  std::map<Node, int> microseconds;
  int runs = 0;

 private:
  std::vector<Node> calls_;
  Random* random_;
};

TEST_CASE("profile: each node gets the time that it was given, on random graphs among foreign events") {
  for (unsigned seed = 0; seed < 150; ++seed) {
    INFO(seed);
    Random random(seed);
    const std::size_t calls = 12 + random.below(seed % 25 == 0 ? 600 : 30);
    const Graph graph =
        random_graph(random, calls, {"relu", "neg", "sin", "cos", "add.Tensor", "mul.Tensor"});
    PaperRuns paper(graph, random);
    for (paper.trace.thread = 1; paper.trace.thread <= 2; ++paper.trace.thread) {
      paper.trace.now = 0;
      paper.run((calls / 2) + random.below(calls / 2), calls);
      for (std::size_t left = 1 + random.below(3); left > 0; --left) paper.run(0, calls);
      paper.run(0, random.below(calls / 2));
    }
    paper.trace.shuffle(random);
    const Profile measured = profile(graph, paper.trace.file().path);
    REQUIRE(measured.runs == paper.runs);
    REQUIRE(measured.nodes.size() == calls);
    for (const NodeTime& time : measured.nodes)
      REQUIRE(time.seconds * 1e6 * paper.runs == doctest::Approx(paper.microseconds[time.node]));
  }
}

TEST_CASE("profile: a long graph that repeats one operator is found") {
  constexpr std::size_t calls = 3000;
  Random random(3);
  const Graph graph = random_graph(random, calls, {"relu"});
  const Profile measured =
      profile_of(graph, repeated_events("relu=5 " + repeated_events("relu", calls - 1), 2));
  CHECK(measured.runs == 2);
  CHECK(measured.nodes.front().seconds == doctest::Approx(5e-6).scale(0));
}

}  // namespace
}  // namespace fxpart::test

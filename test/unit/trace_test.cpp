// Reading traces, device work, and timelines.

#include <fmt/ranges.h>

#include "traces.hpp"

namespace fxpart::test {
namespace {

Graph sine_and_cosine() { return graph_of("x = input\n a = sin(x)\n b = cos(a)\n return b"); }

/// `f=2/7 g=1/3`: the function, the count and the microseconds.
std::string traced_sites(const Timeline& found) {
  std::vector<std::string> items;
  items.reserve(found.sites.size());
  for (const TimelineSite& site : found.sites)
    items.push_back(
        fmt::format("{}={}/{:.6g}", site.frame.function, site.total.count, site.total.seconds * 1e6));
  return fmt::format("{}", fmt::join(items, " "));
}

TEST_CASE("trace: every form of the file gives the same times") {
  TraceText trace;
  trace.run("sin", 5,
            R"("occupancy": Infinity, "x": [NaN, -Infinity, null], "text": "\"]},\\", "half": "\ud800")");
  trace.run("cos.default", 7);
  const std::string list = trace.list();
  for (const std::string& text :
       {list, "\xEF\xBB\xBF" + list, "\r\n " + list + "\r\n",
        R"({"a": {"traceEvents": [1]}, "b": ["traceEvents"], "traceEvents" : )" + list + R"(, "c": [{}]})"}) {
    INFO(text);
    CHECK(listed_times(profile(sine_and_cosine(), TraceFile(text).path)) == "a=5 b=7");
  }
}

TEST_CASE("trace: an escape may lie across two blocks of the file") {
  TraceText trace;
  constexpr std::size_t escapes = 300'000;
  std::string long_text;
  for (std::size_t i = 0; i < escapes; ++i) long_text += "\\\"";
  trace.run("sin", 5, R"("text": ")" + long_text + '"');
  trace.run("cos", 7);
  for (const char* start : {"", " "})
    CHECK(listed_times(profile(sine_and_cosine(), TraceFile(start + trace.list()).path)) == "a=5 b=7");
}

TEST_CASE("trace: a date's nanoseconds do not blur which event encloses which") {
  const TraceFile file(R"([
    {"ph": "X", "name": "aten::sin", "ts": 1700000000000000, "dur": 1.999},
    {"ph": "X", "name": "aten::cos", "ts": 1700000000000001, "dur": 0.5},
    {"ph": "X", "name": "aten::cos", "ts": 1700000000000002, "dur": 0.125}])");
  CHECK(listed_times(profile(sine_and_cosine(), file.path)) == "a=1.999 b=0.125");
}

TEST_CASE("trace: a file that is cut anywhere is refused as truncated") {
  const std::string text =
      R"({"version": 1, "traceEvents": )" + TraceText().run_all("sin:[4] cos").list() + R"(, "name": "t"})";
  for (std::size_t size = 1; size < text.size(); ++size) {
    INFO(text.substr(0, size));
    CHECK(message_of<InputError>([&] { return timeline(TraceFile(text.substr(0, size)).path, {"sin"}); }) ==
          Contains("truncated"));
  }
}

TEST_CASE("trace: a refusal gives the place and the cause") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {" \n", "the file is empty"},
      {"PK\3\4", "it is a zip archive"},
      {"name,ts\n", "it is not JSON"},
      {R"({"nodes": []})", "it has no list traceEvents"},
      {R"({"traceEvents": []})", "no event of a PyTorch operator"},
      {R"([{"ph": "X", "cat": "v8", "name": "V8::Run", "ts": 1, "dur": 1}])",
       "no event of a PyTorch operator"},
      {"[{}, 7]", "event 2 at byte 5: expected an event"},
      {"[{},]", "event 2 at byte 4: malformed JSON: a comma too many"},
      {"[{} {}]", "event 1 at byte 1: expected a comma"},
      {"[{\"name\": \"a},\n{}]", "event 1 at byte 1: malformed JSON: a string is still open"},
      {R"([{"args": {"n": 1x}}])", "args.n: expected a number"},
      {R"([{"args": {"Input Dims": [["a"]]}}])", "args.Input Dims[0][0]: expected an integer"},
      {R"([{"ph": "X", "name": "aten::sin", "ts": 1, "dur": NaN}])", "dur: expected a finite number"},
      {R"([{"ph": "X", "name": "aten::sin", "ts": 1e300, "dur": 1}])", "ts: expected a finite number"},
      {R"([{"ph": "X", "name": "aten::sin", "ts": 1}])", "dur: expected a finite number"},
      {R"([{"ph": "X", "name": "aten::sin", "ts": 1, "dur": -1}])", "dur: the duration is negative"},
      {R"({"traceEvents": []} {"traceEvents": []})",
       "outside the list of events: malformed JSON: trailing text"},
      {"[{\"a\": " + std::string(600, '[') + std::string(600, ']') + "}]", "json_depth"},
  };
  for (const auto& one : cases) {
    const TraceFile file(one.first);
    const std::string message = message_of<InputError>([&] { return timeline(file.path, {"sin"}); });
    CHECK(message == Contains(one.second));
    CHECK(message.starts_with(file.path.string()));
  }
}

TEST_CASE("trace: more events than are sorted in memory, in no order and on several threads") {
  TraceText trace;
  constexpr int runs_a_thread = 12'000;
  for (trace.thread = 1; trace.thread <= 3; ++trace.thread) {
    trace.now = 0;
    for (int i = 0; i < runs_a_thread; ++i) {
      trace.add("cpu_op", "aten::cos", trace.now + 2, 1);
      trace.run("sin", 3 * trace.thread);
      trace.run("cos", 2);
      trace.run("neg", 1);
    }
  }
  Random random(1);
  trace.shuffle(random);
  const Profile measured = profile(sine_and_cosine(), trace.file().path);
  CHECK(measured.runs == 3 * runs_a_thread);
  CHECK(listed_times(measured) == "a=6 b=2");
  CHECK(measured.unplaced_seconds == doctest::Approx(1e-6).scale(0));
}

TEST_CASE("trace: device work goes to the outermost operator that launched it, whenever it ran") {
  TraceText trace;
  trace.add("cpu_op", "aten::sin", 0, 10, R"("External id": 1)");
  trace.add("cpu_op", "aten::copy_", 2, 5, R"("External id": 2)");
  trace.add("cpu_op", "aten::cos", 20, 4, R"("External id": 3)");
  trace.add("cpu_op", "aten::neg", 30, 4, R"("External id": 4)");
  trace.add("cuda_runtime", "cudaMemcpyAsync", 3, 1, R"("External id": 2, "correlation": 11)");
  trace.add("cuda_driver", "cuLaunchKernel", 8, 1, R"("correlation": 12)");
  trace.add("cuda_runtime", "cudaGraphLaunch", 40, 1, R"("correlation": 15)");
  trace.thread = 7;
  trace.add("gpu_memcpy", "Memcpy HtoD", 21, 100, R"("External id": 2, "correlation": 11)");
  trace.add("kernel", "void at::native::sin_kernel()", 121, 200, R"("correlation": 12)");
  trace.add("kernel", "its launch was not recorded", 321, 50, R"("External id": 3, "correlation": 13)");
  trace.add("gpu_memset", "Memset", 371, 8, R"("External id": 4, "correlation": 14)");
  trace.add("kernel", "launched outside any operator", 380, 16, R"("correlation": 15)");
  trace.add("kernel", "launched before recording", 400, 32, R"("correlation": 9)");
  trace.add("gpu_user_annotation", "aten::sin", 21, 300);
  const Profile measured = profile(sine_and_cosine(), trace.file().path);
  CHECK(measured.is_device_time);
  CHECK(listed_times(measured) == "a=300 b=50");
  CHECK(listed_times(measured, &NodeTime::host_seconds) == "a=10 b=4");
  CHECK(measured.unplaced_seconds == doctest::Approx(56e-6).scale(0));
  const TimelineTotal total = timeline(trace.file().path, {"sin", "cos"}).no_stack;
  CHECK(total.seconds == doctest::Approx(14e-6).scale(0));
  CHECK(total.device_seconds == doctest::Approx(350e-6).scale(0));
}

TEST_CASE("timeline: a run goes to its first operator's innermost frame of model code") {
  TraceText trace;
  const auto in = [&](std::string_view frame, const auto& inside) {
    trace.around("python_function", frame, inside);
  };
  const auto gate = [&] { trace.run_all("sigmoid=2 mul_=3"); };
  in("my (new) model.py(1): outer", [&] {
    in("model.py(9): gated", [&] { in("torch/nn/functional.py(5): silu", gate); });
    in("model.py(20): block", [&] { in("model.py(9): gated", [&] { in("<built-in method mul>", gate); }); });
    gate();
    trace.run_all("sigmoid add mul");
  });
  in("threading.py(995): run", [&] { in("torch/_ops.py(7): __call__", gate); });
  gate();
  gate();
  const TraceFile file = trace.file();
  const Timeline found = timeline(file.path, {"sigmoid", "mul"});
  CHECK(traced_sites(found) == "gated=2/10 outer=1/5");
  CHECK(found.sites.at(1).frame == TimelineFrame{"my (new) model.py", 1, "outer"});
  CHECK(found.sites.at(0).stacks.size() == 2);
  CHECK(found.framework_only.count == 1);
  CHECK(found.no_stack.count == 2);
  CHECK(traced_sites(timeline(file.path, {"aten::sigmoid", "aten.mul_.Tensor"})) == "gated=2/10 outer=1/5");
  CHECK(traced_sites(timeline(file.path, {"F.sigmoid", "torch.multiply"})) == "gated=2/10 outer=1/5");
  CHECK(traced_sites(timeline(file.path, {"sigmoid", "aten.mul"})).empty());
  const Context context{
      .rules = {.frames = {.skipped_paths = {"model.py"}, .allowed_files = {"threading.py"}}}};
  CHECK(traced_sites(timeline(file.path, {"sigmoid", "mul"}, context)) == "outer=3/15 run=1/5");
}

TEST_CASE("timeline: the argument Call stack lists the innermost frame first") {
  TraceText trace;
  trace.run(
      "sin", 4,
      R"("Call stack": "<built-in method sin>;torch/a.py(1): t;m.py(2): inner;nn.Module: M_0;m.py(8): outer;")");
  CHECK(traced_sites(timeline(trace.file().path, {"sin"})) == "inner=1/4");
}

TEST_CASE("timeline: runs do not overlap, span threads or look inside operators") {
  TraceText trace;
  trace.add("cpu_op", "aten::exp", 2, 1);
  trace.run_all("mul=5 mul mul add mul");
  trace.thread = 2;
  trace.run_all("mul neg");
  const TraceFile file = trace.file();
  CHECK(timeline(file.path, {"mul", "mul"}).no_stack.count == 1);
  CHECK(timeline(file.path, {"mul", "mul", "add"}).no_stack.count == 1);
  const std::string notes = notes_of(timeline(file.path, {"exp", "negg"}).notes);
  CHECK(notes == Contains("exp runs only inside other operators"));
  CHECK(notes == Contains("no operator negg; did you mean neg?"));
  CHECK(message_of<QueryError>([&] { return timeline(file.path, {}); }) == Contains("at least one"));
}

TEST_CASE("trace: a longer one is polled more often, and the caller's exception comes out of any poll") {
  struct Enough {};
  const Graph graph = sine_and_cosine();
  const auto count_trace_polls = [&](int runs, std::size_t most) {
    TraceText trace;
    for (int i = 0; i < runs; ++i) trace.run_all("sin cos");
    std::size_t polls = 0;
    profile(graph, trace.file().path, {.cancellation = {[&] {
                                         if (++polls > most) throw Enough();
                                       }}});
    return polls;
  };
  const std::size_t few = count_trace_polls(10, 1000);
  CHECK(count_trace_polls(1000, 1000) > few + 10);
  for (std::size_t most = 0; most < few; ++most) CHECK_THROWS_AS(count_trace_polls(10, most), Enough);
}

}  // namespace
}  // namespace fxpart::test

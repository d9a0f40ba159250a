#include "workloads.hpp"

namespace fxpart::test {
namespace {

struct Stopped {};

std::size_t count_polls(const Workloads::mapped_type& work) {
  std::size_t polls = 0;
  work(fresh_context([&] { ++polls; }));
  return polls;
}

Graph graph_with_writes(std::size_t calls) {
  Random random(7);
  return random_graph(random, calls, {"relu", "neg", "add.Tensor", "view", "relu_"});
}

TEST_CASE("cancellation: a larger graph is polled more often") {
  const Workloads small = query_workloads(graph_with_writes(100));
  for (const auto& workload : query_workloads(graph_with_writes(400))) {
    // Its search has a fixed length.
    if (workload.first == "stages") continue;
    INFO(workload.first);
    CHECK(count_polls(workload.second) >= count_polls(small.at(workload.first)) + 100);
  }
}

TEST_CASE("cancellation: a search polls at each place that it tries, and not only while it prepares") {
  const Graph graph = graph_with_writes(400);
  const auto polls_to_match = [&](const std::string& pattern) {
    return count_polls([&](const Context& context) {
      return to_text(find_matches(graph, Pattern::parse(pattern), {.operators_only = true}, context));
    });
  };
  CHECK(polls_to_match("aten.neg(aten.sin(_))") >= polls_to_match("aten.sin(aten.sin(_))") + 40);
}

TEST_CASE("cancellation: the caller's exception comes out from any poll, and the next call is unharmed") {
  for (const auto& workload : all_workloads(graph_with_writes(40))) {
    INFO(workload.first);
    const auto& work = workload.second;
    const std::string expected = work({});
    const std::size_t polls = count_polls(work);
    CHECK(polls > 0);
    for (std::size_t stop = 0; stop < polls; stop += 1 + (polls / 20)) {
      std::size_t left = stop;
      const auto check = [&] {
        if (left-- == 0) throw Stopped();
      };
      Context context = fresh_context(check);
      CHECK_THROWS_AS(work(context), Stopped);
      context.cancellation = {};
      CHECK(work(context) == expected);
    }
  }
}

}  // namespace
}  // namespace fxpart::test

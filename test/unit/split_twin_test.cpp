// Holds splits against exhaustive search, and runs them on a toy interpreter.

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "splits.hpp"
#include "support.hpp"

namespace fxpart::test {
namespace {

using Sets = std::vector<std::vector<Node>>;

Graph random_program(Random& random, std::size_t calls) {
  return random_graph(random, calls, {"relu", "view", "add.Tensor", "add.Tensor", "relu_", "add_.Tensor"});
}

bool can_run(const Matrix& edges, const Sets& partitions) {
  std::vector<std::size_t> step(edges.size());
  std::iota(step.begin(), step.end(), 0);
  for (const auto& partition : partitions) {
    for (const Node node : partition) step[node.index()] = partition.front().index();
  }
  Matrix shrunk(edges.size(), std::vector<bool>(edges.size()));
  for (std::size_t a = 0; a < edges.size(); ++a) {
    for (std::size_t b = 0; b < edges.size(); ++b) {
      if (edges[a][b] && step[a] != step[b]) shrunk[step[a]][step[b]] = true;
    }
  }
  shrunk = closure_of(shrunk);
  return std::ranges::none_of(step, [&](std::size_t a) { return shrunk[a][a]; });
}

std::int64_t bytes_of(const Sets& partitions) {
  std::int64_t bytes = 0;
  for (const auto& partition : partitions) bytes += boundary_bytes(make_region(partition));
  return bytes;
}

/// The fewest bytes of any way to deal `rest` out so that there are at most `most` partitions.
std::optional<std::int64_t> cheapest(const Matrix& edges, std::span<const Node> rest, Sets& partitions,
                                     std::size_t most) {
  if (partitions.size() > most || !can_run(edges, partitions)) return std::nullopt;
  if (rest.empty()) return bytes_of(partitions);
  std::optional<std::int64_t> best;
  for (std::size_t i = 0, count = partitions.size(); i <= count; ++i) {
    if (i == count) partitions.emplace_back();
    partitions[i].push_back(rest.front());
    // Nodes come in graph order, so a cycle among those dealt so far cannot go away.
    if (const auto bytes = cheapest(edges, rest.subspan(1), partitions, most))
      best = std::min(*bytes, best.value_or(*bytes));
    partitions[i].pop_back();
  }
  partitions.pop_back();
  return best;
}

/// Numbers the supported nodes by the most stretches of them on a path to the outputs.
Sets numbered_backwards(const Graph& graph, const Matrix& edges, const std::set<Node>& supported) {
  std::vector<std::size_t> stretches(graph.size());
  std::map<std::size_t, std::vector<Node>> by_number;
  for (std::size_t a = graph.size(); a-- > 0;) {
    const bool is_supported = supported.contains(graph.nodes()[a]);
    stretches[a] = is_supported ? 1 : 0;
    for (std::size_t b = a + 1; b < graph.size(); ++b) {
      if (edges[a][b])
        stretches[a] = std::max(
            stretches[a], stretches[b] + (is_supported && !supported.contains(graph.nodes()[b]) ? 1 : 0));
    }
    if (is_supported) by_number[stretches[a]].push_back(graph.nodes()[a]);
  }
  Sets partitions;
  for (const auto& [number, nodes] : by_number) partitions.push_back(nodes);
  return partitions;
}

/// What each call read and what each storage holds in the end. Each call mixes what it reads into a new
/// number.
std::map<Node, std::uint64_t> interpret(const Graph& graph, const std::vector<Node>& order) {
  std::map<Node, std::uint64_t> memory;
  std::map<Node, std::uint64_t> seen;
  for (const Node input : graph.top().placeholders) memory[input] = input.index();
  for (const Node call : order) {
    std::uint64_t mixed = call.index();
    for (const Node input : call.inputs()) {
      REQUIRE((!input.is_call() || seen.contains(input)));
      mixed = (mixed * 6364136223846793005U) + memory.at(storage_of(input)) + 1;
    }
    seen[call] = mixed;
    if (call.target() != "aten.view.default") memory[storage_of(call)] = mixed;
  }
  seen.merge(memory);
  return seen;
}

std::size_t stretches_on(const std::vector<Node>& path, const Matrix& edges,
                         const std::set<Node>& supported) {
  std::size_t stretches = 0;
  for (std::size_t i = 0; i < path.size(); ++i) {
    if (i > 0) REQUIRE(edges[path[i - 1].index()][path[i].index()]);
    if (supported.contains(path[i]) && (i == 0 || !supported.contains(path[i - 1]))) ++stretches;
  }
  return stretches;
}

TEST_CASE("exhaustive search finds no split with fewer partitions, and seldom one with fewer bytes") {
  constexpr unsigned graphs = 400;
  unsigned optimal = 0;
  unsigned below_baseline = 0;
  for (unsigned seed = 0; seed < graphs; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph = seed % 2 == 0 ? random_program(random, 9) : random_graph(random, 10);
    const std::set<Node> supported = some_calls(random, graph, 3);
    const std::vector<Node> to_deal(supported.begin(), supported.end());
    const Matrix edges = edges_and_orderings(graph);
    const Split result = split(graph, [&](Node node) { return supported.contains(node); });
    const std::size_t count = result.partitions.size();
    CHECK(result.delegated_calls == supported.size());
    CHECK(stretches_on(result.schedules.front().proof, edges, supported) == count);

    Sets dealt;
    if (count > 0) CHECK_FALSE(cheapest(edges, to_deal, dealt, count - 1));
    const std::int64_t least = cheapest(edges, to_deal, dealt, count).value_or(-1);
    const std::int64_t baseline = bytes_of(numbered_backwards(graph, edges, supported));
    CHECK(result.bytes <= baseline);
    // Two partitions are one minimum cut, which is exact.
    if (count <= 2) CHECK(result.bytes == least);
    optimal += result.bytes == least ? 1 : 0;
    below_baseline += result.bytes < baseline ? 1 : 0;
  }
  MESSAGE("fewest bytes on ", optimal, " of ", graphs, " graphs; below the baseline on ", below_baseline);
  CHECK(optimal >= graphs * 98 / 100);
  CHECK(below_baseline > graphs / 10);
}

TEST_CASE("running a split in its order gives the original values, under every option") {
  for (unsigned seed = 0; seed < 600; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph = random_program(random, 6 + random.below(40));
    const std::set<Node> supported = some_calls(random, graph, 3);
    SplitOptions options{.min_size = random.below(3), .connected = random.one_in(2)};
    for (std::size_t n = random.below(4); n > 0; --n)
      options.keep_together.push_back(make_region(random_calls(random, graph, 20)));
    const Support support = [&](Node node) { return supported.contains(node); };
    const Split result = split(graph, support, options);
    CHECK((interpret(graph, running_order(result)) == interpret(graph, calls_of(graph))));

    for (const Region& partition : result.partitions) {
      CHECK(partition.nodes.size() >= options.min_size);
      CHECK(std::ranges::includes(supported, partition.nodes));
      for (const Region& region : options.keep_together) {
        const auto inside =
            std::ranges::count_if(region.nodes, [&](Node node) { return partition.contains(node); });
        CHECK((inside == 0 || inside == std::ssize(region.nodes)));
      }
    }
    for (const Suggestion& suggestion : suggest_operators(graph, support, options)) {
      const Support more = [&](Node node) {
        return supported.contains(node) || node.target().starts_with(suggestion.op + '.');
      };
      CHECK(suggestion.partitions == split(graph, more, options).partitions.size());
    }
  }
}

TEST_CASE("validation agrees with shrinking each partition to a node") {
  std::map<std::string, int> verdicts;
  for (unsigned seed = 0; seed < 500; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph = random_program(random, 8);
    Sets partitions(2);
    for (const Node call : random_calls(random, graph, 2)) partitions[random.below(2)].push_back(call);
    std::string expected = can_run(edges_and_orderings(graph), partitions) ? "valid" : "hazard";
    if (!can_run(edge_matrix(graph), partitions)) expected = "cycle";
    const std::vector<Violation> violations = validate_partitions(graph, partitions);
    const bool is_hazard = !violations.empty() && violations.front().kind == Violation::Kind::hazard &&
                           !violations.front().hazards.empty();
    const std::string invalid = is_hazard ? "hazard" : "cycle";
    CHECK((violations.empty() ? "valid" : invalid) == expected);
    ++verdicts[expected];
  }
  CHECK(std::min({verdicts["valid"], verdicts["hazard"], verdicts["cycle"]}) > 20);
}

}  // namespace
}  // namespace fxpart::test

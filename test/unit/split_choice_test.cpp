// Which of the valid splits is chosen: ties, connected pieces, assertions, unknown sizes and suggestions.

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <sstream>

#include "support.hpp"

namespace fxpart::test {
namespace {

bool is_assertion(Node node) { return node.target().starts_with("aten._assert"); }

Verdict all_but_erf(Node node) {
  return is_assertion(node) ? Verdict::either_side() : Verdict(node.target() != "aten.erf.default");
}

std::vector<std::vector<Node>> node_sets_of(const Split& split) {
  std::vector<std::vector<Node>> sets;
  sets.reserve(split.partitions.size());
  for (const Region& partition : split.partitions) sets.push_back(partition.nodes);
  return sets;
}

TEST_CASE("a split that ties in bytes keeps a layer whole, and one that does not cuts it") {
  const auto split_with = [](const std::string& type_inside_layer) {
    const Graph graph =
        graph_of("x = input : float32[100]\nfirst = sum(x) : " + type_inside_layer + R"( @ fc test.Layer
      second = relu(first) @ fc test.Layer
      a = neg(x)
      e = erf(a)
      other = tanh(second) @ act test.Other
      y = add.Tensor(e, other) @ act test.Other
      return y)");
    return members(split(graph, all_but_erf).partitions);
  };
  CHECK(split_with("float32[4]") == "first second a | other y");
  CHECK(split_with("int8[15]") == "first a | second other y");
}

/// The same graph without module stacks, or without assertions.
Graph stripped(const Graph& graph, bool keep_modules) {
  std::ostringstream text;
  for (const Node node : graph.nodes()) {
    if (is_assertion(node) || node.op() == Op::output) continue;
    text << node.name() << " = ";
    if (node.is_call()) {
      text << node.target() << '(';
      for (const Argument& argument : node.args()) text << to_string(argument, node) << ',';
      text << ')';
    } else {
      text << (node.is_state() ? "parameter(w)" : "input");
    }
    text << " : " << to_string(node.value());
    if (keep_modules && !node.module_path().empty()) text << " @ " << node.module_path() << " test.A";
    text << '\n';
  }
  text << "return ";
  for (const Node node : graph.top().output.inputs()) text << node.name() << ',';
  return graph_of(text.str());
}

std::size_t count_cut_layers(const Graph& graph, const Split& split) {
  std::map<std::string_view, std::set<std::size_t>> partitions_of;
  for (std::size_t i = 0; i < split.partitions.size(); ++i) {
    for (const Node node : split.partitions[i].nodes)
      partitions_of[graph.at(node.name()).module_path()].insert(i);
  }
  std::size_t cuts = 0;
  for (const auto& [path, partitions] : partitions_of) cuts += partitions.size() - 1;
  return cuts;
}

TEST_CASE("keeping layers whole never costs a partition or a byte") {
  std::size_t cuts_with_layers = 0;
  std::size_t cuts_without = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph = random_graph(random, 40, {"relu", "neg", "add.Tensor", "erf"});
    const Graph bare = stripped(graph, /*keep_modules=*/false);
    const Split with_layers = split(graph, all_but_erf);
    const Split without = split(bare, all_but_erf);
    CHECK(with_layers.partitions.size() == without.partitions.size());
    CHECK(with_layers.bytes <= without.bytes);
    cuts_with_layers += count_cut_layers(graph, with_layers);
    cuts_without += count_cut_layers(graph, without);
  }
  CHECK(cuts_with_layers < cuts_without);
}

/// Whether a path leads from one set to the other through a third, when each set is shrunk to a node.
bool passes_a_third_set(const Matrix& edges, const std::vector<std::size_t>& set_of, std::size_t from,
                        std::size_t to) {
  std::vector<std::size_t> reached{from};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (std::size_t a = 0; a < edges.size(); ++a) {
      if (set_of[a] != reached[i]) continue;
      for (std::size_t b = a + 1; b < edges.size(); ++b) {
        if (!edges[a][b] || std::ranges::count(reached, set_of[b]) > 0) continue;
        if (set_of[b] != to) reached.push_back(set_of[b]);
        if (set_of[b] == to && i > 0) return true;
      }
    }
  }
  return false;
}

/// Goes over the data edges from the last producer to the first, and merges their ends wherever that makes no
/// cycle, as PyTorch does. Returns the number of merges.
std::size_t merge_greedily(const Graph& graph, std::vector<std::size_t> set_of) {
  const Matrix edges = edges_and_orderings(graph);
  const std::vector<Node> calls = calls_of(graph);
  std::size_t merges = 0;
  for (const Node call : std::views::reverse(calls)) {
    for (const Node user : call.users()) {
      const std::size_t from = set_of[call.index()];
      const std::size_t to = set_of[user.index()];
      if (from == to || !user.is_call() || !all_but_erf(call).supported || !all_but_erf(user).supported)
        continue;
      if (passes_a_third_set(edges, set_of, from, to)) continue;
      std::ranges::replace(set_of, from, to);
      ++merges;
    }
  }
  return merges;
}

bool is_connected(const Region& region) {
  std::vector<Node> reached{region.nodes.front()};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (const NodeRange neighbours : {reached[i].inputs(), reached[i].users()}) {
      for (const Node next : neighbours) {
        if (region.contains(next) && std::ranges::count(reached, next) == 0) reached.push_back(next);
      }
    }
  }
  return reached.size() == region.nodes.size();
}

TEST_CASE("connected partitions are no more than a greedy merge leaves, and no two of them can merge") {
  unsigned fewer = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    INFO(seed);
    Random random(seed);
    const bool has_writes = seed % 4 == 0;
    const Graph graph = random_graph(random, 6 + random.below(50),
                                     {has_writes ? "relu_" : "relu", "add.Tensor", "add.Tensor", "erf"});
    const Split result = split(graph, all_but_erf, {.connected = true});
    CHECK(validate_partitions(graph, node_sets_of(result)).empty());
    if (!has_writes) CHECK(std::ranges::all_of(result.partitions, is_connected));

    std::vector<std::size_t> set_of(graph.size());
    std::iota(set_of.begin(), set_of.end(), 0);
    const std::size_t greedy = result.delegated_calls - merge_greedily(graph, set_of);
    CHECK(result.partitions.size() <= greedy);
    if (result.partitions.size() < greedy) ++fewer;
    for (const Region& partition : result.partitions) {
      for (const Node node : partition.nodes) set_of[node.index()] = partition.nodes.front().index();
    }
    CHECK(merge_greedily(graph, set_of) == 0);
  }
  MESSAGE("fewer than the greedy merge on ", fewer, " of 400 graphs");
  CHECK(fewer > 0);
}

TEST_CASE("merging stays right when many clusters are moved to one place in the order") {
  std::ostringstream text;
  text << "x = input\ne = erf(x)\nlast = cat([";
  std::ostringstream readers;
  for (int i = 0; i < 300; ++i) {
    readers << 'a' << i << " = neg(x)\nh" << i << " = erf(a" << i << ")\nb" << i << " = neg(h" << i << ")\n";
    text << (i % 2 == 0 ? 'a' : 'b') << i << ',';
  }
  std::string source = text.str() + "])";
  source.insert(source.find("last"), readers.str());
  const Graph graph = graph_of(source);
  const Split result = split(graph, all_but_erf, {.connected = true});
  CHECK(validate_partitions(graph, node_sets_of(result)).empty());
  CHECK(result.partitions.size() == 301);
}

TEST_CASE("an assertion joins a partition that has its input, or else stays on the host") {
  const Graph graph = graph_of(R"(
    x = input
    unread = input
    on_input = _assert_async(x)
    on_unread = _assert_async(unread)
    a = neg(x)
    on_a = _assert_async(a)
    e = erf(a)
    on_e = _assert_async(e)
    f = erf(e)
    on_f = _assert_async(f)
    b = neg(f)
    return b)");
  const Split result = split(graph, all_but_erf);
  CHECK(members(result.partitions) == "on_input a on_a | on_f b");
  CHECK(result.fallbacks.size() == 2);
  CHECK(result.delegated_calls == 2);
  CHECK(result.schedules.front().order.size() == 6);
  CHECK(split(graph, all_but_erf, {.min_size = 2}).partitions.empty());
}

/// A random program of views and writes, in which about a third of the values are checked some time later.
Graph random_checked_program(Random& random) {
  std::ostringstream text;
  text << "n0 = input\nn1 = input\n";
  const std::size_t size = 8 + random.below(25);
  for (std::size_t n = 2; n < size; ++n) {
    const auto op = random.pick<std::string>({"neg", "erf", "erf", "view", "relu_", "add.Tensor"});
    text << 'n' << n << " = " << op << "(n" << n - 1 - random.below(2);
    if (op == "add.Tensor") text << ", n" << random.below(n);
    text << ") : float32[" << 1 + random.below(9) << "]\n";
    if (random.one_in(3)) text << 'c' << n << " = _assert_async(n" << n - random.below(3) << ")\n";
  }
  text << "return n" << size - 1;
  return graph_of(text.str());
}

TEST_CASE("assertions keep their order around writes, and cost nothing where there are none") {
  unsigned without_writes = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph = random_checked_program(random);
    const SplitOptions options{.min_size = random.below(3), .connected = random.one_in(2)};
    const Split result = split(graph, all_but_erf, options);
    CHECK(validate_partitions(graph, node_sets_of(result)).empty());
    std::size_t scheduled = 0;
    for (const auto& [partition, node] : result.schedules.front().order)
      scheduled += partition ? result.partitions[*partition].nodes.size() : 1;
    CHECK(scheduled == calls_of(graph).size());

    const Graph unchecked = stripped(graph, /*keep_modules=*/true);
    const Split plain = split(unchecked, all_but_erf, options);
    CHECK(result.schedules.front().fewest == plain.schedules.front().fewest);
    CHECK(result.delegated_calls + result.fallbacks.size() == calls_of(unchecked).size());
    if (!Effects(graph).writes().empty()) continue;
    ++without_writes;
    CHECK(result.partitions.size() == plain.partitions.size());
    CHECK(result.bytes == plain.bytes);
  }
  CHECK(without_writes > 20);
}

TEST_CASE("a value of unknown size is not moved for free") {
  const Graph graph = graph_of(R"(
    x = input : float32[100]
    a = neg(x)
    e = erf(a)
    found = nonzero(x) : tuple
    total = sum(found)
    y = add.Tensor(e, total)
    return y)");
  const Split result = split(graph, all_but_erf);
  CHECK(members(result.partitions) == "a found total | y");
  CHECK(result.unknown_sizes == 0);

  const Split forced = split(graph, [](Node node) { return node.name() != "total"; });
  CHECK(forced.unknown_sizes == 1);
  CHECK(to_text(forced) == Contains("at least 464 (1 value of unknown size)"));
}

TEST_CASE("a suggestion's count is that of splitting again, for operators with few calls or many") {
  std::vector<std::string> operators{"relu", "relu", "add.Tensor", "add.Tensor", "add.Tensor", "relu_"};
  for (int i = 0; i < 8; ++i) operators.push_back("my.op" + std::to_string(i) + ".Tensor");
  const auto check = [](const Graph& graph, const Support& support) {
    for (const Suggestion& suggestion : suggest_operators(graph, support)) {
      const Support more = [&](Node node) {
        return support(node).supported || node.target().starts_with(suggestion.op + '.') ||
               node.target() == suggestion.op;
      };
      CHECK(suggestion.counted);
      CHECK(suggestion.partitions == split(graph, more).partitions.size());
    }
  };
  for (unsigned seed = 0; seed < 150; ++seed) {
    INFO(seed);
    Random random(seed);
    check(random_graph(random, 5 + random.below(40), operators),
          [](Node node) { return node.target().starts_with("aten."); });
  }
  const Graph nested = fixture("branching.strict.torch2.13");
  for (unsigned seed = 0; seed < 40; ++seed) {
    INFO(seed);
    Random random(seed);
    const std::vector<Node> refused = random_calls(random, nested, 4);
    check(nested, [&](Node node) { return std::ranges::count(refused, node) == 0; });
  }
}

TEST_CASE("operators beyond the budget are marked as not counted") {
  std::ostringstream text;
  text << "n0 = input\n";
  constexpr int operators = 600;
  for (int i = 0; i < 2 * operators; ++i) {
    text << 'm' << i << " = my.op" << i % operators << ".default(n" << i << ")\n";
    text << 'n' << i + 1 << " = relu(m" << i << ")\n";
  }
  const Graph graph = graph_of(text.str());
  const auto suggestions =
      suggest_operators(graph, [](Node node) { return node.target().starts_with("aten."); });
  REQUIRE(suggestions.size() == operators);
  CHECK(suggestions[256].counted);
  CHECK(suggestions[256].partitions == (2 * operators) - 2);
  CHECK_FALSE(suggestions.back().counted);
  CHECK(suggestions.back().partitions == 2 * operators);
  CHECK(to_text(suggestions, {.full = true}) == Contains("not counted"));
}

TEST_CASE("a deep tangle of regions is broken up, and the regions in it that do no harm stay whole") {
  constexpr int pairs = 200;
  std::ostringstream text;
  text << "n0 = input\n";
  for (int i = 1; i <= (2 * pairs) + 2; ++i) text << 'n' << i << " = neg(n" << i - 1 << ")\n";
  const Graph graph = graph_of(text.str());
  SplitOptions options;
  for (std::size_t i = 1; i <= pairs + 1; ++i)
    options.keep_together.push_back(make_region({graph.nodes()[i], graph.nodes()[(2 * pairs) + 3 - i]}));
  const Split result = split(graph, all_but_erf, options);
  CHECK(members(result.partitions) == "n201 n202");
  CHECK(result.conflicts.size() < pairs / 2);
  std::set<std::size_t> reported;
  for (const Conflict& conflict : result.conflicts)
    reported.insert(conflict.regions.begin(), conflict.regions.end());
  CHECK(reported.size() >= pairs);
  for (const Fallback& fallback : result.fallbacks) CHECK(fallback.reason.size() < 200);
}

}  // namespace
}  // namespace fxpart::test

#include <algorithm>

#include "support.hpp"

namespace fxpart::test {
namespace {

bool has(std::span<const Node> nodes, Node node) { return std::ranges::count(nodes, node) > 0; }

bool is_path(const Matrix& edges, std::span<const Node> path) {
  return path.size() > 1 && std::ranges::adjacent_find(path, [&](Node a, Node b) {
                              return !edges[a.index()][b.index()];
                            }) == path.end();
}

bool any_pair(const Matrix& matrix, std::span<const Node> from, std::span<const Node> to) {
  return std::ranges::any_of(from, [&](Node a) {
    return std::ranges::any_of(to, [&](Node b) { return matrix[a.index()][b.index()]; });
  });
}

Region region_by_definition(const Graph& graph, const std::vector<Node>& members) {
  Region region{members};
  const Matrix edges = edge_matrix(graph);
  for (const Node member : members) {
    for (const Node input : member.inputs()) {
      std::vector<Node>& list = input.is_state() ? region.params : region.input_nodes;
      if (!has(members, input) && !has(list, input)) list.push_back(input);
    }
    if (std::ranges::any_of(graph.nodes(), [&](Node other) {
          return edges[member.index()][other.index()] && !has(members, other);
        })) {
      region.output_nodes.push_back(member);
    }
  }
  return region;
}

TEST_CASE("a region's boundary equals its definition") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const Graph graph = random_graph(random, seed % 20 == 0 ? 300 : 12);
    const std::vector<Node> members = random_calls(random, graph, 2);
    CHECK((make_region({members.rbegin(), members.rend()}) == region_by_definition(graph, members)));
  }
}

TEST_CASE("a region holds calls of one graph") {
  const Graph graph = fixture("branching.strict.torch2.13");
  CHECK_THROWS_AS(make_region(nodes(graph, "input")), QueryError);
  CHECK_THROWS_AS(make_region(nodes(graph, "sin cos")), QueryError);
  CHECK(names(make_region(nodes(graph, "cond")).input_nodes) == "gt getitem");
}

TEST_CASE("direct, reachable and mergeable are three questions") {
  const Graph graph = graph_of("x = input\na = relu(x)\nb = sin(a)\nc = add.Tensor(a, b)\nd = neg(x)");
  const Connectivity around = connectivity(graph, nodes(graph, "a"), nodes(graph, "c"));
  CHECK(around.direct);
  CHECK(names(around.path) == "a c");
  CHECK_FALSE(around.mergeable);
  CHECK(names(around.detour) == "a b c");
  const Connectivity apart = connectivity(graph, nodes(graph, "a"), nodes(graph, "d"));
  CHECK_FALSE(apart.reachable);
  CHECK(apart.mergeable);
  CHECK_FALSE(check_subgraphs_connected(make_region(nodes(graph, "b")), make_region(nodes(graph, "a"))));
}

TEST_CASE("a nested node counts as the call that runs it") {
  const Graph graph = fixture("branching.strict.torch2.13");
  const Connectivity answer = connectivity(graph, nodes(graph, "sin"), nodes(graph, "false_graph_0:cos"));
  CHECK(answer.lifted);
  CHECK(answer.path.back().name() == "cond");
  CHECK_FALSE(
      connectivity(graph, nodes(graph, "true_graph_0:linear"), nodes(graph, "true_graph_0:relu")).lifted);
}

TEST_CASE("connectivity agrees with the transitive closure") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph = random_graph(random, 14);
    const Matrix edges = edge_matrix(graph);
    const Matrix reaches = closure_of(edges);
    const std::vector<Node> from = random_calls(random, graph, 12);
    const std::vector<Node> to = random_calls(random, graph, 12);
    std::vector<Node> both = from;
    both.insert(both.end(), to.begin(), to.end());

    const Connectivity answer = connectivity(graph, from, to);
    CHECK(answer.direct == any_pair(edges, from, to));
    REQUIRE(answer.reachable == any_pair(reaches, from, to));
    REQUIRE(answer.mergeable == !has_detour(edges, both));
    if (answer.reachable)
      CHECK((is_path(edges, answer.path) && has(from, answer.path.front()) && has(to, answer.path.back())));
    if (!answer.mergeable)
      CHECK((is_path(edges, answer.detour) && has(both, answer.detour.front()) &&
             !has(both, answer.detour[1]) && has(both, answer.detour.back())));

    const std::vector<Node> before = ancestors(from);
    const std::vector<Node> after = descendants(from);
    CHECK(std::ranges::all_of(graph.nodes(), [&](Node node) {
      return has(before, node) == any_pair(reaches, {&node, 1}, from) &&
             has(after, node) == any_pair(reaches, from, {&node, 1});
    }));
    const auto readers = partition_graph(std::vector{make_region(from), make_region(to)});
    CHECK(readers[0].size() == static_cast<std::size_t>(answer.direct));
  }
}

TEST_CASE("the reachability index agrees with the transitive closure") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const Graph graph = random_graph(random, 40);
    const Reachability index(graph);
    Matrix answers(graph.size());
    for (const Node from : graph.nodes()) {
      for (const Node to : graph.nodes()) answers[from.index()].push_back(index.reaches(from, to));
    }
    CHECK(answers == closure_of(edge_matrix(graph)));
  }
}

TEST_CASE("an extracted region is the same region in a graph of its own") {
  for (const char* name : {"example", "branching.strict.torch2.13", "dynamic.core.torch2.13"}) {
    const Graph graph = fixture(name);
    for (const SourcePartition& partition :
         get_source_partitions(graph, {"nn.Linear", "Residual", "Branching"}).all()) {
      const Graph alone = load_buffer(to_graph_json(extract(graph, partition)));
      std::vector<Node> calls = calls_of(alone);
      std::erase_if(calls, [](Node node) { return node.subgraph().parent != nullptr; });
      const Region region = make_region(calls);
      for (const auto list : {&Region::nodes, &Region::input_nodes, &Region::output_nodes, &Region::params}) {
        CHECK(std::ranges::equal(region.*list, partition.*list, [](Node a, Node b) {
          return a.name() == b.name() && a.value() == b.value() && a.state() == b.state() &&
                 (!a.is_call() || a.meta() == b.meta());
        }));
      }
    }
  }
  const Graph graph = fixture("branching.strict.torch2.13");
  CHECK(
      extract(graph, make_region(nodes(graph, "cond"))).at("true_graph_0:linear").inputs()[1].state().name ==
      "0.yes.weight");
}

}  // namespace
}  // namespace fxpart::test

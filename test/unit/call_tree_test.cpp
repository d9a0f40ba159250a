#include <algorithm>
#include <set>

#include "support.hpp"

namespace fxpart::test {
namespace {

/// "block(conv(conv2d) add)".
std::string nesting_of(const CallTree& tree, const SourceCall& call) {
  std::string text;
  for (const std::size_t index : call.children) {
    const SourceCall& child = tree.calls[index];
    text += text.empty() ? "" : " ";
    text += child.kind == SourceKind::family ? child.source : std::string(child.module_path);
    if (!child.children.empty()) text += "(" + nesting_of(tree, child) + ")";
  }
  return text;
}

std::string nesting_of(const CallTree& tree) { return nesting_of(tree, tree.calls.front()); }

std::set<Node> nodes_within(const CallTree& tree, const SourceCall& call) {
  std::set<Node> within(call.nodes.begin(), call.nodes.end());
  for (const std::size_t child : call.children) within.merge(nodes_within(tree, tree.calls[child]));
  return within;
}

/// Checks the links, and counts each call's totals again from its nodes.
void check_consistent(const CallTree& tree) {
  for (std::size_t index = 0; index < tree.calls.size(); ++index) {
    const SourceCall& call = tree.calls[index];
    for (const std::size_t child : call.children) CHECK(tree.calls[child].parent == index);
    if (!call.children.empty()) CHECK(call.children.front() == index + 1);
    for (const Node node : call.nodes) CHECK(tree.call_of_node[node.index()] == index);
    std::set<std::string_view> state;
    std::size_t operations = 0;
    for (const Node node : nodes_within(tree, call)) {
      if (!node.is_getitem()) ++operations;
      for (const Node input : node.inputs()) {
        if (input.is_state()) state.insert(input.state().name);
      }
    }
    CHECK(call.operations == operations);
    CHECK(call.state.count == state.size());
  }
}

TEST_CASE("the tree of calls is the same however the model was exported") {
  const std::string expected = nesting_of(call_tree(fixture("example")));
  CHECK(expected == Contains("block.act(relu)"));
  CHECK(expected == Contains("add block.act(relu))"));
  for (const char* name : {"classifier.strict.torch2.13", "classifier.core.torch2.13"}) {
    INFO(std::string(name));
    const CallTree tree = call_tree(fixture(name));
    CHECK(nesting_of(tree) == expected);
    check_consistent(tree);
  }
}

TEST_CASE("each module call of the tree is a source partition") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph = random_graph(random, 1 + random.below(25));
    const CallTree tree = call_tree(graph);
    check_consistent(tree);
    CHECK(nodes_within(tree, tree.calls.front()).size() == calls_of(graph).size());
    std::set<std::set<Node>> in_tree;
    for (const SourceCall& call : std::span(tree.calls).subspan(1)) {
      if (call.kind == SourceKind::module_class) in_tree.insert(nodes_within(tree, call));
    }
    std::set<std::set<Node>> partitions;
    for (const SourcePartition& partition : get_source_partitions(graph, {"A", "B", "C"}).all())
      partitions.emplace(partition.nodes.begin(), partition.nodes.end());
    CHECK(in_tree == partitions);
  }
}

TEST_CASE("a filter leaves only the calls that hold its nodes") {
  const Graph graph = fixture("example");
  const CallTree tree = call_tree(graph, [](Node node) { return node.module_path() == "head.2"; });
  CHECK(nesting_of(tree) == "head(head.2(linear))");
  CHECK(tree.calls.front().state.count == 2);
  CHECK(tree.calls.front().state.bytes == 4 * ((2 * 8) + 2));
  check_consistent(tree);
  CHECK(call_tree(graph, [](Node) { return false; }).calls.size() == 1);
}

TEST_CASE("a nested graph's calls are in the tree once") {
  const Graph graph = fixture("branching.default.torch2.13");
  REQUIRE(graph.subgraphs().size() > 1);
  const CallTree tree = call_tree(graph);
  check_consistent(tree);
  CHECK(nodes_within(tree, tree.calls.front()).size() ==
        static_cast<std::size_t>(std::ranges::count_if(graph.nodes(), &Node::is_call)));
}

}  // namespace
}  // namespace fxpart::test

// Holds the matcher against one that lists every assignment, on random graphs and patterns.

#include <algorithm>
#include <map>
#include <set>

#include "support.hpp"

namespace fxpart::test {
namespace {

struct Tree {
  enum class Kind : std::uint8_t { any, capture, call, optional, repeated, either, named };
  Kind kind = Kind::any;
  std::string name{};
  std::vector<Tree> children{};
};
using TreeKind = Tree::Kind;

Tree random_tree(Random& random, int depth, bool must_call) {
  const std::size_t roll = must_call ? 4 + random.below(6) : random.below(depth == 0 ? 3 : 10);
  const auto name = random.pick<std::string>({"p", "q", "r"});
  if (roll < 3) return {roll == 0 ? TreeKind::any : TreeKind::capture, name};
  if (roll == 3) return {TreeKind::named, name, {random_tree(random, depth, true)}};
  if (roll == 4 && depth > 1)
    return {
        TreeKind::either, "", {random_tree(random, depth - 1, true), random_tree(random, depth - 1, true)}};
  Tree call{random.pick<TreeKind>(
                {TreeKind::call, TreeKind::call, TreeKind::call, TreeKind::optional, TreeKind::repeated}),
            random.pick<std::string>({"relu", "add", "sub", "cat"})};
  if (call.name == "cat") call.kind = TreeKind::call;
  call.children.push_back(
      random_tree(random, depth - 1, must_call && call.kind != TreeKind::call && depth > 1));
  if (must_call && depth == 1) call.kind = TreeKind::call;
  if (call.name != "relu")
    call.children.push_back(random_tree(random, call.kind == TreeKind::repeated ? 0 : depth - 1, false));
  return call;
}

std::string text_of(const Tree& tree) {
  if (tree.kind == TreeKind::any) return "_";
  if (tree.kind == TreeKind::capture) return tree.name;
  const std::string first = text_of(tree.children.front());
  if (tree.kind == TreeKind::named) return "(" + tree.name + ": " + first + ")";
  if (tree.kind == TreeKind::either) return "(" + first + " | " + text_of(tree.children.back()) + ")";
  const std::string arguments =
      first + (tree.children.size() > 1 ? ", " + text_of(tree.children.back()) : "");
  const std::map<TreeKind, std::string> marks{
      {TreeKind::call, ""}, {TreeKind::optional, "?"}, {TreeKind::repeated, "*"}};
  return tree.name + marks.at(tree.kind) +
         (tree.name == "cat" ? "([" + arguments + "])" : "(" + arguments + ")");
}

struct Assignment {
  std::set<Node> members;
  std::map<std::string, Node> captures;
  std::set<const Tree*> defined;
  std::vector<Node> roots;
};
using Assignments = std::vector<Assignment>;

void append(Assignments& all, const Assignments& more) { all.insert(all.end(), more.begin(), more.end()); }

Assignments assignments(const Tree& tree, Node node, Assignment state);

Assignments assignments_of_call(const Tree& tree, Node node, Assignment state) {
  const bool fits = node && (node.target().starts_with("aten." + tree.name + '.') ||
                             node.target().starts_with("aten." + tree.name + "_."));
  if (!fits || !state.members.insert(node).second) return {};
  const Argument::List& args =
      tree.name == "cat" ? std::get<Argument::List>(node.args().front().variant()) : node.args();
  Assignments all;
  for (std::size_t swap = 0; swap < (tree.name == "add" ? 2U : 1U); ++swap) {
    const Tree& first = tree.kind == TreeKind::repeated ? tree : tree.children.front();
    for (const Assignment& partial : assignments(first, node.resolve(args[swap]), state)) {
      append(all, tree.children.size() == 1
                      ? Assignments{partial}
                      : assignments(tree.children.back(), node.resolve(args[1 - swap]), partial));
    }
  }
  return all;
}

/// In order of preference. A null node stands for a constant.
Assignments assignments(const Tree& tree, Node node, Assignment state) {
  if (tree.kind == TreeKind::any) return {state};
  if (tree.kind == TreeKind::capture || tree.kind == TreeKind::named) {
    if (!node || state.captures.emplace(tree.name, node).first->second != node) return {};
    if (tree.kind == TreeKind::capture || !state.defined.insert(&tree).second) return {state};
    return assignments(tree.children.front(), node, state);
  }
  Assignments all = tree.kind == TreeKind::either ? assignments(tree.children.front(), node, state)
                                                  : assignments_of_call(tree, node, state);
  if (tree.kind != TreeKind::call)
    append(all, assignments(tree.kind == TreeKind::either ? tree.children.back() : tree.children.front(),
                            node, state));
  return all;
}

bool is_valid(const Graph& graph, const Assignment& assignment, const MatchOptions& options) {
  const std::vector<Node> members(assignment.members.begin(), assignment.members.end());
  for (const Node member : members) {
    const bool escapes =
        std::ranges::any_of(member.users(), [&](Node user) { return !assignment.members.contains(user); });
    if (escapes && !options.allow_escapes && std::ranges::count(assignment.roots, member) == 0) return false;
  }
  return options.allow_non_convex || !has_detour(edges_and_orderings(graph), members);
}

std::vector<Region> slow_matches(const Graph& graph, const std::vector<Tree>& roots,
                                 const MatchOptions& options) {
  Assignments all(1);
  for (const Tree& root : roots) {
    Assignments longer;
    for (const Assignment& partial : all) {
      for (const Node node : calls_of(graph)) {
        Assignment state = partial;
        state.roots.push_back(node);
        append(longer, assignments(root, node, state));
      }
    }
    all = longer;
  }
  std::map<std::vector<Node>, std::set<Node>> first_by_roots;
  for (const Assignment& assignment : all) {
    if (is_valid(graph, assignment, options)) first_by_roots.emplace(assignment.roots, assignment.members);
  }
  std::set<std::set<Node>> maximal;
  for (const auto& entry : first_by_roots) {
    const auto holds_it = [&](const auto& other) {
      return other.second != entry.second && std::ranges::includes(other.second, entry.second);
    };
    if (std::ranges::none_of(first_by_roots, holds_it)) maximal.insert(entry.second);
  }
  std::vector<Region> regions;
  regions.reserve(maximal.size());
  for (const std::set<Node>& nodes : maximal) regions.push_back({{nodes.begin(), nodes.end()}});
  return regions;
}

TEST_CASE("the matcher agrees with listing every assignment") {
  std::size_t matched = 0;
  std::size_t with_two_outputs = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    Random random(seed);
    const Graph graph =
        random_graph(random, 10, {"relu", "relu", "relu_", "add.Tensor", "add.Tensor", "sub.Tensor", "cat"});
    std::vector<Tree> roots{random_tree(random, 2 + static_cast<int>(random.below(2)), true)};
    if (random.one_in(3)) roots.push_back(random_tree(random, 2, true));
    const std::string text = text_of(roots.front()) + (roots.size() > 1 ? "; " + text_of(roots.back()) : "");
    const MatchOptions options{.allow_escapes = random.one_in(2), .allow_non_convex = random.one_in(4)};
    INFO(seed, ": ", text);
    const std::vector<Region> expected = slow_matches(graph, roots, options);
    CHECK(members(find_matches(graph, Pattern::parse(text), options).matches) == members(expected));
    (roots.size() > 1 ? with_two_outputs : matched) += expected.size();
  }
  CHECK(matched > 500);
  CHECK(with_two_outputs > 100);
}

TEST_CASE("one search explains every unmatched call as a search for each would") {
  const Pattern pattern = Pattern::parse("relu(add(neg(_), _))");
  std::size_t candidates = 0;
  for (unsigned seed = 0; seed < 60; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph = random_graph(random, 20);
    const MatchOptions options{.allow_escapes = random.one_in(2), .non_overlapping = random.one_in(2)};
    const ExplainedMatches found = explain_matches(graph, pattern, options);
    CHECK(members(found.matches) == members(find_matches(graph, pattern, options).matches));
    for (const Node node : calls_of(graph)) {
      const Explanation alone = explain_match(graph, pattern, node, options);
      const auto listed = std::ranges::find(found.unmatched, node, &Unmatched::node);
      REQUIRE((listed != found.unmatched.end()) == alone.miss.has_value());
      if (!alone.miss || !listed->is_candidate) continue;
      CHECK(listed->reason == alone.miss->reason);
      ++candidates;
    }
  }
  CHECK(candidates > 100);
}

}  // namespace
}  // namespace fxpart::test

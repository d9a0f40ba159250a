// The indexes and shortcuts that keep large questions near-linear, each held against the plain way.

#include <algorithm>
#include <array>

#include "support.hpp"

namespace fxpart::test {
namespace {

TEST_CASE("the convexity of long matches agrees with walking between their nodes") {
  std::array<std::size_t, 3> long_matches{};
  for (unsigned seed = 0; seed < 12; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph = random_graph(random, 900, {"sub.Tensor", "relu", "neg", "view", "relu_", "view"});
    const Effects effects(graph);
    const Pattern pattern = Pattern::parse("sub|neg(sub|relu|view(sub|relu|view|neg()))");
    std::vector<Match> expected =
        find_matches(graph, pattern, {.allow_escapes = true, .allow_non_convex = true}).matches;
    std::erase_if(expected, [&](const Match& match) {
      const bool has_data_detour = !find_detour(match.nodes).empty();
      const bool has_hazard = !has_data_detour && !effects.hazards(match.nodes).empty();
      if (match.nodes.back().index() - match.nodes.front().index() > 300)
        ++long_matches.at((has_data_detour ? 1U : 0U) + (has_hazard ? 2U : 0U));
      return has_data_detour || has_hazard;
    });
    CHECK(members(find_matches(graph, pattern, {.allow_escapes = true}).matches) == members(expected));
  }
  for (const std::size_t count : long_matches) CHECK(count > 10);
}

/// `links` calls in a chain from `n0`, the input.
std::string chain_of(std::size_t links, const std::string& op) {
  std::string text = "n0 = input\n";
  for (std::size_t i = 1; i <= links; ++i)
    text += "n" + std::to_string(i) + " = " + op + "(n" + std::to_string(i - 1) + ")\n";
  return text;
}

TEST_CASE("a long match that is not convex is explained with its path") {
  const Graph graph = graph_of(chain_of(400, "neg") + "r = sub.Tensor(n1, n400)\n return r");
  const Matches found = find_matches(graph, Pattern::parse("sub(neg())"), {.allow_escapes = true});
  REQUIRE(found.nearest_misses.size() == 1);
  CHECK(found.nearest_misses.front().node.name() == "n1");
  CHECK(found.nearest_misses.front().reason == Contains("returns: n1 -> n2 -> n3"));
  CHECK(names(found.nearest_misses.front().matched) == "n1 r");
}

TEST_CASE("a star takes a few steps for each node of a long chain") {
  constexpr std::size_t links = 2000;
  const MatchOptions few_steps{.budget = links * links / 10};
  const Graph chain = graph_of(chain_of(links, "relu"));
  const Matches hit = find_matches(chain, Pattern::parse("relu(relu*(x))"), few_steps);
  REQUIRE(hit.matches.size() == 1);
  CHECK(hit.matches.front().nodes.size() == links);

  const Matches missed = find_matches(chain, Pattern::parse("relu(relu*(sin(x)))"), few_steps);
  REQUIRE(missed.nearest_misses.size() == 1);
  CHECK(missed.nearest_misses.front().matched.size() == links);
  CHECK(missed.nearest_misses.front().reason == "n0 is an input of the graph, not sin");
}

TEST_CASE("attempts that share a long chain are each explained in full") {
  constexpr std::size_t links = 2000;
  std::string text = chain_of(links, "view");
  for (std::size_t i = 1; i <= links; ++i)
    text += "r" + std::to_string(i) + " = relu(n" + std::to_string(i) + ")\n";
  const Graph comb = graph_of(text);
  const Pattern pattern = Pattern::parse("relu(view*(sin(x)))");
  const MatchOptions few_steps{.budget = links * links / 10};
  const std::vector<Miss> nearest = find_matches(comb, pattern, few_steps).nearest_misses;
  REQUIRE(nearest.size() == 3);
  for (std::size_t i = 0; i < nearest.size(); ++i) {
    CHECK(nearest[i].anchor.name() == "r" + std::to_string(links - i));
    CHECK(nearest[i].matched.size() == links - i + 1);
  }
  const Miss middle = explain_match(comb, pattern, comb.at("r500"), few_steps).miss.value_or(Miss());
  CHECK(middle.matched.size() == 501);
  CHECK(middle.reason == "n0 is an input of the graph, not sin");
}

TEST_CASE("a star stops where an inner value escapes") {
  constexpr std::size_t links = 1000;
  std::string text = chain_of(links, "view");
  for (std::size_t i = 1; i <= links; ++i)
    text += "r" + std::to_string(i) + " = relu(n" + std::to_string(i) + ")\n";
  const Graph comb = graph_of(text);
  const Matches found = find_matches(comb, Pattern::parse("relu(view*(x))"), {.budget = 1000});
  REQUIRE(found.matches.size() == links);
  CHECK(names(found.matches.front().nodes) == "n1000 r1000");

  const Matches missed = find_matches(comb, Pattern::parse("relu(view(view(view*(x))))"), {.budget = 50'000});
  CHECK(missed.nearest_misses.at(0).reason == "n999 is also read by r999");
}

SourceRules random_rules(Random& random) {
  const auto scope = [&] {
    std::vector<std::string> globs;
    while (!random.one_in(3))
      globs.push_back(random.one_in(5) ? "m?" : "m" + std::to_string(3 + random.below(12)));
    return globs;
  };
  SourceRules rules;
  for (std::size_t i = random.below(8); i > 0; --i) {
    rules.names.push_back(
        {random.pick<std::string>({"test.A", "test.B", "aten.relu", "aten.add.Tensor", "aten.add"}),
         random.pick<std::string>({"test.C", "other.A", "aten.neg.default", "aten.cat"}), scope()});
  }
  for (std::size_t i = random.below(4); i > 0; --i) {
    rules.prefixes.push_back(
        {random.pick<std::string>({"test", "test.", "tes", "test.B", "aten", "aten.relu"}),
         random.pick<std::string>({"other", "aten.neg", ""}), scope()});
  }
  if (random.one_in(4)) rules.blocked.push_back(random.pick<std::string>({"test.A", "aten.", "ate"}));
  return rules;
}

TEST_CASE("indexed rules and sources agree with renaming each node") {
  std::size_t renamed = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    INFO(seed);
    Random random(seed);
    const Graph graph = random_graph(random, 12);
    const Context context{.rules = random_rules(random)};
    const auto check = [&](const Source& source, const auto& name_of, const auto& fits) {
      std::vector<Node> expected = calls_of(graph);
      std::erase_if(expected, [&](Node node) {
        if (fits(name_of(node))) return false;
        const bool fits_renamed = fits(context.rules.rename(name_of(node), node));
        renamed += fits_renamed ? 1 : 0;
        return !fits_renamed;
      });
      std::vector<Node> found;
      for (const Region& region : get_source_partitions(graph, {source}, {}, context).all())
        found.insert(found.end(), region.nodes.begin(), region.nodes.end());
      CHECK(names(found) == names(expected));
    };
    const auto class_of = [](Node node) { return node.meta().nn_module_stack.back().class_name; };
    const auto target_of = [](Node node) { return node.target(); };
    check("class:other.A", class_of, [](std::string_view name) { return name == "other.A"; });
    check("C", class_of, [](std::string_view name) { return name == "C" || name.ends_with(".C"); });
    check("aten.neg", target_of, [](std::string_view name) { return name.starts_with("aten.neg."); });
    check("aten.cat.default", target_of,
          [](std::string_view name) { return name == "aten.cat" || name == "aten.cat.default"; });
  }
  CHECK(renamed > 300);
}

}  // namespace
}  // namespace fxpart::test

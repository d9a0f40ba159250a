// Times one question on a loaded graph, and prints the median time and the answer as JSON.
//
//     fxpart-measure FILE partitions SOURCE...
//     fxpart-measure FILE reach QUERIES
//     fxpart-measure FILE sequence SOURCE...
//     fxpart-measure FILE match PATTERN
//     fxpart-measure FILE split UNSUPPORTED_OPERATOR

#include <algorithm>
#include <chrono>
#include <iostream>
#include <random>

#include "fxpart/json.hpp"

namespace {

template <class Question>
nlohmann::json measure(const Question& question) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> seconds;
  for (const auto end = Clock::now() + std::chrono::seconds(1); seconds.size() < 5 || Clock::now() < end;) {
    // A rule that differs each time keeps the graph from reusing the analyses of the run before.
    fxpart::Context context;
    context.rules.frames.allowed_files = {"unused" + std::to_string(seconds.size())};
    const auto start = Clock::now();
    static_cast<void>(question(context));
    seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(seconds);
  return {{"seconds", seconds[seconds.size() / 2]}, {"answer", question(fxpart::Context())}};
}

/// The time is for one query. The answer lists the first queries, as node positions, with their results.
nlohmann::json measure_reachability(const fxpart::Graph& graph, std::size_t queries) {
  constexpr std::size_t listed = 200;
  const fxpart::NodeRange nodes = graph.top().nodes;
  // NOLINTNEXTLINE(bugprone-random-generator-seed): every run asks the same questions.
  std::mt19937 random(1);
  std::vector<std::pair<fxpart::Node, fxpart::Node>> pairs(queries);
  for (auto& pair : pairs) pair = {nodes[random() % nodes.size()], nodes[random() % nodes.size()]};
  const fxpart::Reachability index(graph);
  nlohmann::json result = measure([&](const fxpart::Context& /*context*/) {
    return std::ranges::count_if(pairs,
                                 [&](const auto& pair) { return index.reaches(pair.first, pair.second); });
  });
  result = {{"seconds", result["seconds"].get<double>() / static_cast<double>(queries)}};
  for (const auto& [from, to] : std::span(pairs).first(std::min(listed, queries)))
    result["answer"].push_back({from.index(), to.index(), index.reaches(from, to)});
  return result;
}

nlohmann::json run(const std::vector<std::string>& words) {
  using namespace fxpart;
  const Graph graph = load(words.at(0));
  if (words.at(1) == "reach") return measure_reachability(graph, std::stoul(words.at(2)));
  if (words.at(1) == "partitions" || words.at(1) == "sequence") {
    const std::vector<Source> sources(words.begin() + 2, words.end());
    if (words[1] == "partitions")
      return measure([&](const Context& context) {
        return get_source_partitions(graph, sources, NodeFilter(), context);
      });
    return measure([&](const Context& context) {
      return find_sequential_partitions(graph, sources, SequenceOptions(), context);
    });
  }
  if (words.at(1) == "match") {
    const Pattern pattern = Pattern::parse(words.at(2));
    return measure([&](const Context& context) { return find_matches(graph, pattern, {}, context); });
  }
  const std::string prefix = words.at(2) + '.';
  return measure([&](const Context& context) {
    return split(graph, [&](Node node) { return !node.target().starts_with(prefix); }, {}, context);
  });
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::cout << run({argv + 1, argv + argc}) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "fxpart-measure: " << error.what() << '\n';
    return 2;
  }
}

// Times one question on a loaded graph, and prints the median time and the answer as JSON.
//
//     fxpart-measure FILE sequence SOURCE...
//     fxpart-measure FILE match PATTERN
//     fxpart-measure FILE split UNSUPPORTED_OPERATOR

#include <algorithm>
#include <chrono>
#include <iostream>

#include "fxpart/json.hpp"

namespace {

template <class Question>
nlohmann::json measure(const Question& question) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> seconds;
  for (const auto end = Clock::now() + std::chrono::seconds(1); seconds.size() < 5 || Clock::now() < end;) {
    const auto start = Clock::now();
    static_cast<void>(question());
    seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(seconds);
  return {{"seconds", seconds[seconds.size() / 2]}, {"answer", question()}};
}

nlohmann::json run(const std::vector<std::string>& words) {
  using namespace fxpart;
  const Graph graph = load(words.at(0));
  if (words.at(1) == "sequence") {
    const std::vector<Source> sources(words.begin() + 2, words.end());
    return measure([&] { return find_sequential_partitions(graph, sources); });
  }
  if (words.at(1) == "match") {
    const Pattern pattern = Pattern::parse(words.at(2));
    return measure([&] { return find_matches(graph, pattern); });
  }
  const std::string prefix = words.at(2) + '.';
  return measure([&] { return split(graph, [&](Node node) { return !node.target().starts_with(prefix); }); });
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

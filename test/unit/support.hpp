#pragma once

#include <doctest/doctest.h>

#include <ostream>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/fxpart.hpp"

namespace fxpart::test {

/// A graph from lines such as these. A bare operator is ATen's default overload, and values are float32[4]
/// unless a type is given.
///
///     x = input : float32[2, 4]
///     w = parameter(fc.weight)
///     y = linear(x, w, None) @ fc torch.nn.Linear
///     z = add.Tensor(y, 1, alpha=2)
///     return y, z
Graph graph_of(std::string_view text);

/// A file of test/fixtures, by its name without `.pt2`; "example" is the README's model.
std::filesystem::path fixture_path(std::string_view name);
Graph fixture(std::string_view name);

/// "a b c" and back.
std::vector<Node> nodes(const Graph& graph, std::string_view names);
std::string names(std::span<const Node> nodes);

/// "a b | c".
template <class Regions>
std::string members(const Regions& regions) {
  std::string text;
  for (const Region& region : regions) text += (text.empty() ? "" : " | ") + names(region.nodes);
  return text;
}

/// The members of each match of a pattern.
inline std::string matches(const Graph& graph, std::string_view pattern, const MatchOptions& options = {},
                           const Context& context = {}) {
  return members(find_matches(graph, pattern, options, context).matches);
}

/// Equals any text that holds `part`.
struct Contains {
  explicit Contains(std::string text) : part(std::move(text)) {}
  friend bool operator==(const std::string& text, const Contains& wanted) {
    return text.find(wanted.part) != std::string::npos;
  }
  friend doctest::String toString(const Contains& wanted) { return ("..." + wanted.part + "...").c_str(); }

  std::string part;
};

/// The message of the `Thrown` that `action` throws. Fails the test if it throws none.
template <class Thrown, class Action>
std::string message_of(const Action& action) {
  try {
    static_cast<void>(action());
  } catch (const Thrown& error) {
    return error.what();
  }
  FAIL("nothing was thrown");
  return {};
}

/// The same numbers on every platform.
class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}
  std::size_t below(std::size_t limit) { return engine_() % limit; }
  bool one_in(std::size_t odds) { return below(odds) == 0; }
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }

 private:
  std::mt19937 engine_;
};

/// Two inputs, a parameter and `calls` calls of operators picked from `operators`. Each call is in a module
/// of its own or of the call before, of the class A, B or C.
Graph random_graph(Random& random, std::size_t calls,
                   const std::vector<std::string>& operators = {"relu", "neg", "add.Tensor", "cat"});
std::vector<Node> calls_of(const Graph& graph);
/// Some calls, at least one.
std::vector<Node> random_calls(Random& random, const Graph& graph, std::size_t one_in = 3);

/// `[a][b]` is set if a path of one edge or more leads from a to b.
using Matrix = std::vector<std::vector<bool>>;
Matrix edge_matrix(const Graph& graph);
Matrix closure_of(Matrix edges);

/// Slow twins for graphs of `random_graph`, in which `view` and `relu_` and `add_` alias their first argument
/// and the last two write it.
Node storage_of(Node node);
/// The data edges, and one between each write and every other access to its storage.
Matrix edges_and_orderings(const Graph& graph);
/// Whether a path leaves `nodes` and returns.
bool has_detour(const Matrix& edges, std::span<const Node> nodes);

}  // namespace fxpart::test

#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/pattern.hpp"
#include "fxpart/region.hpp"

namespace FXPART_EXPORT fxpart {

struct MatchOptions {
  static constexpr std::size_t default_budget = 20'000'000;

  /// Judges the calls that a pattern matches, never their inputs.
  NodeFilter filter{};
  /// Lets nodes outside a match read its inner values.
  bool allow_escapes = false;
  /// Lets a path, of data or of in-place orderings, leave a match and return to it.
  bool allow_non_convex = false;
  /// Tries the operands of `add`, `mul` and their like in both orders.
  bool commutative = true;
  /// Keeps a bare name from matching a decomposed call of that function, so that no metadata is read for it.
  bool operators_only = false;
  /// Takes matches in order, and skips any that shares a node with one already taken.
  bool non_overlapping = false;
  /// The most steps that the search may take before it throws BudgetError.
  std::size_t budget = default_budget;
};

struct Capture {
  std::string name;
  Node node;
};

/// The matched calls, with their getitem nodes and the assertions on their inner values.
struct Match : Region {
  /// In the order in which the pattern first names them. One that an optional part left unbound is absent.
  std::vector<Capture> captures{};

  /// Null if nothing was captured under that name.
  Node operator[](std::string_view name) const;
};

/// The furthest that an attempt got.
struct Miss {
  /// Where the pattern's output was tried.
  Node anchor;
  /// Where it failed.
  Node node;
  /// Such as "conv2d_3 is also read by add_1".
  std::string reason;
  /// The calls that had matched by then, in graph order.
  std::vector<Node> matched;
};

struct Matches {
  /// By first node.
  std::vector<Match> matches;
  /// Only if there is no match: the attempts that got furthest.
  std::vector<Miss> nearest_misses;
  /// With no match, the pattern's names that nothing in the graph answers to; otherwise its captures that
  /// read like calls.
  std::vector<std::string> notes;
};

/// For each choice of output nodes, the first match, trying alternatives from the left and optional parts
/// present before absent. Each call of the pattern takes different nodes. A match that lies within another is
/// left out.
Matches find_matches(const Graph& graph, const Pattern& pattern, const MatchOptions& options = {},
                     const Context& context = {});

/// One of the two is set.
struct Explanation {
  std::optional<Match> match;
  std::optional<Miss> miss;
};

/// A match that holds `node`, or else the furthest attempt that involved it.
Explanation explain_match(const Graph& graph, const Pattern& pattern, Node node,
                          const MatchOptions& options = {}, const Context& context = {});

}  // namespace FXPART_EXPORT fxpart

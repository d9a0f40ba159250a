#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/pattern.hpp"
#include "fxpart/region.hpp"

namespace FXPART_EXPORT fxpart {

struct MatchOptions {
  static constexpr std::size_t default_budget = 20'000'000;

  /// Applies to the calls that a pattern matches, and not to their inputs.
  NodeFilter filter{};
  /// Lets nodes outside a match read its inner values.
  bool allow_escapes = false;
  /// Lets a path, of data or of orderings, leave a match and return to it.
  bool allow_non_convex = false;
  /// Tries the operands of `add`, `mul` and their like in both orders.
  bool commutative = true;
  /// Keeps a bare name from matching a decomposed call of that function, so that no metadata is read for it.
  bool operators_only = false;
  /// Takes matches in order, and skips any that shares a node with one already taken.
  bool non_overlapping = false;
  /// The most steps that the search may take before it throws BudgetError.
  std::size_t budget = default_budget;
  /// Steps over a quantize and a dequantize node between two calls, and takes them into the match.
  bool through_qdq = false;
};

struct Capture {
  std::string name;
  Node node;
};

/// What `name: _` captured, if that is no node: a constant, None or a list.
struct CapturedArgument {
  std::string name;
  Argument value;
  /// The call that has the argument. It resolves the nodes of a list.
  Node owner;
};

/// The matched calls, with their getitem nodes and the assertions on their inner values.
struct Match : Region {
  /// In the order in which the pattern first names them. One that an optional part left unbound is absent.
  std::vector<Capture> captures{};
  std::vector<CapturedArgument> arguments{};

  /// Null if no node was captured under that name.
  Node operator[](std::string_view name) const;
  /// Null unless the name is among `arguments`.
  [[nodiscard]] const Argument* argument(std::string_view name) const;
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
  KeepAlive keep_alive{};

  static constexpr auto bound_fields() {
    return std::tuple(&Miss::anchor, &Miss::node, &Miss::reason, &Miss::matched);
  }
};

struct Matches {
  /// By first node.
  std::vector<Match> matches;
  /// Only if there is no match: the attempts that got furthest.
  std::vector<Miss> nearest_misses;
  /// If there is no match, these list the pattern's names that the graph lacks. Otherwise they warn of
  /// captures that are named like operators.
  std::vector<std::string> notes;
};

/// For each choice of output nodes, the first match, trying alternatives from the left and optional parts
/// present before absent. Each call of the pattern takes different nodes. A match that lies within another is
/// left out.
Matches find_matches(const Graph& graph, const Pattern& pattern, const MatchOptions& options = {},
                     const Context& context = {});
/// The same for a pattern's text. Throws PatternError.
Matches find_matches(const Graph& graph, std::string_view pattern, const MatchOptions& options = {},
                     const Context& context = {});

/// One of the two is set.
struct Explanation {
  std::optional<Match> match;
  std::optional<Miss> miss;
};

/// A match that holds `node`, or else the furthest attempt that involved it.
Explanation explain_match(const Graph& graph, const Pattern& pattern, Node node,
                          const MatchOptions& options = {}, const Context& context = {});
Explanation explain_match(const Graph& graph, std::string_view pattern, Node node,
                          const MatchOptions& options = {}, const Context& context = {});

/// A call that is in no match.
struct Unmatched {
  Node node;
  std::string reason;
  /// Whether some call of the pattern names its operator, and the filter lets it through.
  bool is_candidate = false;
};

struct ExplainedMatches : Matches {
  /// In graph order, without getitem nodes. Empty, with a note, if the budget sufficed only for the matches.
  std::vector<Unmatched> unmatched{};
  KeepAlive keep_alive{};
};

/// `find_matches`, and the reason for every call that is left over. It searches once, where `explain_match`
/// would search once for each node.
ExplainedMatches explain_matches(const Graph& graph, const Pattern& pattern, const MatchOptions& options = {},
                                 const Context& context = {});

}  // namespace FXPART_EXPORT fxpart

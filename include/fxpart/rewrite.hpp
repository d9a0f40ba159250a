#pragma once

// Replacing the matches of a pattern with an expression, and recipes of such steps. docs/rewrites.md has the
// syntax.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "fxpart/edit.hpp"
#include "fxpart/match.hpp"

namespace FXPART_EXPORT fxpart {

namespace detail {
struct ExpressionTree;
}

/// What takes the place of a match, in terms of its captures: `aten.mul.Tensor(x, aten.tanh.default(x))`.
class Expression {
 public:
  /// Throws PatternError.
  static Expression parse(std::string_view text);

  [[nodiscard]] const std::string& text() const;
  /// For the library itself.
  [[nodiscard]] const detail::ExpressionTree& tree() const { return *tree_; }

 private:
  explicit Expression(std::shared_ptr<const detail::ExpressionTree> tree);

  std::shared_ptr<const detail::ExpressionTree> tree_;
};

struct RewriteOptions {
  /// Its `allow_escapes`, `allow_non_convex` and `non_overlapping` are not read. A rewrite decides those.
  /// A decomposed call is known only by metadata, and its arguments are guessed, so matching one is opt-in.
  MatchOptions match{.operators_only = true};
  /// Asked about each match that is free and has a place. One that it rejects is left alone.
  std::function<bool(const Match&)> accept{};
};

/// Replaces each match of `pattern`. A pattern with several outputs takes as many expressions, `a; b`.
struct Rewrite {
  Pattern pattern;
  Expression replacement;
  /// Comparisons that a match must pass, such as `dtype(w) == dtype(x)`.
  std::vector<std::string> guards{};
  RewriteOptions options{};
};

/// A step that only erases.
enum class Sweep : std::uint8_t {
  dead_calls,    ///< Calls that are known to have no effect, and whose results nothing needs.
  unused_state,  ///< Parameters, buffers and constants that nothing reads and the signature does not name.
};

struct RecipeStep {
  /// What reports call it.
  std::string name;
  std::variant<Rewrite, Sweep> action;
};

/// Steps in order. Each makes one pass over the graph that the step before it left.
struct Recipe {
  std::string name{};
  std::string description{};
  std::vector<RecipeStep> steps{};
};

/// One match that is taken, and all that replacing it involves.
struct Replacement {
  Match match{};
  /// The new calls go just before this node.
  Node before{};
  /// The nodes whose readers must read something else: one for each output of the pattern, or for a call with
  /// several results, its getitem nodes. The new calls take the module stack and source line of the first.
  std::vector<Node> outputs{};
  /// In graph order: the match's nodes, less those that must stay for a reader of a `{shared}` node.
  std::vector<Node> erased{};
  /// In the order in which they run. In their arguments and in `results`, a NodeId below `graph.size()` is a
  /// node of the graph, and `graph.size() + i` is `calls[i]`.
  std::vector<NewCall> calls{};
  /// What takes the place of each of `outputs`: a node, or a constant.
  Argument::List results{};
};

struct SkippedMatch {
  Match match{};
  std::string reason{};
};

/// What one step would do, in terms of the graph as it is. To carry it out on another copy of the graph:
/// make every replacement's calls, in order; point all readers of `outputs`, the new calls included, at
/// `results`; and only then erase, last node first. A capture, a result or a `before` may be another
/// replacement's output.
struct RewritePlan {
  /// By first node. No two share a node.
  std::vector<Replacement> replacements{};
  /// By first node.
  std::vector<SkippedMatch> skipped{};
  /// What a Sweep erases, in graph order.
  std::vector<Node> erased{};
  KeepAlive keep_alive{};
};

/// Throws QueryError if the expression suits no graph: it names what the pattern does not capture, an
/// argument does not fit its schema, or an inner value can be neither inferred nor read from the text. What
/// fails only for one match leaves that match alone.
RewritePlan plan_rewrite(const Graph& graph, const RecipeStep& step, const Context& context = {});
/// The plan for a replacement that the caller will make, so `calls` and `results` are empty. A match is left
/// alone if it writes a tensor that the rest of the graph, or its caller, can see.
RewritePlan plan_rewrite(const Graph& graph, const Pattern& pattern, const RewriteOptions& options = {},
                         const Context& context = {});

/// A match in a report. It holds names, since each step sees a graph of its own.
struct RewrittenMatch {
  /// The path of its subgraph.
  std::string graph{};
  /// The path of its output's module.
  std::string module{};
  std::vector<std::string> nodes{};
  /// If it was replaced: the new nodes. There are none if a capture or a constant took its place.
  std::vector<std::string> new_nodes{};
  /// If it was left alone: why.
  std::string reason{};
};

struct StepReport {
  /// Empty for a rewrite that is in no recipe.
  std::string recipe{};
  std::string step{};
  std::vector<RewrittenMatch> replaced{};
  /// Without those of which a later step replaced a part.
  std::vector<RewrittenMatch> skipped{};
  /// The qualified names of what a Sweep erased.
  std::vector<std::string> erased{};
};

struct Rewritten {
  Graph graph{};
  /// One for each step, in order.
  std::vector<StepReport> steps{};
  /// If a lone rewrite found no match, the nearest misses and what the graph lacks.
  std::vector<std::string> notes{};
};

/// Plans each step and carries it out, in nested graphs too. Nodes are named as by an Editor, and no new node
/// takes a name that any step has seen.
Rewritten rewrite(const Graph& graph, std::span<const Recipe> recipes, const Context& context = {});
Rewritten rewrite(const Graph& graph, const Recipe& recipe, const Context& context = {});
Rewritten rewrite(const Graph& graph, const Rewrite& step, const Context& context = {});
/// The same for the texts of a pattern and an expression. Throws PatternError.
Rewritten rewrite(const Graph& graph, std::string_view pattern, std::string_view replacement,
                  const RewriteOptions& options = {}, const Context& context = {});

}  // namespace FXPART_EXPORT fxpart

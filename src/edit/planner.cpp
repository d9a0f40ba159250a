// Choosing the matches of one pattern that can be replaced.

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "edit/evaluation.hpp"
#include "edit/referee.hpp"
#include "edit/sweeps.hpp"
#include "fxpart/error.hpp"
#include "fxpart/rewrite.hpp"
#include "graph/calls.hpp"
#include "match/lookup.hpp"
#include "match/search.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// No pattern's text can spell this name.
std::string root_capture(std::size_t position) { return fmt::format("@{}", position); }

std::vector<Pattern> roots_of_pattern(const Pattern& pattern) {
  return pattern.node().kind == detail::PatternNode::Kind::outputs ? pattern.node().children
                                                                   : std::vector{pattern};
}

/// A match, and the nodes that the pattern's outputs matched.
struct RootedMatch {
  Match match;
  std::vector<Node> roots;
};

class RewritePlanner {
 public:
  /// `rewrite` is null if the caller makes the replacements.
  RewritePlanner(const Graph& graph, const Pattern& pattern, const RewriteOptions& options,
                 const Rewrite* rewrite, const Context& context)
      : graph_(graph),
        options_(options),
        rewrite_(rewrite),
        context_(context),
        callees_(context.schemas),
        workspace_(graph, context),
        roots_(roots_of_pattern(pattern)),
        taken_(graph.size()) {
    if (rewrite != nullptr) check(*rewrite);
    for (std::size_t i = 0; i < roots_.size(); ++i) roots_[i] = roots_[i].named(root_capture(i));
  }

  /// A search that allows escapes finds what to report. It may prefer a larger match that escapes to a
  /// smaller one that does not, so if any escapes, a strict search chooses what to replace.
  RewritePlan run() {
    std::vector<RootedMatch> found = search(/*is_strict=*/false);
    std::vector<RootedMatch> escaping;
    const auto escapes = [&](const RootedMatch& one) { return static_cast<bool>(escaping_node(one)); };
    if (std::ranges::any_of(found, escapes)) escaping = std::exchange(found, search(/*is_strict=*/true));
    std::vector<bool> is_offered(escaping.empty() ? 0 : graph_.size());
    for (RootedMatch& one : found) {
      context_.cancellation.poll();
      if (!escaping.empty()) is_offered[one.roots.front().index()] = true;
      Replacement replacement{.match = std::move(one.match)};
      if (std::string reason = complete(replacement, one.roots); !reason.empty()) {
        plan_.skipped.push_back({std::move(replacement.match), std::move(reason)});
      } else {
        take(std::move(replacement));
      }
    }
    for (RootedMatch& one : escaping) {
      if (is_offered[one.roots.front().index()]) continue;
      std::string reason = why_it_escapes(one);
      plan_.skipped.push_back({std::move(one.match), std::move(reason)});
    }
    std::ranges::stable_sort(plan_.skipped, {},
                             [](const SkippedMatch& one) { return one.match.nodes.front(); });
    plan_.keep_alive = graph_.keep_alive();
    return std::move(plan_);
  }

 private:
  void check(const Rewrite& rewrite) {
    const detail::ExpressionTree& tree = rewrite.replacement.tree();
    if (tree.roots.size() != roots_.size()) {
      tree.refuse(0, fmt::format("the pattern has {}, and the expression has {}",
                                 text::counted(roots_.size(), "output"), tree.roots.size()));
    }
    const std::vector<std::string> captures = captures_of(rewrite.pattern);
    check_expression(tree, captures, callees_);
    for (const std::string& guard : rewrite.guards)
      check_expression(guards_.emplace_back(detail::parse_guard(guard)), captures, callees_);
  }

  std::vector<RootedMatch> search(bool is_strict) {
    MatchOptions options = options_.match;
    options.allow_escapes = !is_strict;
    // Finding a place decides this, and gives the better reason.
    options.allow_non_convex = true;
    const Pattern pattern = Pattern::outputs(roots_);
    std::vector<RootedMatch> found;
    for (Match& match : Search(workspace_, pattern, options).run()) {
      std::vector<Node> roots(roots_.size());
      for (std::size_t i = 0; i < roots.size(); ++i) roots[i] = match[root_capture(i)];
      std::erase_if(match.captures, [](const Capture& capture) { return capture.name.starts_with('@'); });
      found.push_back({std::move(match), std::move(roots)});
    }
    return found;
  }

  static bool is_output(Node node, std::span<const Node> roots) {
    const auto is_root = [&](Node one) { return std::ranges::count(roots, one) > 0; };
    return is_root(node) || (node.is_getitem() && is_root(node.inputs().front()));
  }

  /// An inner value that something outside reads, or null.
  static Node escaping_node(const RootedMatch& one) {
    const std::vector<Node>& read = one.match.output_nodes;
    const auto found = std::ranges::find_if(read, [&](Node node) { return !is_output(node, one.roots); });
    return found != read.end() ? *found : Node();
  }

  static std::string why_it_escapes(const RootedMatch& one) {
    const Node inner = escaping_node(one);
    if (!inner) return "it lies within a larger match";
    const Node reader =
        *std::ranges::find_if(inner.users(), [&](Node user) { return !one.match.contains(user); });
    if (reader.op() == Op::output) return fmt::format("{} is also returned", inner.name());
    return fmt::format("{} is also read by {}", inner.name(), reader.name());
  }

  /// Fills in `erased`. A member stays if something outside, or the replacement, reads it. So do the members
  /// that it reads in turn, and their getitem nodes and assertions.
  std::string choose_erased(Replacement& replacement, std::span<const Node> roots) const {
    const Match& match = replacement.match;
    const NewIds ids(graph_);
    std::vector<bool> stays(match.nodes.size());
    const auto position = [&](Node node) {
      return static_cast<std::size_t>(std::ranges::lower_bound(match.nodes, node) - match.nodes.begin());
    };
    const auto keep = [&](NodeId id) {
      if (!ids.is_new(id) && match.contains(graph_[id])) stays[position(graph_[id])] = true;
    };
    for (const NewCall& call : replacement.calls) for_each_input(call, keep);
    for (const Argument& result : replacement.results) result.for_each_node(keep);
    for (const Node node : match.output_nodes) {
      if (!is_output(node, roots)) keep(node.id());
    }
    for (std::size_t i = stays.size(); i-- > 0;) {
      if (stays[i]) std::ranges::for_each(match.nodes[i].inputs().ids(), keep);
    }
    for (std::size_t i = 0; i < stays.size(); ++i) {
      const Node node = match.nodes[i];
      const Operator& op = workspace_.operators()[node];
      const bool is_replaced = is_output(node, roots);
      if (is_replaced && stays[i])
        return fmt::format("{} cannot be replaced, since it is still needed", node.name());
      const bool is_assertion = op.role == Role::assertion && !is_replaced;
      const auto is_there = [&](Node input) { return !match.contains(input) || stays[position(input)]; };
      const bool reads_kept =
          std::ranges::any_of(node.inputs(), [&](Node input) { return match.contains(input); }) &&
          std::ranges::all_of(node.inputs(), is_there);
      if ((is_assertion || (node.is_getitem() && !is_replaced)) && reads_kept) stays[i] = true;
      if (stays[i]) continue;
      // A check of a dtype says nothing once its tensor is gone. Any other would be lost.
      if (is_assertion && op.base != "_assert_tensor_metadata")
        return fmt::format("{} checks an inner value, and would be lost", node.name());
      replacement.erased.push_back(node);
    }
    return {};
  }

  /// Returns why the match is left alone, or nothing.
  std::string complete(Replacement& replacement, std::span<const Node> roots) {
    const Match& match = replacement.match;
    for (const Node node : match.nodes) {
      if (taken_[node.index()]) return fmt::format("{} is part of an earlier match", node.name());
      // A wrapper's results are tokens and new values of the written arguments, not the operator's own.
      if (const auto& wrapper = workspace_.operators()[node].wrapper)
        return fmt::format("{} is wrapped in {}, and its effects would be lost", node.name(), wrapper->base);
    }
    for (const Node root : roots) {
      if (!match.contains(root))
        return fmt::format("the pattern's output {} is not among its calls", root.name());
      if (std::ranges::count(roots, root) > 1)
        return fmt::format("{} is two outputs of the pattern", root.name());
    }
    for (const detail::ExpressionTree& guard : guards_) {
      if (std::string reason = evaluate_guard(guard, graph_, match, callees_); !reason.empty()) return reason;
    }
    std::string reason;
    if (rewrite_ != nullptr) {
      reason = evaluate_expression(rewrite_->replacement.tree(), graph_, roots, callees_, replacement);
    } else {
      for (const Node root : roots)
        std::ranges::copy(holders_of_root(root), std::back_inserter(replacement.outputs));
    }
    if (reason.empty() && replacement.outputs.empty()) reason = "nothing reads its results";
    if (reason.empty()) reason = choose_erased(replacement, roots);
    return reason.empty() ? judge(replacement) : reason;
  }

  std::string judge(Replacement& replacement) {
    for (const Node node : replacement.match.output_nodes) {
      if (is_erased_by(replacement, node) && std::ranges::count(replacement.outputs, node) == 0)
        return fmt::format("{} is read from outside, and nothing takes its place", node.name());
    }
    if (!referee_) referee_.emplace(graph_, context_, callees_);
    Place place = referee_->place_for(replacement);
    if (!place) return std::move(place.reason);
    replacement.before = place.before;
    std::string reason = referee_->objection(replacement);
    if (reason.empty() && options_.accept && !options_.accept(replacement.match))
      return "the filter rejects it";
    if (reason.empty()) referee_->take(replacement);
    return reason;
  }

  void take(Replacement replacement) {
    for (const Node node : replacement.match.nodes) taken_[node.index()] = true;
    plan_.replacements.push_back(std::move(replacement));
  }

  const Graph& graph_;
  const RewriteOptions& options_;
  const Rewrite* rewrite_;
  const Context& context_;
  NewCallees callees_;
  Workspace workspace_;
  /// The pattern's outputs, each under the name that `root_capture` gives it.
  std::vector<Pattern> roots_;
  std::vector<detail::ExpressionTree> guards_;
  std::vector<bool> taken_;
  /// Made on first use, since it analyses the whole graph.
  std::optional<Referee> referee_;
  RewritePlan plan_;
};

}  // namespace

RewritePlan plan_rewrite(const Graph& graph, const RecipeStep& step, const Context& context) {
  if (const auto* rewrite = std::get_if<Rewrite>(&step.action))
    return RewritePlanner(graph, rewrite->pattern, rewrite->options, rewrite, context).run();
  return {.erased = swept_nodes(graph, std::get<Sweep>(step.action), context),
          .keep_alive = graph.keep_alive()};
}

RewritePlan plan_rewrite(const Graph& graph, const Pattern& pattern, const RewriteOptions& options,
                         const Context& context) {
  return RewritePlanner(graph, pattern, options, nullptr, context).run();
}

}  // namespace fxpart

// Carrying plans out, step by step, and reporting on them.

#include "fxpart/rewrite.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "edit/changes.hpp"
#include "fxpart/error.hpp"

namespace fxpart {
namespace {

RewrittenMatch report_on(const Match& match) {
  const Node last = match.output_nodes.empty() ? match.nodes.back() : match.output_nodes.back();
  RewrittenMatch report{.graph = last.subgraph().path, .module = std::string(last.module_path())};
  report.nodes.reserve(match.nodes.size());
  for (const Node node : match.nodes) report.nodes.emplace_back(node.name());
  return report;
}

/// Moves the calls out of the plan.
Changes changes_for(const Graph& graph, RewritePlan& plan) {
  const NewIds ids(graph);
  Changes changes(graph);
  for (const Node node : plan.erased) changes.is_erased[node.index()] = true;
  for (Replacement& replacement : plan.replacements) {
    const std::size_t first = changes.calls.size();
    const auto renumber = [&](NodeId id) { return ids.is_new(id) ? ids.at(first + ids.position(id)) : id; };
    for (NewCall& call : replacement.calls) {
      replace_inputs(call, renumber);
      changes.placed.push_back(changes.calls.size());
      changes.calls.push_back({std::move(call), replacement.before, replacement.outputs.front()});
    }
    for (std::size_t i = 0; i < replacement.outputs.size(); ++i) {
      replacement.results[i].replace_nodes(renumber);
      changes.replaced.emplace(replacement.outputs[i], replacement.results[i]);
    }
    for (const Node node : replacement.erased) changes.is_erased[node.index()] = true;
  }
  return changes;
}

class Rewriter {
 public:
  Rewriter(const Graph& graph, const Context& context) : context_(context), result_{.graph = graph} {}

  void run(const std::string& recipe, const RecipeStep& step) {
    const Graph graph = result_.graph;
    RewritePlan plan = plan_rewrite(graph, step, context_);
    StepReport& report = result_.steps.emplace_back(StepReport{.recipe = recipe, .step = step.name});
    for (SkippedMatch& skipped : plan.skipped)
      report.skipped.emplace_back(report_on(skipped.match)).reason = std::move(skipped.reason);
    for (const Node node : plan.erased) report.erased.push_back(node.qualified_name());
    if (plan.replacements.empty() && plan.erased.empty()) return;

    Committed committed = commit_changes(graph, changes_for(graph, plan), context_, earlier_);
    auto name = committed.names.begin();
    for (const Replacement& replacement : plan.replacements) {
      RewrittenMatch& made = report.replaced.emplace_back(report_on(replacement.match));
      for (std::size_t i = 0; i < replacement.calls.size(); ++i) made.new_nodes.push_back(std::move(*name++));
    }
    forget_skipped(report);
    earlier_.push_back(graph);
    result_.graph = std::move(committed.edited.graph);
  }

  Rewritten take() { return std::move(result_); }

 private:
  /// A match that one step left alone is no news once a later step has replaced part of it.
  void forget_skipped(const StepReport& latest) {
    std::set<std::pair<std::string_view, std::string_view>> replaced;
    const std::span steps = std::span(result_.steps).first(result_.steps.size() - 1);
    if (std::ranges::all_of(steps, [](const StepReport& step) { return step.skipped.empty(); })) return;
    for (const RewrittenMatch& match : latest.replaced) {
      for (const std::string& node : match.nodes) replaced.emplace(match.graph, node);
    }
    for (StepReport& earlier : steps) {
      std::erase_if(earlier.skipped, [&](const RewrittenMatch& match) {
        return std::ranges::any_of(
            match.nodes, [&](const std::string& node) { return replaced.contains({match.graph, node}); });
      });
    }
  }

  const Context& context_;
  Rewritten result_;
  /// The graphs before the current one, whose names no new node may take.
  std::vector<Graph> earlier_;
};

}  // namespace

Rewritten rewrite(const Graph& graph, std::span<const Recipe> recipes, const Context& context) {
  Rewriter rewriter(graph, context);
  for (const Recipe& recipe : recipes) {
    for (const RecipeStep& step : recipe.steps) {
      try {
        rewriter.run(recipe.name, step);
      } catch (const PatternError& error) {
        throw QueryError(fmt::format("recipe {}, step {}: {}", recipe.name, step.name, error.what()));
      }
    }
  }
  return rewriter.take();
}

Rewritten rewrite(const Graph& graph, const Recipe& recipe, const Context& context) {
  return rewrite(graph, std::span(&recipe, 1), context);
}

Rewritten rewrite(const Graph& graph, const Rewrite& step, const Context& context) {
  Rewriter rewriter(graph, context);
  rewriter.run("", {"", step});
  Rewritten result = rewriter.take();
  if (!result.steps.front().replaced.empty() || !result.steps.front().skipped.empty()) return result;
  Matches none = find_matches(graph, step.pattern, step.options.match, context);
  result.notes = std::move(none.notes);
  for (const Miss& miss : none.nearest_misses)
    result.notes.push_back(fmt::format("no match at {}: {}", miss.anchor.qualified_name(), miss.reason));
  return result;
}

Rewritten rewrite(const Graph& graph, std::string_view pattern, std::string_view replacement,
                  const RewriteOptions& options, const Context& context) {
  return rewrite(graph, Rewrite{Pattern::parse(pattern), Expression::parse(replacement), {}, options},
                 context);
}

}  // namespace fxpart

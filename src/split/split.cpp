#include "fxpart/split.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "graph/saturating.hpp"
#include "ops/log.hpp"
#include "ops/operators.hpp"
#include "split/graph_splitter.hpp"

namespace fxpart {
namespace {

/// What all splits of one graph under one set of options have in common.
class Problem {
 public:
  Problem(const Graph& graph, const Support& support, const SplitOptions& options, const Context& context)
      : graph_(graph), options_(options), effects_(graph, context), regions_(graph.subgraphs().size()) {
    for (const Subgraph& subgraph : graph.subgraphs())
      dependencies_.emplace_back(subgraph, effects_.orderings());
    for (std::size_t i = 0; i < options.keep_together.size(); ++i) {
      const std::vector<Node>& nodes = options.keep_together[i].nodes;
      if (nodes.empty()) continue;
      const auto belongs = [&](Node node) {
        return node && node.index() < graph.size() && graph[node.id()] == node && node.is_call() &&
               &node.subgraph() == &nodes.front().subgraph();
      };
      if (!std::ranges::all_of(nodes, belongs))
        throw QueryError(fmt::format("keep-together region {} is not a set of calls of one graph", i));
      regions_[index_of(nodes.front().subgraph())].push_back(i);
    }
    for (const Node node : graph.nodes()) {
      if (!is_operation(node)) continue;
      Verdict verdict = support(node);
      if (verdict.supported) continue;
      unsupported_.push_back({node, verdict.reason.empty() ? fmt::format("{} is not supported", node.target())
                                                           : std::move(verdict.reason)});
    }
  }

  [[nodiscard]] const std::vector<Fallback>& unsupported() const { return unsupported_; }

  [[nodiscard]] Split solve() const {
    Split result;
    Refusals refusals = refuse_all_but([](Node /*node*/) { return false; });
    for (const Subgraph& subgraph : graph_.subgraphs()) {
      result.schedules.push_back(splitter(subgraph, refusals).append_to(result));
      result.schedules.back().subgraph = &subgraph;
      result.bytes = saturating_add(result.bytes, result.schedules.back().bytes);
    }
    for (const Region& partition : result.partitions) {
      result.delegated_calls +=
          static_cast<std::size_t>(std::ranges::count_if(partition.nodes, is_operation));
    }
    result.unknown_operators.assign(effects_.unknown_operators().begin(), effects_.unknown_operators().end());
    return result;
  }

  template <class IsAdded>
  [[nodiscard]] std::size_t count_partitions_with(const IsAdded& is_added) const {
    Refusals refusals = refuse_all_but(is_added);
    std::size_t count = 0;
    for (const Subgraph& subgraph : graph_.subgraphs())
      count += splitter(subgraph, refusals).count_partitions();
    return count;
  }

 private:
  [[nodiscard]] std::size_t index_of(const Subgraph& subgraph) const {
    return static_cast<std::size_t>(&subgraph - graph_.subgraphs().data());
  }

  GraphSplitter splitter(const Subgraph& subgraph, Refusals& refusals) const {
    return {dependencies_[index_of(subgraph)], options_, regions_[index_of(subgraph)], refusals};
  }

  template <class IsAdded>
  [[nodiscard]] Refusals refuse_all_but(const IsAdded& is_added) const {
    Refusals refusals(graph_.size());
    for (const auto& [node, reason] : unsupported_) {
      if (!is_added(node)) refusals.add(node, reason);
    }
    for (const Subgraph& nested : std::views::reverse(graph_.subgraphs().subspan(1))) {
      const auto refused =
          std::ranges::find_if(nested.nodes, [&](Node node) { return refusals.contains(node); });
      if (refused == nested.nodes.end()) continue;
      for (const Subgraph::Call& call : nested.calls)
        refusals.add(call.node, fmt::format("it runs {}, which falls back", (*refused).qualified_name()));
    }
    return refusals;
  }

  const Graph& graph_;
  const SplitOptions& options_;
  Effects effects_;
  /// Both by subgraph.
  std::vector<Dependencies> dependencies_;
  std::vector<std::vector<std::size_t>> regions_;
  std::vector<Fallback> unsupported_;
};

}  // namespace

std::int64_t boundary_bytes(const Region& region) {
  std::int64_t bytes = 0;
  for (const auto* nodes : {&region.input_nodes, &region.output_nodes}) {
    for (const Node node : *nodes) bytes = saturating_add(bytes, node.value().bytes());
  }
  return bytes;
}

Split split(const Graph& graph, const Support& support, const SplitOptions& options, const Context& context) {
  Split result = Problem(graph, support, options, context).solve();
  write_log(context.log, LogLevel::info, "split: {} partitions, {} fallbacks, {} bytes",
            result.partitions.size(), result.fallbacks.size(), result.bytes);
  return result;
}

std::vector<Suggestion> suggest_operators(const Graph& graph, const Support& support,
                                          const SplitOptions& options, const Context& context) {
  const Problem problem(graph, support, options, context);
  const Operators operators(graph, context);
  std::map<std::string_view, std::size_t> calls;
  for (const Fallback& fallback : problem.unsupported()) ++calls[operators[fallback.node].packet];
  std::vector<Suggestion> suggestions;
  suggestions.reserve(calls.size());
  for (const auto& entry : calls) {
    const std::size_t partitions =
        problem.count_partitions_with([&](Node node) { return operators[node].packet == entry.first; });
    suggestions.push_back({std::string(entry.first), entry.second, partitions});
  }
  std::ranges::stable_sort(suggestions, [](const Suggestion& a, const Suggestion& b) {
    return std::tie(a.partitions, b.calls) < std::tie(b.partitions, a.calls);
  });
  return suggestions;
}

}  // namespace fxpart

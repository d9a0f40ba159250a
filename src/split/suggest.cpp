// Counts the partitions that there would be if one more operator were supported.

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <ranges>
#include <tuple>
#include <unordered_map>

#include "fxpart/split.hpp"
#include "graph/subgraphs.hpp"
#include "split/graph_splitter.hpp"
#include "split/problem.hpp"
#include "split/program_splitter.hpp"
#include "split/what_if.hpp"

namespace fxpart {
namespace {

/// All the counting together may cost as much as this many passes over the graph.
constexpr std::size_t most_counting_passes = 256;

/// The calls of one subgraph that one more operator would make supported, in graph order.
struct FreedCalls {
  std::size_t suggestion;
  std::vector<Node> calls;
};

class Adviser {
 public:
  Adviser(const Graph& graph, const SplitProblem& problem, const NodeFilter& filter)
      : graph_(graph), problem_(problem), freed_in_(problem.parts().size()) {
    std::map<std::string_view, std::vector<Node>> calls_of;
    for (const Node call : problem.unsupported()) {
      if (filter && !filter(call)) {
        blockers_.emplace(call, several);
      } else {
        calls_of[problem.operators()[call].packet].push_back(call);
      }
    }
    for (const auto& [op, calls] : calls_of) {
      for (const Node call : calls) blockers_.emplace(call, suggestions_.size());
      suggestions_.push_back({std::string(op), calls.size()});
    }
  }

  std::vector<Suggestion> run() {
    if (suggestions_.empty()) return {};
    block_callers();
    list_freed_calls();
    if (nested_graphs_depend_on_callers()) {
      count_whole_programs();
    } else {
      count_graph_by_graph();
    }
    std::ranges::stable_sort(suggestions_, [](const Suggestion& a, const Suggestion& b) {
      return std::tie(b.counted, a.partitions, b.calls) < std::tie(a.counted, b.partitions, a.calls);
    });
    return std::move(suggestions_);
  }

 private:
  static constexpr auto several = static_cast<std::size_t>(-1);

  /// A higher-order call is blocked by every operator that blocks a call in its nested graphs.
  void block_callers() {
    for (const Subgraph& nested : std::views::reverse(graph_.subgraphs().subspan(1))) {
      const std::vector<Fallback>& refused = problem_.parts()[subgraph_index(graph_, nested)].refused;
      if (refused.empty()) continue;
      std::size_t blocker = blockers_.at(refused.front().node);
      for (const Fallback& other : refused) {
        if (blockers_.at(other.node) != blocker) blocker = several;
      }
      for (const Subgraph::Call& call : nested.calls) {
        std::size_t& own = blockers_.try_emplace(call.node, blocker).first->second;
        if (own != blocker) own = several;
      }
    }
  }

  void list_freed_calls() {
    std::vector<std::pair<std::size_t, Node>> freed;
    for (const auto& [call, blocker] : blockers_) {
      if (blocker != several) freed.emplace_back(blocker, call);
    }
    std::ranges::sort(freed);
    for (const auto& [suggestion, call] : freed) {
      std::vector<FreedCalls>& lists = freed_in_[subgraph_index(graph_, call.subgraph())];
      if (lists.empty() || lists.back().suggestion != suggestion) lists.push_back({suggestion, {}});
      lists.back().calls.push_back(call);
    }
  }

  [[nodiscard]] bool options_refuse_calls(const Subproblem& part) const {
    const SplitOptions& options = problem_.options();
    return !part.regions.empty() || options.min_size > 1 || options.must_compute || options.tensor_boundaries;
  }

  /// With any option, a longest path no longer gives the count.
  [[nodiscard]] bool must_split_again(const Subproblem& part) const {
    return options_refuse_calls(part) || problem_.options().connected;
  }

  /// Such options apply to a nested graph only if its caller falls back.
  [[nodiscard]] bool nested_graphs_depend_on_callers() const {
    return std::ranges::any_of(problem_.parts().subspan(1),
                               [&](const Subproblem& part) { return options_refuse_calls(part); });
  }

  void count_whole_programs() {
    spend(most_counting_passes, std::vector<std::size_t>(suggestions_.size(), 1));
    std::vector<std::vector<Node>> freed(suggestions_.size());
    for (const std::vector<FreedCalls>& lists : freed_in_) {
      for (const auto& [suggestion, calls] : lists)
        freed[suggestion].insert(freed[suggestion].end(), calls.begin(), calls.end());
    }
    const std::size_t present = split_program(problem_).partitions.size();
    for (std::size_t i = 0; i < suggestions_.size(); ++i) {
      problem_.cancellation().poll();
      suggestions_[i].partitions =
          suggestions_[i].counted ? split_program(problem_, freed[i]).partitions.size() : present;
    }
  }

  void count_graph_by_graph() {
    choose_what_to_count();
    std::size_t present = 0;
    for (std::size_t i = 0; i < freed_in_.size(); ++i)
      present += count_changes(problem_.parts()[i], freed_in_[i]);
    for (Suggestion& suggestion : suggestions_) suggestion.partitions += present;
  }

  void choose_what_to_count() {
    std::vector<std::size_t> work_before{0};
    for (const Node node : graph_.nodes())
      work_before.push_back(work_before.back() + 1 + node.inputs().size() + node.users().size());
    std::vector<std::size_t> costs(suggestions_.size());
    for (std::size_t i = 0; i < freed_in_.size(); ++i) {
      const NodeRange nodes = graph_.subgraphs()[i].nodes;
      const bool is_whole = must_split_again(problem_.parts()[i]);
      for (const auto& [suggestion, calls] : freed_in_[i]) {
        const Node first = is_whole ? nodes.front() : calls.front();
        const Node last = is_whole ? nodes.back() : calls.back();
        costs[suggestion] += work_before[last.index() + 1] - work_before[first.index()];
      }
    }
    spend(most_counting_passes * work_before.back(), costs);
  }

  /// Spends the budget on the operators with most calls first.
  void spend(std::size_t budget, const std::vector<std::size_t>& costs) {
    std::vector<std::size_t> by_calls(suggestions_.size());
    std::iota(by_calls.begin(), by_calls.end(), 0);
    std::ranges::stable_sort(by_calls, std::greater(), [&](std::size_t i) { return suggestions_[i].calls; });
    for (const std::size_t i : by_calls) {
      suggestions_[i].counted = costs[i] <= budget;
      if (suggestions_[i].counted) budget -= costs[i];
    }
  }

  /// Adds to each suggestion how it changes the count of one subgraph, and returns the present count. A
  /// decrease wraps around, until the present counts are added.
  std::size_t count_changes(const Subproblem& part, std::vector<FreedCalls>& changes) {
    std::erase_if(changes, [&](const FreedCalls& freed) { return !suggestions_[freed.suggestion].counted; });
    GraphSplitter splitter(problem_, part, part.refusals());
    const std::size_t present = splitter.count_partitions();
    const std::vector<std::size_t> counts =
        must_split_again(part) ? count_by_splitting(part, changes) : count_by_paths(splitter, changes);
    for (std::size_t i = 0; i < changes.size(); ++i)
      suggestions_[changes[i].suggestion].partitions += counts[i] - present;
    return present;
  }

  [[nodiscard]] std::vector<std::size_t> count_by_splitting(const Subproblem& part,
                                                            std::span<const FreedCalls> changes) const {
    std::vector<std::size_t> counts;
    for (const FreedCalls& freed : changes) {
      problem_.cancellation().poll();
      Refusals refusals = part.refusals();
      for (const Node call : freed.calls) refusals.remove(call);
      counts.push_back(GraphSplitter(problem_, part, std::move(refusals)).count_partitions());
    }
    return counts;
  }

  [[nodiscard]] std::vector<std::size_t> count_by_paths(const GraphSplitter& splitter,
                                                        std::span<const FreedCalls> changes) const {
    std::vector<std::vector<Vertex>> added(changes.size());
    for (std::size_t i = 0; i < changes.size(); ++i) {
      for (const Node call : changes[i].calls) added[i].push_back(splitter.units().unit_of(call));
    }
    return fewest_partitions_with(splitter.levels(), added, problem_.cancellation());
  }

  const Graph& graph_;
  const SplitProblem& problem_;
  std::vector<Suggestion> suggestions_;
  /// For each call that falls back, the one suggestion that would make it supported, or `several`.
  std::unordered_map<Node, std::size_t> blockers_;
  /// By subgraph.
  std::vector<std::vector<FreedCalls>> freed_in_;
};

}  // namespace

std::vector<Suggestion> suggest_operators(const Graph& graph, const Support& support,
                                          const SplitOptions& options, const Context& context,
                                          const NodeFilter& filter_fn) {
  const SplitProblem problem(graph, support, options, context);
  return Adviser(graph, problem, filter_fn).run();
}

}  // namespace fxpart

#include "split/program_splitter.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "graph/subgraphs.hpp"
#include "split/graph_splitter.hpp"
#include "support/saturating.hpp"

namespace fxpart {

Split split_program(const SplitProblem& problem, std::span<const Node> freed) {
  const Graph& graph = problem.graph();
  Split result;
  result.keep_alive = graph.keep_alive();
  std::vector<bool> is_delegated(graph.size());
  auto next_freed = freed.begin();
  for (const Subgraph& subgraph : graph.subgraphs()) {
    const Subproblem& part = problem.parts()[subgraph_index(graph, subgraph)];
    Refusals refusals = part.refusals();
    for (; next_freed != freed.end() && &next_freed->subgraph() == &subgraph; ++next_freed)
      refusals.remove(*next_freed);
    const bool is_enclosed = !subgraph.calls.empty() &&
                             std::ranges::all_of(subgraph.calls, [&](const Subgraph::Call& call) -> bool {
                               return is_delegated[call.node.index()];
                             });
    Schedule schedule = GraphSplitter(problem, part, std::move(refusals), is_enclosed).append_to(result);
    for (const Region& partition : std::span(result.partitions).last(schedule.partitions)) {
      for (const Node node : partition.nodes) is_delegated[node.index()] = true;
    }
    schedule.subgraph = &subgraph;
    result.bytes = saturating_add(result.bytes, schedule.bytes);
    result.unknown_sizes += schedule.unknown_sizes;
    result.schedules.push_back(std::move(schedule));
  }
  const auto& unknown_operators = problem.effects().unknown_operators();
  result.unknown_operators.assign(unknown_operators.begin(), unknown_operators.end());
  return result;
}

}  // namespace fxpart

#include "fxpart/split.hpp"

#include "ops/log.hpp"
#include "split/graph_splitter.hpp"
#include "split/problem.hpp"
#include "support/saturating.hpp"

namespace fxpart {

std::int64_t boundary_bytes(const Region& region) {
  std::int64_t bytes = 0;
  for (const auto* nodes : {&region.input_nodes, &region.output_nodes}) {
    for (const Node node : *nodes) bytes = saturating_add(bytes, node.value().bytes());
  }
  return bytes;
}

std::size_t unknown_boundary_sizes(const Region& region) {
  std::size_t count = 0;
  for (const auto* nodes : {&region.input_nodes, &region.output_nodes}) {
    for (const Node node : *nodes) {
      if (!node.value().known_bytes()) ++count;
    }
  }
  return count;
}

Split split(const Graph& graph, const Support& support, const SplitOptions& options, const Context& context) {
  const SplitProblem problem(graph, support, options, context);
  Split result;
  result.keep_alive = graph.keep_alive();
  for (const Subgraph& subgraph : graph.subgraphs()) {
    const Subproblem& part = problem.parts()[problem.index_of(subgraph)];
    Schedule schedule = GraphSplitter(problem, part, part.refusals()).append_to(result);
    schedule.subgraph = &subgraph;
    result.bytes = saturating_add(result.bytes, schedule.bytes);
    result.unknown_sizes += schedule.unknown_sizes;
    result.schedules.push_back(std::move(schedule));
  }
  const auto& unknown_operators = problem.effects().unknown_operators();
  result.unknown_operators.assign(unknown_operators.begin(), unknown_operators.end());
  write_log(context.log, LogLevel::info, "split: {} partitions, {} fallbacks, {} bytes",
            result.partitions.size(), result.fallbacks.size(), result.bytes);
  return result;
}

}  // namespace fxpart

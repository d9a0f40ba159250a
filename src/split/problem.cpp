#include "split/problem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "graph/subgraphs.hpp"
#include "split/tensor_boundaries.hpp"

namespace fxpart {

Refusals Subproblem::refusals() const {
  Refusals result(all_calls);
  for (const auto& [node, reason] : refused) result.add(node, reason);
  return result;
}

SplitProblem::SplitProblem(const Graph& graph, const Support& support, const SplitOptions& options,
                           const Context& context, const Split* earlier)
    : graph_(graph),
      options_(options),
      cancellation_(context.cancellation),
      operators_(graph, context),
      effects_(graph, context),
      is_work_(graph.size()) {
  for (const Subgraph& subgraph : graph.subgraphs())
    parts_.push_back({Dependencies(subgraph, effects_.orderings())});
  if (earlier != nullptr) set_aside(*earlier);
  file_regions();
  ask(support);
  refuse_callers();
  for (Subproblem& part : parts_) omit_assertions(part);
}

std::string SplitProblem::fate(Node call) const {
  return owner(call).empty() ? "falls back" : fmt::format("goes to {}", owner(call));
}

void SplitProblem::set_aside(const Split& earlier) {
  owners_.resize(graph_.size());
  for (std::size_t i = 0; i < earlier.partitions.size(); ++i) {
    const std::vector<Node>& nodes = earlier.partitions[i].nodes;
    Subproblem& part = parts_[subgraph_index(graph_, nodes.front().subgraph())];
    for (const Node node : nodes) {
      owners_[node.index()] = earlier.backend_of[i];
      part.taken[part.all_calls.vertex(node)] = part.all_calls.vertex(nodes.front());
      if (is_operation(node)) part.refused.push_back({node, {}});
    }
  }
}

void SplitProblem::file_regions() {
  for (std::size_t i = 0; i < options_.keep_together.size(); ++i) {
    const std::vector<Node>& nodes = options_.keep_together[i].nodes;
    if (nodes.empty()) continue;
    const auto belongs = [&](Node node) {
      return graph_.contains(node) && node.is_call() && &node.subgraph() == &nodes.front().subgraph();
    };
    if (!std::ranges::all_of(nodes, belongs))
      throw QueryError(fmt::format("keep-together region {} is not a set of calls of one graph", i));
    parts_[subgraph_index(graph_, nodes.front().subgraph())].regions.push_back(i);
  }
}

void SplitProblem::ask(const Support& support) {
  for (const Node node : graph_.nodes()) {
    if (!is_operation(node) || !owner(node).empty()) continue;
    cancellation_.poll();
    Verdict verdict = support(node);
    is_work_[node.index()] = verdict.is_work || !verdict.supported || runs_nested_graph(node);
    if (verdict.supported) continue;
    if (verdict.reason.empty()) verdict.reason = fmt::format("{} is not supported", node.target());
    unsupported_.push_back(node);
    parts_[subgraph_index(graph_, node.subgraph())].refused.push_back({node, std::move(verdict.reason)});
  }
}

void SplitProblem::refuse_callers() {
  for (const Subgraph& nested : std::views::reverse(graph_.subgraphs().subspan(1))) {
    const std::vector<Fallback>& refused = parts_[subgraph_index(graph_, nested)].refused;
    if (refused.empty()) continue;
    const Node first = std::ranges::min_element(refused, {}, &Fallback::node)->node;
    const std::string reason = fmt::format("it runs {}, which {}", first.qualified_name(), fate(first));
    for (const Subgraph::Call& call : nested.calls)
      parts_[subgraph_index(graph_, call.node.subgraph())].refused.push_back({call.node, reason});
  }
}

void SplitProblem::omit_assertions(Subproblem& part) const {
  const Dependencies& all = part.all_calls;
  // An assertion cannot be omitted if it is in a keep-together region, or must follow an omitted assertion.
  std::vector<bool> must_stay(all.size());
  for (const std::size_t index : part.regions) {
    for (const Node node : options_.keep_together[index].nodes) must_stay[all.vertex(node)] = true;
  }
  std::vector<bool> omitted(all.size());
  bool omits_any = false;
  for (Vertex vertex = 0; vertex < all.size(); ++vertex) {
    const Node node = all.node(vertex);
    if (!is_operation(node) || is_work(node) || !node.users().empty() || must_stay[vertex]) continue;
    if (!owner(node).empty()) continue;
    // Where it runs decides whether its input crosses a boundary.
    if (options_.tensor_boundaries && !std::ranges::all_of(node.inputs(), may_cross_boundary)) continue;
    omitted[vertex] = true;
    omits_any = true;
    for (const Vertex later : all.arcs()[vertex]) must_stay[later] = true;
  }
  if (omits_any) part.without_assertions = all.without(std::move(omitted));
}

}  // namespace fxpart

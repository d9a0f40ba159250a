#include "match/quant_coverage.hpp"

#include <algorithm>
#include <limits>

#include "fxpart/qdq.hpp"
#include "graph/calls.hpp"
#include "graph/node_sets.hpp"
#include "graph/state.hpp"
#include "graph/values.hpp"
#include "match/quant_edges.hpp"
#include "match/weights.hpp"

namespace fxpart {
namespace {

/// Adds `state` to the sum, and lists the stored tensors that are new to it.
void add_and_list(Node state, StateSum& sum, std::vector<Node>& listed) {
  for (const Node origin : state_origins(state)) {
    const std::size_t known = sum.count();
    sum.add(origin);
    if (sum.count() > known) listed.push_back(origin);
  }
}

}  // namespace

bool is_computing_node(Node node, const Operators& operators) {
  const Operator& op = operators[node];
  if (!is_operation(node) || node.is_state() || op.is_qdq() || op.is_assertion_or_size()) return false;
  return may_be_tensor(node.value()) && !runs_nested_graph(node);
}

void append_stored_state(const QuantMatch& match, const Operators& operators, std::vector<Node>& state) {
  const auto add_behind = [&](Node tensor) {
    for (; tensor.is_call() && !tensor.is_state(); tensor = first_operand(tensor.producer())) {
      if (operators[tensor].is_qdq())
        std::ranges::copy_if(tensor.inputs(), std::back_inserter(state), &Node::is_state);
    }
    state.push_back(tensor);
  };
  for (const Weight& weight : match.weights) {
    if (weight.state) add_behind(weight.node);
  }
  for (const Node input : match.input_nodes) {
    if (operators[input].role == Role::dequantize && trace_to_state(input, operators)) add_behind(input);
  }
  for (const Node scale : match.float_inputs) {
    if (scale.is_state() && !match.weights.empty() && !is_observable(match.weights.front().node))
      state.push_back(scale);
  }
}

void add_weight_coverage(QuantReport& report, std::span<const Node> quantized_state,
                         const Workspace& workspace) {
  StateSum sum;
  for (const Node state : quantized_state) sum.add(state);
  report.quantized_weight_bytes = sum.bytes();
  report.unknown_quantized_weights = sum.unknown();
  for (const Node node : workspace.graph().nodes()) {
    if (node.is_state() && !node.users().empty()) add_and_list(node, sum, report.uncovered_weights);
  }
  report.weight_bytes = sum.bytes();
  report.unknown_weights = sum.unknown();
  for (const Node node : workspace.graph().nodes()) {
    if (node.is_state() && node.users().empty()) add_and_list(node, sum, report.unread_state);
  }
  for (std::vector<Node>* list : {&report.uncovered_weights, &report.unread_state}) {
    // A size that is not known may be the largest.
    std::ranges::stable_sort(*list, std::greater{}, [](Node state) {
      return state.value().known_bytes().value_or(std::numeric_limits<std::int64_t>::max());
    });
  }
}

void add_clusters_and_islands(QuantReport& report, const Workspace& workspace) {
  const Graph& graph = workspace.graph();
  const Operators& operators = workspace.operators();
  std::vector<bool> is_lowered(graph.size());
  const auto is_covered = [&](Node node) {
    return !std::ranges::binary_search(report.unquantized, node, {}, &Unquantized::node) ||
           trace_to_state(node, operators);
  };
  for (Region& cluster : find_qdq_clusters(graph, workspace.context())) {
    // A cluster takes in the views around its operator, which a pattern need not name.
    const auto is_view = [&](Node node) { return operators[node].role == Role::view; };
    const auto is_work = [&](Node node) { return is_computing_node(node, operators) && !is_view(node); };
    const bool has_work = std::ranges::any_of(cluster.nodes, is_work);
    if (!std::ranges::all_of(cluster.nodes,
                             [&](Node node) { return is_covered(node) || (has_work && is_view(node)); }))
      continue;
    for (const Node node : cluster.nodes) is_lowered[node.index()] = true;
    report.quantized_clusters.push_back(std::move(cluster));
  }
  const auto is_float = [&](Node node) {
    return node.is_call() && is_computing_node(node.producer(), operators) && !is_lowered[node.index()];
  };
  NodeSets islands(graph);
  std::vector<Node> floats;
  for (const Node node : graph.nodes()) {
    if (!is_float(node)) continue;
    floats.push_back(node);
    for (const Node input : node.inputs()) {
      if (is_float(input)) islands.join(node, input);
    }
  }
  for (std::vector<Node>& nodes : islands.groups(floats))
    report.float_islands.push_back(make_region(std::move(nodes)));
}

}  // namespace fxpart

#include "fxpart/qdq.hpp"

#include <algorithm>

#include "graph/calls.hpp"
#include "graph/node_sets.hpp"
#include "ops/operators.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

class ClusterFinder {
 public:
  ClusterFinder(const Graph& graph, const Context& context)
      : graph_(graph), cancellation_(context.cancellation), operators_(graph, context), sets_(graph) {}

  std::vector<Region> run() {
    for (const Node node : graph_.nodes()) {
      cancellation_.poll();
      if (!is_operation(node) || operators_[node].is_qdq() || operators_[node].is_assertion_or_size())
        continue;
      if (std::ranges::none_of(node.inputs(), [&](Node input) { return role(input) == Role::dequantize; }))
        continue;
      // A rearranged tensor is only a step on the way to the operator that it belongs to.
      const Node computing = consumer_behind_views(node);
      for (Node step = node; step != computing; step = readers_of(step).front()) add(computing, step);
      add(computing, computing);
      for (const Node input : node.inputs()) {
        if (role(input) == Role::dequantize) add_dequantize(computing, input);
      }
      add_tail(computing);
    }
    sort_unique(members_);
    std::vector<Region> clusters;
    for (std::vector<Node>& nodes : sets_.groups(members_)) clusters.push_back(make_region(std::move(nodes)));
    return clusters;
  }

 private:
  [[nodiscard]] Role role(Node node) const { return operators_[node].role; }

  /// The operator at the end of the views and casts that start at `first`. If they end in none, a weight's
  /// last view or else `first` stands for it.
  [[nodiscard]] Node consumer_behind_views(Node first) const {
    Node node = first;
    while (operators_[node].is_view_or_cast()) {
      const std::vector<Node> readers = readers_of(node);
      if (readers.size() != 1 || !is_operation(readers.front()) || operators_[readers.front()].is_qdq() ||
          runs_nested_graph(readers.front()))
        return reads_stored_tensor(first_operand(first)) ? node : first;
      node = readers.front();
    }
    return node;
  }

  /// Whether the node is state, or dequantizes it.
  [[nodiscard]] bool reads_stored_tensor(Node node) const {
    if (node && role(node) == Role::dequantize) node = first_operand(node);
    return node && node.is_state();
  }

  void add(Node cluster, Node call) {
    const std::size_t first = members_.size();
    append_with_getitems(call, members_);
    for (const Node node : std::span(members_).subspan(first)) sets_.join(cluster, node);
  }

  void add_dequantize(Node cluster, Node dequantize) {
    add(cluster, dequantize);
    for (const Node input : dequantize.inputs()) {
      if (role(input.producer()) != Role::choose_qparams) continue;
      add(cluster, input.producer());
      if (const Node quantize = first_operand(dequantize); quantize && role(quantize) == Role::quantize)
        add(cluster, quantize);
    }
  }

  [[nodiscard]] std::vector<Node> readers_of(Node call) const {
    std::vector<Node> results;
    std::vector<Node> readers;
    append_with_getitems(call, results);
    for (const Node result : results) {
      std::ranges::copy_if(result.users(), std::back_inserter(readers), [&](Node user) {
        return !user.is_getitem() && !operators_[user].is_assertion_or_size();
      });
    }
    return readers;
  }

  /// Follows the operators that kernels fuse, and takes them if quantize nodes end the run.
  void add_tail(Node cluster) {
    std::vector<Node> tail;
    std::vector<Node> readers = readers_of(cluster);
    while (readers.size() == 1 && is_fusible(readers.front(), cluster)) {
      tail.push_back(readers.front());
      readers = readers_of(tail.back());
    }
    if (readers.empty() ||
        !std::ranges::all_of(readers, [&](Node reader) { return role(reader) == Role::quantize; }))
      return;
    for (const Node node : tail) add(cluster, node);
    for (const Node node : readers) add(cluster, node);
  }

  [[nodiscard]] bool is_fusible(Node node, Node computing) const {
    const std::string& family = operators_[node].family;
    // A linear layer that decomposes to `bmm` adds its bias apart.
    const bool adds_bias =
        family == "add" && text::is_one_of(operators_[computing].family, {"mm", "bmm"}) &&
        std::ranges::any_of(node.inputs(), [&](Node input) { return reads_stored_tensor(input); });
    return adds_bias || role(node) == Role::view ||
           text::is_one_of(family, {"relu", "relu6", "hardtanh", "clamp"}) ||
           family.find("batch_norm") != text::npos;
  }

  const Graph& graph_;
  const Cancellation& cancellation_;
  Operators operators_;
  NodeSets sets_;
  std::vector<Node> members_;
};

}  // namespace

std::vector<Region> find_qdq_clusters(const Graph& graph, const Context& context) {
  return ClusterFinder(graph, context).run();
}

}  // namespace fxpart

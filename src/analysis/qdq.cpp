#include "fxpart/qdq.hpp"

#include <algorithm>

#include "graph/calls.hpp"
#include "graph/node_sets.hpp"
#include "ops/operators.hpp"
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
      if (!is_operation(node) || operators_[node].is_qdq() || role(node) == Role::assertion ||
          role(node) == Role::size)
        continue;
      if (std::ranges::none_of(node.inputs(), [&](Node input) { return role(input) == Role::dequantize; }))
        continue;
      // A rearranged weight is only a step on the way to the operator that it belongs to.
      const Node computing = consumer_of_weight(node);
      for (Node step = node; step != computing; step = step.users().front()) add(computing, step);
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

  [[nodiscard]] Node consumer_of_weight(Node node) const {
    const Node dequantize = first_operand(node);
    const Node stored =
        dequantize && role(dequantize) == Role::dequantize ? first_operand(dequantize) : Node();
    if (!stored || !stored.is_state()) return node;
    while ((role(node) == Role::view || role(node) == Role::cast) && node.users().size() == 1) {
      const Node user = node.users().front();
      if (!is_operation(user) || operators_[user].is_qdq()) break;
      node = user;
    }
    return node;
  }

  void add(Node cluster, Node call) {
    const std::size_t first = members_.size();
    append_with_getitems(call, members_);
    for (const Node node : std::span(members_).subspan(first)) sets_.join(cluster, node);
  }

  void add_dequantize(Node cluster, Node dequantize) {
    add(cluster, dequantize);
    for (const Node input : dequantize.inputs()) {
      if (role(producer_of(input)) != Role::choose_qparams) continue;
      add(cluster, producer_of(input));
      if (const Node quantize = first_operand(dequantize); quantize && role(quantize) == Role::quantize)
        add(cluster, quantize);
    }
  }

  [[nodiscard]] static std::vector<Node> readers_of(Node call) {
    std::vector<Node> results;
    std::vector<Node> readers;
    append_with_getitems(call, results);
    for (const Node result : results) {
      std::ranges::copy_if(result.users(), std::back_inserter(readers),
                           [](Node user) { return !user.is_getitem(); });
    }
    return readers;
  }

  /// Follows the operators that kernels fuse, and takes them if quantize nodes end the run.
  void add_tail(Node cluster) {
    std::vector<Node> tail;
    std::vector<Node> readers = readers_of(cluster);
    while (readers.size() == 1 && is_fusible(readers.front())) {
      tail.push_back(readers.front());
      readers = readers_of(tail.back());
    }
    if (readers.empty() ||
        !std::ranges::all_of(readers, [&](Node reader) { return role(reader) == Role::quantize; }))
      return;
    for (const Node node : tail) add(cluster, node);
    for (const Node node : readers) add(cluster, node);
  }

  [[nodiscard]] bool is_fusible(Node node) const {
    const std::string& family = operators_[node].family;
    return text::is_one_of(family, {"relu", "relu6", "hardtanh", "clamp"}) ||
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

#include "fxpart/cost.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "cost/formulas.hpp"
#include "cost/memory.hpp"
#include "cost/turns.hpp"
#include "cost/weights.hpp"
#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "graph/subgraphs.hpp"
#include "support/saturating.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// Flops, then other arithmetic. The dearer of two is the greater.
using Counts = std::array<std::int64_t, 2>;

void accumulate(std::int64_t& sum, std::int64_t count, std::int64_t times = 1) {
  sum = saturating_add(sum, saturating_multiply(count, times));
}

class CostCounter {
 public:
  CostCounter(const Graph& graph, const CostOptions& options, const Context& context)
      : context_(context),
        operators_(graph, context),
        shapes_(graph, options),
        work_(graph, shapes_, options.formulas, context),
        weights_(graph, context),
        cost_{graph},
        per_run_(graph.subgraphs().size()) {}

  Cost run() {
    MemoryUse memory = memory_use(cost_.graph, shapes_, context_);
    cost_.calls.reserve(cost_.graph.size());
    for (const Node node : cost_.graph.nodes()) {
      context_.cancellation.poll();
      if (is_operation(node)) cost_.calls.push_back(count_once(node, memory));
    }
    sum_each_graph();
    repeat_nested_calls();
    cost_.weight_bytes = weights_.total(weights_.read_by_any(cost_.graph.nodes()));
    cost_.peak_bytes = memory.peak.bytes;
    cost_.peak_node = memory.peak.node;
    cost_.peak_tensors = std::move(memory.peak.tensors);
    for (auto& [key, nodes] : gaps_) cost_.gaps.push_back({key.first, key.second, std::move(nodes)});
    cost_.sizes = shapes_.symbols();
    write_notes(memory);
    return std::move(cost_);
  }

 private:
  void add_gap(Node call, CostGap::Kind kind, std::string_view subject = {}) {
    std::vector<Node>& nodes = gaps_[{kind, std::string(subject)}];
    if (nodes.empty() || nodes.back() != call) nodes.push_back(call);
  }

  /// Adds a gap if the value's size is unknown, and says whether it is.
  bool check_size(Node call, Node value) {
    const ValueKind kind = value.value().kind;
    if (kind == ValueKind::object || value.nested() != nullptr || shapes_[value].bytes) return false;
    // A tuple has no size of its own, nor has a result that is None.
    if (kind == ValueKind::unknown &&
        (value.users().empty() || std::ranges::any_of(value.users(), &Node::is_getitem)))
      return false;
    const std::string_view open_size = shapes_[value].open_size;
    add_gap(call, open_size.empty() ? CostGap::Kind::unknown_shape : CostGap::Kind::data_dependent,
            open_size);
    return true;
  }

  void count_arithmetic(CallCost& call) {
    const Node node = call.node;
    if (!work_.has_formula(node) && runs_nested_graph(node)) {
      if (turns_of(node, shapes_).kind != Turns::Kind::unknown) return;
      add_gap(node, CostGap::Kind::unknown_turns, operators_[node].packet);
      call.unknown.arithmetic = call.unknown.activations = true;
      return;
    }
    const Work work = work_(node);
    call.flops = to_count(work.flops.value_or(0));
    call.other_ops = to_count(work.other.value_or(0));
    if (work.flops && work.other) return;
    bool is_explained = call.unknown.any() && work_.knows(node);
    for (const Node input : node.inputs()) is_explained |= work_.knows(node) && check_size(node, input);
    if (!is_explained) add_gap(node, CostGap::Kind::no_formula, operators_[node].packet);
    call.unknown.arithmetic = true;
  }

  CallCost count_once(Node node, const MemoryUse& memory) {
    CallCost call{.node = node,
                  .activation_bytes = memory.made[node.index()],
                  .weight_bytes = weights_.total(weights_.read_by(node)),
                  .live_bytes = memory.live[node.index()]};
    call.unknown.activations = check_size(node, node);
    for (const Node user : node.users())
      call.unknown.activations |= user.is_getitem() && check_size(node, user);
    for (const Vertex weight : weights_.read_by(node))
      call.unknown.weights |= check_size(node, weights_.node(weight));
    if (node.op() == Op::call_module) {
      add_gap(node, CostGap::Kind::hidden_weights);
      call.unknown.weights = true;
    }
    count_arithmetic(call);
    return call;
  }

  /// The graphs that count for a call, and how often each does. Their sums must be known.
  [[nodiscard]] Turns counted_turns(Node call) const {
    if (work_.has_formula(call)) return {};
    Turns turns = turns_of(call, shapes_);
    if (turns.kind == Turns::Kind::branches) {
      turns.graphs = {*std::ranges::max_element(turns.graphs, {}, [&](const Subgraph* branch) {
        return per_run_[subgraph_index(cost_.graph, *branch)];
      })};
    }
    return turns;
  }

  /// Backwards, a nested graph comes before its callers.
  void sum_each_graph() {
    for (CallCost& call : std::views::reverse(cost_.calls)) {
      Counts& sum = per_run_[subgraph_index(cost_.graph, call.node.subgraph())];
      const Turns turns = counted_turns(call.node);
      for (const Subgraph* nested : turns.graphs) {
        accumulate(call.nested_flops, per_run_[subgraph_index(cost_.graph, *nested)][0], turns.count);
        accumulate(sum[1], per_run_[subgraph_index(cost_.graph, *nested)][1], turns.count);
      }
      accumulate(sum[0], saturating_add(call.flops, call.nested_flops));
      accumulate(sum[1], call.other_ops);
    }
    cost_.flops = per_run_.front()[0];
    cost_.other_ops = per_run_.front()[1];
  }

  void repeat_nested_calls() {
    std::vector<std::int64_t> runs(per_run_.size());
    runs.front() = 1;
    for (CallCost& call : cost_.calls) {
      const std::int64_t times = runs[subgraph_index(cost_.graph, call.node.subgraph())];
      const Turns turns = counted_turns(call.node);
      for (const Subgraph* nested : turns.graphs)
        accumulate(runs[subgraph_index(cost_.graph, *nested)], turns.count, times);
      for (std::int64_t* count : {&call.flops, &call.other_ops, &call.activation_bytes, &call.nested_flops})
        *count = saturating_multiply(*count, times);
      accumulate(cost_.activation_bytes, call.activation_bytes);
    }
  }

  void write_notes(const MemoryUse& memory) {
    cost_.notes = shapes_.notes();
    std::ranges::copy(work_.notes(), std::back_inserter(cost_.notes));
    if (memory.undecided_views > 0 && cost_.peak_bytes > 0) {
      cost_.notes.push_back(
          fmt::format("the graph records no strides for {} of reshape, contiguous or their like, so each "
                      "counts as a copy",
                      text::counted(memory.undecided_views, "call")));
    }
  }

  const Context& context_;
  Operators operators_;
  Shapes shapes_;
  WorkCounter work_;
  WeightIndex weights_;
  Cost cost_;
  /// By subgraph, the arithmetic of one run.
  std::vector<Counts> per_run_;
  std::map<std::pair<CostGap::Kind, std::string>, std::vector<Node>> gaps_;
};

}  // namespace

std::string_view to_string(CostGap::Kind kind) {
  constexpr std::array names{"no_formula", "data_dependent", "unknown_shape", "unknown_turns",
                             "hidden_weights"};
  return names.at(static_cast<std::size_t>(kind));
}

const CallCost& Cost::operator[](Node call) const {
  graph.check_contains(call);
  const auto found = std::ranges::lower_bound(calls, call.producer(), {}, &CallCost::node);
  if (found == calls.end() || found->node != call.producer())
    throw QueryError(fmt::format("{} is no call, and has no cost", call.qualified_name()));
  return *found;
}

Cost cost(const Graph& graph, const CostOptions& options, const Context& context) {
  return CostCounter(graph, options, context).run();
}

FlopShare flop_share(const Cost& cost, std::span<const Node> nodes) {
  cost.graph.check_contains(nodes);
  const auto is_uncounted = [](const CallCost& call) { return call.unknown.arithmetic; };
  FlopShare share{.total_flops = cost.flops, .is_lower_bound = std::ranges::any_of(cost.calls, is_uncounted)};
  std::vector<Node> calls;
  for (const Node node : nodes) {
    if (is_operation(node.producer())) calls.push_back(node.producer());
  }
  sort_unique(calls);
  // A graph that several calls run is shared between them, so its flops count at the callers that are listed.
  std::vector<Node> callers;
  std::ranges::copy_if(calls, std::back_inserter(callers), runs_nested_graph);
  const auto lies_in_listed_call = [&](Node call) {
    for (const Subgraph* inner = &call.subgraph(); inner != nullptr; inner = inner->parent) {
      const auto is_listed = [&](const Subgraph::Call& use) {
        return std::ranges::binary_search(callers, use.node);
      };
      if (std::ranges::any_of(inner->calls, is_listed)) return true;
    }
    return false;
  };
  for (const Node call : calls) {
    if (!lies_in_listed_call(call))
      accumulate(share.flops, saturating_add(cost[call].flops, cost[call].nested_flops));
  }
  return share;
}

}  // namespace fxpart

// Flops, weights, memory and time as heat.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "cost/times.hpp"
#include "cost/weights.hpp"
#include "graph/calls.hpp"
#include "report/page.hpp"
#include "support/saturating.hpp"
#include "view/overlays.hpp"

namespace fxpart::view {
namespace {

std::string gap_reason(const CostGap& gap) {
  switch (gap.kind) {
    case CostGap::Kind::no_formula:
      return fmt::format("no formula fits {}", gap.subject);
    case CostGap::Kind::data_dependent:
      return fmt::format("the size {} depends on data", gap.subject);
    case CostGap::Kind::unknown_shape:
      return "a shape or a dtype is not recorded";
    case CostGap::Kind::unknown_turns:
      return fmt::format("{} runs an unknown number of times, and counts once", gap.subject);
    case CostGap::Kind::hidden_weights:
      break;
  }
  return "the module holds its weights outside the graph";
}

/// Sums amounts over the boxes of an outline.
class HeatMaker {
 public:
  HeatMaker(const Graph& graph, const Outline& outline, const Context& context)
      : graph_(graph), operators_(graph, context), in_box_(graph.size()), in_group_(outline.groups.size()) {
    for (const Node node : graph.nodes()) {
      if (!is_operation(node)) continue;
      const Node host = outline.hosts[node.index()];
      calls_.push_back(node);
      if (host && host != node) in_box_[node.index()].push_back(node);
      if (host) in_box_[host.index()].push_back(node);
    }
    for (const std::size_t index : inner_groups_first(outline)) {
      context.cancellation.poll();
      const auto add = [&](const std::vector<Node>& calls) {
        in_group_[index].insert(in_group_[index].end(), calls.begin(), calls.end());
      };
      const Group& group = outline.groups[index];
      if (group.call) add(in_box_[group.call.index()]);
      for (const Item& item : group.items) {
        if (!item.node) add(in_group_[item.group]);
        if (graph.contains(item.node)) add(in_box_[item.node.index()]);
      }
    }
    // The whole also has the calls that are not drawn.
    in_group_.front() = calls_;
  }

  [[nodiscard]] const std::vector<Node>& calls() const { return calls_; }
  [[nodiscard]] const Operators& operators() const { return operators_; }

  /// `sum` gives the amount of some calls. Each of the overlay's reasons says why an amount is not whole.
  template <class Sum>
  void add_heat(Overlay& overlay, Heat::Unit unit, const Sum& sum) const {
    std::vector<bool> is_partial(graph_.size());
    for (const auto& [reason, nodes] : overlay.reasons) {
      for (const Node node : nodes) is_partial[node.index()] = true;
    }
    Heat heat{unit};
    const auto add = [&](const std::vector<std::vector<Node>>& boxes, std::vector<std::int64_t>& amounts,
                         std::vector<std::size_t>& partial) {
      for (const std::vector<Node>& calls : boxes) {
        if (std::ranges::any_of(calls, [&](Node call) { return is_partial[call.index()]; }))
          partial.push_back(amounts.size());
        amounts.push_back(sum(calls));
      }
    };
    add(in_box_, heat.nodes, heat.partial_nodes);
    add(in_group_, heat.groups, heat.partial_groups);

    Overlay::Category unknown{
        "unknown", Overlay::Category::Tone::alert, {}, "missing from the sums and shares"};
    std::ranges::copy_if(calls_, std::back_inserter(unknown.nodes),
                         [&](Node call) { return is_partial[call.index()]; });
    if (!unknown.nodes.empty()) overlay.categories.push_back(std::move(unknown));
    overlay.question = "Why the amount is unknown";
    overlay.heat = std::move(heat);
    if (!overlay.findings_title.empty()) return;

    overlay.findings_title = "By operator";
    for (NodeList& list : by_operator(calls_, operators_)) {
      std::erase_if(list.nodes, [&](Node call) { return sum({call}) == 0; });
      std::ranges::stable_sort(list.nodes, std::greater(), [&](Node call) { return sum({call}); });
      list.amount = sum(list.nodes);
      if (!list.nodes.empty()) overlay.findings.push_back(std::move(list));
    }
    std::ranges::stable_sort(overlay.findings, std::greater(), &NodeList::amount);
  }

 private:
  const Graph& graph_;
  Operators operators_;
  std::vector<Node> calls_;
  /// By node: itself if it is a call, with the calls that show in its box.
  std::vector<std::vector<Node>> in_box_;
  std::vector<std::vector<Node>> in_group_;
};

auto sum_of(std::vector<std::int64_t> by_node) {
  return [by_node = std::move(by_node)](const std::vector<Node>& calls) {
    std::int64_t sum = 0;
    for (const Node call : calls) sum = saturating_add(sum, by_node[call.index()]);
    return sum;
  };
}

auto sum_of(const Cost& cost, std::int64_t CallCost::* field) {
  std::vector<std::int64_t> by_node(cost.graph.size());
  for (const CallCost& call : cost.calls) by_node[call.node.index()] = call.*field;
  return sum_of(std::move(by_node));
}

/// Its reasons are the gaps of the calls for which one figure is unknown.
Overlay costed_overlay(Overlay overlay, const Cost& cost, bool Unknowns::* figure) {
  overlay.notes = cost.notes;
  std::vector<std::string> sizes;
  sizes.reserve(cost.sizes.size());
  for (const auto& [symbol, size] : cost.sizes) sizes.push_back(fmt::format("{} = {}", symbol, size));
  if (!sizes.empty()) overlay.asked.emplace_back("At", fmt::format("{}", fmt::join(sizes, ", ")));
  for (const CostGap& gap : cost.gaps) {
    if (gap.kind == CostGap::Kind::no_formula && figure != &Unknowns::arithmetic) continue;
    for (const Node call : gap.nodes) {
      if (cost[call].unknown.*figure) overlay.reasons[gap_reason(gap)].push_back(call);
    }
  }
  return overlay;
}

Overlay flops_overlay(const Cost& cost, const HeatMaker& maker) {
  Overlay overlay = costed_overlay({.id = "flops",
                                    .title = "Flops",
                                    .summary = {{"Counts", "matrix products, convolutions and attention"}}},
                                   cost, &Unknowns::arithmetic);
  maker.add_heat(overlay, Heat::Unit::flops, sum_of(cost, &CallCost::flops));
  return overlay;
}

Overlay weights_overlay(const Cost& cost, const HeatMaker& maker, const Context& context) {
  const WeightIndex weights(cost.graph, context);
  Overlay overlay = costed_overlay({.id = "weights",
                                    .title = "Weights",
                                    .summary = {{"Counts", "the state that calls read, each tensor once"}}},
                                   cost, &Unknowns::weights);
  maker.add_heat(overlay, Heat::Unit::bytes, [&](const std::vector<Node>& calls) {
    std::vector<Vertex> read;
    for (const Node call : calls) std::ranges::copy(weights.read_by(call), std::back_inserter(read));
    sort_unique(read);
    return weights.total(read);
  });
  return overlay;
}

Overlay memory_overlay(const Cost& cost, const HeatMaker& maker) {
  Overlay overlay = costed_overlay({.id = "memory", .title = "Memory", .findings_title = "Live at the peak"},
                                   cost, &Unknowns::activations);
  Plot plot{.is_partial = !overlay.reasons.empty()};
  for (const CallCost& call : cost.calls) {
    if (call.node.subgraph().parent != nullptr) continue;
    plot.nodes.push_back(call.node);
    plot.bytes.push_back(call.live_bytes);
  }
  const std::string peak = byte_size(cost.peak_bytes, plot.is_partial ? 1 : 0);
  overlay.summary = {
      {"Counts", "the storage that calls make; a view makes none"},
      {"Peak", cost.peak_node ? fmt::format("{} at {}", peak, cost.peak_node.qualified_name()) : peak}};
  for (const LiveTensor& tensor : cost.peak_tensors)
    overlay.findings.push_back(
        {.label = tensor.node.qualified_name(), .nodes = {tensor.node}, .amount = tensor.bytes});
  overlay.plot = std::move(plot);
  maker.add_heat(overlay, Heat::Unit::bytes, sum_of(cost, &CallCost::activation_bytes));
  return overlay;
}

Overlay time_overlay(const Graph& graph, std::span<const CallTime> times, const HeatMaker& maker) {
  const std::vector<std::optional<double>> seconds = seconds_by_node(graph, times);
  Overlay overlay{.id = "time", .title = "Time", .summary = {{"Counts", "the measured time of one run"}}};
  std::vector<std::int64_t> nanoseconds(graph.size());
  for (const Node call : maker.calls()) {
    if (const std::optional<double>& measured = seconds[call.index()]) {
      nanoseconds[call.index()] = std::llround(std::min(*measured * 1e9, 9e18));
    } else if (maker.operators()[call].role != Role::size && !runs_nested_graph(call)) {
      overlay.reasons["no time was measured for it"].push_back(call);
    }
  }
  maker.add_heat(overlay, Heat::Unit::nanoseconds, sum_of(std::move(nanoseconds)));
  return overlay;
}

}  // namespace

std::vector<Overlay> make_heat_overlays(const Graph& graph, const Outline& outline,
                                        const ViewOptions& options, const Context& context) {
  std::vector<Overlay> overlays;
  if (!options.cost && !options.times) return overlays;
  const HeatMaker maker(graph, outline, context);
  if (options.cost) {
    if (graph.size() > 0 && !options.cost->graph.contains(graph.nodes().front()))
      throw QueryError("the cost is that of another graph");
    overlays.push_back(flops_overlay(*options.cost, maker));
    overlays.push_back(weights_overlay(*options.cost, maker, context));
    overlays.push_back(memory_overlay(*options.cost, maker));
  }
  if (options.times) overlays.push_back(time_overlay(graph, *options.times, maker));
  return overlays;
}

}  // namespace fxpart::view

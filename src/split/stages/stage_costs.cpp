#include "split/stages/stage_costs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "cost/times.hpp"
#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "graph/module_stack.hpp"
#include "graph/subgraphs.hpp"
#include "support/saturating.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// Sums of this many bytes, over all units or nets, cannot overflow.
constexpr std::int64_t most_bytes_in_all = std::int64_t{1} << 59U;

Measure checked_measure(const StageOptions& options) {
  for (const auto& [name, rate] :
       {std::pair("bandwidth", options.bandwidth), std::pair("rate of flops", options.flops_per_second)}) {
    if (rate && (!std::isfinite(*rate) || *rate <= 0))
      throw QueryError(fmt::format("the {} is {}, and must be above 0", name, *rate));
  }
  if (options.times && options.flops_per_second) throw QueryError("give times or flops a second, not both");
  const bool has_times = options.times || options.flops_per_second;
  const Measure measure = options.balance.value_or(has_times ? Measure::time : Measure::flops);
  if (measure == Measure::time && !has_times)
    throw QueryError("to balance time, give times, a trace, or the device's flops a second");
  if (measure != Measure::time && has_times)
    throw QueryError(
        fmt::format("stages are to be balanced by {}, so the times would go unused", to_string(measure)));
  if (measure != Measure::time && options.bandwidth)
    throw QueryError(
        fmt::format("a bandwidth gives seconds, which cannot be added to {}; give times, a trace, or the "
                    "device's flops a second too",
                    to_string(measure)));
  return measure;
}

/// How many modules, from the outermost inwards, hold both calls.
std::int64_t shared_depth(Node a, Node b) {
  const std::span<const ModuleFrame> first = own_modules(a);
  return std::ranges::mismatch(first, own_modules(b), {}, &ModuleFrame::path, &ModuleFrame::path).in1 -
         first.begin();
}

std::string some_names(std::span<const Node> nodes) {
  constexpr std::size_t most = 3;
  return join_names(nodes.first(std::min(nodes.size(), most))) + (nodes.size() > most ? ", ..." : "");
}

}  // namespace

StageCosts::StageCosts(const Graph& graph, const StageOptions& options, const Context& context)
    : graph_(graph),
      options_(options),
      measure_(checked_measure(options)),
      cost_(cost(graph, options.cost, context)),
      shapes_(graph, options.cost),
      weights_(graph, context),
      work_(graph.size()),
      flops_(graph.size()) {
  sum_nested_work();
  double total = measure_ == Measure::weights ? static_cast<double>(cost_.weight_bytes) : 0;
  for (const Node node : graph.top().nodes)
    total += work_[node.index()] + (node.is_call() ? transfer_cost(node) : 0);
  if (!std::isfinite(total) || cost_.weight_bytes > most_bytes_in_all)
    throw QueryError("the costs are too large to add up");
  // A power of two keeps whole numbers exact.
  constexpr int bits = 56;
  if (total > 0) ticks_per_cost_ = std::ldexp(1.0, std::min(bits - std::ilogb(total), 1000));
}

void StageCosts::sum_nested_work() {
  const auto seconds =
      options_.times ? seconds_by_node(graph_, *options_.times) : std::vector<std::optional<double>>();
  std::vector<double> per_graph(graph_.subgraphs().size());
  // Backwards, a nested graph comes before its callers, which share its work evenly.
  for (const CallCost& call : std::views::reverse(cost_.calls)) {
    const Node node = call.node;
    double& work = work_[node.index()];
    flops_[node.index()] = saturating_add(call.flops, call.nested_flops);
    if (options_.times) work = seconds[node.index()].value_or(0);
    if (measure_ == Measure::other_ops) work = static_cast<double>(call.other_ops);
    if (measure_ == Measure::activations) work = static_cast<double>(call.activation_bytes);
    for (const Node input : node.inputs()) {
      if (const Subgraph* nested = input.nested())
        work += per_graph[subgraph_index(graph_, *nested)] / static_cast<double>(nested->calls.size());
    }
    per_graph[subgraph_index(graph_, node.subgraph())] += work;
    if (measure_ == Measure::flops || options_.flops_per_second)
      work = static_cast<double>(flops_[node.index()]) / options_.flops_per_second.value_or(1);
    if (options_.times && !seconds[node.index()] && work == 0 && node.subgraph().parent == nullptr)
      untimed_.push_back(node);
  }
  std::ranges::reverse(untimed_);
}

double StageCosts::transfer_cost(Node value) const {
  return options_.bandwidth ? static_cast<double>(shapes_[value].bytes.value_or(0)) / *options_.bandwidth : 0;
}

pipeline::Ticks StageCosts::ticks(double cost) const {
  return static_cast<pipeline::Ticks>(cost * ticks_per_cost_);
}

std::vector<Vertex> StageCosts::weights_of(std::span<const Node> calls) const {
  return weights_.read_by_any(with_nested_calls(calls));
}

void StageCosts::add_weights(const StageUnits& units, pipeline::Problem& problem) const {
  std::vector<Arc> reads;
  for (const Node node : graph_.top().nodes) {
    if (!is_operation(node)) continue;
    const std::vector<Vertex> nested =
        runs_nested_graph(node) ? weights_of({&node, 1}) : std::vector<Vertex>();
    for (const Vertex weight : nested.empty() ? weights_.read_by(node) : std::span(nested))
      reads.emplace_back(weight, units.unit_of[node.index()]);
  }
  sort_unique(reads);
  const Digraph readers(weights_.size(), reads);
  std::vector<Arc> shares;
  for (Vertex weight = 0; weight < readers.size(); ++weight) {
    if (readers[weight].empty()) continue;
    const bool is_shared = readers[weight].size() > 1;
    if (is_shared) {
      for (const Vertex unit : readers[weight]) shares.emplace_back(unit, problem.shared.size());
    }
    pipeline::Burden& burden =
        is_shared ? problem.shared.emplace_back() : problem.units[readers[weight].front()];
    burden.load += weights_.bytes(weight);
    if (measure_ == Measure::weights) burden.work += ticks(static_cast<double>(weights_.bytes(weight)));
  }
  problem.shared_of = Digraph(problem.units.size(), shares);
}

void StageCosts::add_nets(const StageUnits& units, pipeline::Problem& problem) const {
  // Traffic counts bytes first, and then how deep in the tree of modules a value is cut.
  constexpr std::int64_t per_byte = 16;
  const std::int64_t most_traffic = most_bytes_in_all / static_cast<std::int64_t>(4 * (graph_.size() + 1));
  std::vector<Arc> pins;
  std::vector<Vertex> ends;
  for (const Node value : graph_.top().nodes) {
    if (!value.is_call() || value.is_state()) continue;
    ends = {units.unit_of[value.index()]};
    std::int64_t depth = 0;
    for (const Node user : value.users()) {
      if (!user.is_call() || units.unit_of[user.index()] == ends.front()) continue;
      ends.push_back(units.unit_of[user.index()]);
      depth = std::max(depth, shared_depth(value, user));
    }
    sort_unique(ends);
    if (ends.size() == 1) continue;
    for (const Vertex unit : ends) pins.emplace_back(problem.nets.size(), unit);
    // A tensor that is not contiguous is copied before it is sent, and one of unknown size may be huge.
    const bool is_scattered = value.strides() && !value.strides()->empty();
    const std::int64_t traffic = saturating_multiply(shapes_[value].bytes.value_or(most_bytes),
                                                     is_scattered ? 2 * per_byte : per_byte);
    problem.nets.push_back(
        {ticks(transfer_cost(value)),
         std::min(traffic, most_traffic / static_cast<std::int64_t>(ends.size())) + 1 + depth});
  }
  problem.pins = Digraph(problem.nets.size(), pins);
  for (auto& [net, unit] : pins) std::swap(net, unit);
  problem.nets_of = Digraph(problem.units.size(), pins);
}

pipeline::Problem StageCosts::problem_of(const StageUnits& units) const {
  pipeline::Problem problem;
  problem.successors = units.successors;
  problem.units.resize(units.successors.size());
  for (const Node node : graph_.top().nodes) {
    if (node.is_call()) problem.units[units.unit_of[node.index()]].work += ticks(work_[node.index()]);
  }
  add_weights(units, problem);
  add_nets(units, problem);
  problem.capacity = options_.max_bytes.value_or(problem.capacity);
  return problem;
}

Stage StageCosts::stage_of(std::vector<Node> calls) const {
  Stage stage{make_region(std::move(calls))};
  stage.weight_bytes = weights_.total(weights_of(stage.nodes));
  if (measure_ == Measure::weights) stage.cost = static_cast<double>(stage.weight_bytes);
  const auto transfer = [&](Node value, std::int64_t& bytes) {
    bytes = saturating_add(bytes, shapes_[value].bytes.value_or(0));
    stage.cost += transfer_cost(value);
  };
  for (const Node node : stage.nodes) {
    stage.cost += work_[node.index()];
    stage.flops = saturating_add(stage.flops, flops_[node.index()]);
    if (!node.is_state() &&
        std::ranges::any_of(node.users(), [&](Node user) { return user.is_call() && !stage.contains(user); }))
      transfer(node, stage.bytes_out);
  }
  for (const Node input : stage.input_nodes) {
    if (input.is_call()) transfer(input, stage.bytes_in);
  }
  return stage;
}

std::vector<std::string> StageCosts::unknowns(std::span<const Stage> stages) const {
  std::vector<std::string> notes = shapes_.notes();
  if (!untimed_.empty())
    notes.push_back(fmt::format("there is no time for {} ({}), so the stages may cost more than is shown",
                                text::counted(untimed_.size(), "call"), some_names(untimed_)));
  std::vector<Node> incomplete;
  for (const CallCost& call : cost_.calls) {
    const Amounts amounts{.unknown = call.unknown};
    if (amounts.is_lower_bound(options_.flops_per_second ? Measure::flops : measure_) ||
        (options_.max_bytes && call.unknown.weights))
      incomplete.push_back(call.node);
  }
  if (!incomplete.empty())
    notes.push_back(
        fmt::format("the cost of {} is not fully known ({}), so the stages may cost or hold more than is "
                    "shown; `cost` says why",
                    text::counted(incomplete.size(), "call"), some_names(incomplete)));
  std::vector<Node> unsized;
  for (const Stage& stage : stages) {
    std::ranges::copy_if(stage.input_nodes, std::back_inserter(unsized),
                         [&](Node input) { return input.is_call() && !shapes_[input].bytes; });
  }
  sort_unique(unsized);
  if (!unsized.empty())
    notes.push_back(fmt::format("the bytes between stages leave out {} of unknown size ({})",
                                text::counted(unsized.size(), "value"), some_names(unsized)));
  return notes;
}

}  // namespace fxpart

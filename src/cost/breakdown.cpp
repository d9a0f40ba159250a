#include "fxpart/breakdown.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "cost/groupings.hpp"
#include "cost/times.hpp"
#include "cost/weights.hpp"
#include "fxpart/error.hpp"
#include "support/saturating.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {
namespace {

constexpr std::array grouping_names{"module", "source", "op", "line", "node", "region"};
constexpr std::array measure_names{"flops", "other", "weights", "activations", "time"};

template <class Enum>
Enum enum_named(std::string_view name, std::span<const char* const> names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    throw QueryError(fmt::format("expected {}, found '{}'", fmt::join(names, " or "), name));
  return static_cast<Enum>(found - names.begin());
}

class RowSummer {
 public:
  RowSummer(const Cost& cost, const BreakdownOptions& options, const Context& context)
      : weights_(cost.graph, context),
        cost_of_(cost.graph.size()),
        counted_in_(cost.graph.size()),
        weighed_in_(weights_.size()) {
    for (const CallCost& call : cost.calls) cost_of_[call.node.index()] = &call;
    if (options.times) seconds_ = seconds_by_node(cost.graph, *options.times);
  }

  /// Counts each call and each weight once, however often it comes.
  Amounts sum(std::span<const std::span<const Node>> runs) {
    ++mark_;
    Amounts amounts;
    for (const std::span<const Node> nodes : runs) {
      for (const Node node : nodes) {
        if (std::exchange(counted_in_[node.index()], mark_) != mark_) add(amounts, node);
      }
    }
    return amounts;
  }

  /// `rows` must be depth first, so that those below each are the run that follows it.
  void sum_rows(std::vector<BreakdownRow>& rows, const Cancellation& cancellation) {
    std::vector<std::span<const Node>> own;
    own.reserve(rows.size());
    for (const BreakdownRow& row : rows) own.emplace_back(row.nodes);
    for (std::size_t index = 0; index < rows.size(); ++index) {
      cancellation.poll();
      std::size_t end = index + 1;
      while (end < rows.size() && rows[end].depth > rows[index].depth) ++end;
      rows[index].amounts = sum(std::span(own).subspan(index, end - index));
    }
  }

 private:
  void add(Amounts& amounts, Node node) {
    const CallCost& call = *cost_of_[node.index()];
    ++amounts.calls;
    amounts.flops = saturating_add(amounts.flops, call.flops);
    amounts.other_ops = saturating_add(amounts.other_ops, call.other_ops);
    amounts.activation_bytes = saturating_add(amounts.activation_bytes, call.activation_bytes);
    amounts.unknown.arithmetic |= call.unknown.arithmetic;
    amounts.unknown.weights |= call.unknown.weights;
    amounts.unknown.activations |= call.unknown.activations;
    for (const Vertex weight : weights_.read_by(node)) {
      if (std::exchange(weighed_in_[weight], mark_) != mark_)
        amounts.weight_bytes = saturating_add(amounts.weight_bytes, weights_.bytes(weight));
    }
    if (seconds_.empty()) return;
    amounts.seconds += seconds_[node.index()].value_or(0);
    if (!seconds_[node.index()]) ++amounts.untimed_calls;
  }

  WeightIndex weights_;
  /// These three are by node.
  std::vector<const CallCost*> cost_of_;
  std::vector<std::optional<double>> seconds_;
  std::vector<std::size_t> counted_in_;
  std::vector<std::size_t> weighed_in_;
  /// The number of the sum in hand.
  std::size_t mark_ = 0;
};

/// Arranges the rows depth first. Siblings that `is_before` does not tell apart keep their order.
template <class IsBefore>
std::vector<BreakdownRow> depth_first(std::vector<BreakdownRow> rows, const IsBefore& is_before) {
  std::vector<std::size_t> order(rows.size() - 1);
  std::iota(order.begin(), order.end(), std::size_t{1});
  std::ranges::stable_sort(order, [&](std::size_t a, std::size_t b) { return is_before(rows[a], rows[b]); });
  std::vector<Arc> arcs;
  arcs.reserve(order.size());
  for (const std::size_t index : order) arcs.emplace_back(rows[index].parent, index);
  const Digraph children(rows.size(), arcs);
  std::vector<BreakdownRow> arranged;
  arranged.reserve(rows.size());
  std::vector<std::size_t> position(rows.size());
  for (std::vector<Vertex> pending{0}; !pending.empty();) {
    const Vertex index = pending.back();
    pending.pop_back();
    position[index] = arranged.size();
    BreakdownRow& row = arranged.emplace_back(std::move(rows[index]));
    row.parent = position[row.parent];
    pending.insert(pending.end(), children[index].rbegin(), children[index].rend());
  }
  return arranged;
}

}  // namespace

std::vector<CallTime> times_of(const Profile& profile) {
  std::vector<CallTime> times;
  times.reserve(profile.nodes.size());
  for (const NodeTime& time : profile.nodes) times.push_back({time.node, time.own_seconds});
  return times;
}

std::string_view to_string(Grouping grouping) {
  return grouping_names.at(static_cast<std::size_t>(grouping));
}
std::string_view to_string(Measure measure) { return measure_names.at(static_cast<std::size_t>(measure)); }
Grouping parse_grouping(std::string_view name) { return enum_named<Grouping>(name, grouping_names); }
Measure parse_measure(std::string_view name) { return enum_named<Measure>(name, measure_names); }

double Amounts::operator[](Measure measure) const {
  const std::array counts{flops, other_ops, weight_bytes, activation_bytes};
  return measure == Measure::time ? seconds
                                  : static_cast<double>(counts.at(static_cast<std::size_t>(measure)));
}

bool Amounts::is_lower_bound(Measure measure) const {
  const std::array flags{unknown.arithmetic, unknown.arithmetic, unknown.weights, unknown.activations,
                         untimed_calls > 0};
  return flags.at(static_cast<std::size_t>(measure));
}

Breakdown break_down(const Cost& cost, const BreakdownOptions& options, const Context& context) {
  Breakdown result{.graph = cost.graph,
                   .by = options.by,
                   .order = options.order.value_or(options.times ? Measure::time : Measure::flops),
                   .has_times = options.times.has_value()};
  if (result.order == Measure::time && !options.times) throw QueryError("there are no times to sort by");
  RowSummer summer(cost, options, context);
  std::vector<Node> calls;
  calls.reserve(cost.calls.size());
  for (const CallCost& call : cost.calls) calls.push_back(call.node);
  result.whole = summer.sum(std::array{std::span<const Node>(calls)});
  if (options.filter) std::erase_if(calls, std::not_fn(options.filter));

  const auto summed = [&](std::vector<BreakdownRow> rows) {
    rows = depth_first(std::move(rows), [](const auto& /*a*/, const auto& /*b*/) { return false; });
    summer.sum_rows(rows, context.cancellation);
    return rows;
  };
  std::vector<BreakdownRow> rows = summed(group_calls(cost.graph, calls, options, context));
  if (options.fold_repeats && options.by == Grouping::module) rows = summed(fold_repeats(std::move(rows)));
  const auto size_of = [&](const BreakdownRow& row) {
    return std::tuple(row.amounts[result.order], row.amounts.other_ops, row.amounts.activation_bytes);
  };
  result.rows =
      depth_first(std::move(rows), [&](const auto& a, const auto& b) { return size_of(a) > size_of(b); });
  return result;
}

}  // namespace fxpart

// Costs and their breakdowns as tables and as fields.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "fxpart/fields.hpp"
#include "report/page.hpp"
#include "report/phrases.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

std::string percentage(double fraction) {
  return fraction > 0 && fraction < 0.0005 ? "<0.1%" : fmt::format("{:.1f}%", 100 * fraction);
}

std::string row_name(const Breakdown& breakdown, const BreakdownRow& row) {
  constexpr std::size_t deepest_indent = 30;
  std::string_view name = row.name;
  if (row.depth == 0) name = row.amounts.calls == breakdown.whole.calls ? "(all)" : "(selected)";
  const std::string outer = breakdown.rows[row.parent].name + '.';
  if (breakdown.by == Grouping::module) text::consume(name, outer);
  // The folders of a file would push every figure off the screen.
  if (breakdown.by == Grouping::line) name.remove_prefix(name.find_last_of("/\\") + 1);
  return fmt::format("{:{}}{}{}", "", 2 * std::min(row.depth, deepest_indent), name,
                     row.repeats > 1 ? fmt::format(" ({} alike)", row.repeats) : "");
}

Row breakdown_cells(const Breakdown& breakdown, const BreakdownRow& row) {
  const Amounts& amounts = row.amounts;
  const double whole = breakdown.whole[breakdown.order];
  const double fraction = whole > 0 ? amounts[breakdown.order] / whole : 0;
  const auto cell = [&](Measure measure) -> std::string {
    // Many calls have no event in a trace, and the profile lists them.
    const bool is_open =
        measure == Measure::time ? amounts.untimed_calls == amounts.calls : amounts.is_lower_bound(measure);
    if (measure == Measure::time && !breakdown.has_times) return "";
    if (amounts[measure] == 0) return is_open ? "?" : "";
    return amount_text(amounts[measure], measure) + (is_open ? "+" : "");
  };
  return {row_name(breakdown, row),
          whole > 0 ? percentage(fraction) : "",
          bar(fraction),
          cell(Measure::time),
          cell(Measure::flops),
          cell(Measure::other_ops),
          cell(Measure::weights),
          cell(Measure::activations),
          std::to_string(amounts.calls),
          breakdown.by == Grouping::module && !row.detail.empty() ? short_class(row.detail) : row.detail};
}

/// By row, whether the table shows it: those down to `depth`, and of a long list only the largest.
std::vector<bool> choose_rows(const Breakdown& breakdown, TextStyle style, std::optional<std::size_t> depth) {
  constexpr std::size_t most_rows = 30;
  std::vector<std::size_t> order;
  for (std::size_t index = 0; index < breakdown.rows.size(); ++index) {
    if (!depth || breakdown.rows[index].depth <= *depth) order.push_back(index);
  }
  // No row is larger than its parent, which comes before it.
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t index) {
    const Amounts& amounts = breakdown.rows[index].amounts;
    return std::pair(amounts[breakdown.order], amounts.other_ops);
  });
  if (!style.full && !depth && order.size() > most_rows + 1) order.resize(most_rows);
  std::vector<bool> is_shown(breakdown.rows.size());
  for (const std::size_t index : order) is_shown[index] = true;
  return is_shown;
}

/// The table has no row for what the top module does itself, which may be most of the cost.
void note_calls_outside_modules(Page& page, const Breakdown& breakdown) {
  const BreakdownRow& root = breakdown.rows.front();
  if (breakdown.by != Grouping::module || breakdown.rows.size() == 1 || root.nodes.empty()) return;
  double rest = root.amounts[breakdown.order];
  for (const BreakdownRow& row : breakdown.rows) rest -= row.depth == 1 ? row.amounts[breakdown.order] : 0;
  const double fraction = rest / breakdown.whole[breakdown.order];
  if (fraction >= 0.005)
    page.line(fmt::format("{} is in no submodule: {}", percentage(fraction), page.names(root.nodes)));
}

void list_breakdown(Page& page, const Breakdown& breakdown, TextStyle style,
                    std::optional<std::size_t> depth) {
  constexpr std::array details{"class", "", "", "code", "operator", "module"};
  const std::vector<bool> is_shown = choose_rows(breakdown, style, depth);
  std::vector<Row> rows;
  for (std::size_t index = 0; index < breakdown.rows.size(); ++index) {
    if (is_shown[index]) rows.push_back(breakdown_cells(breakdown, breakdown.rows[index]));
  }
  const std::size_t hidden = breakdown.rows.size() - rows.size();
  page.heading(
      fmt::format("By {}, with the share of {}", to_string(breakdown.by), to_string(breakdown.order)));
  page.table({std::string(to_string(breakdown.by)), ">share", "", ">time", ">flops", ">other", ">weights",
              ">activations", ">calls", details.at(static_cast<std::size_t>(breakdown.by))},
             std::move(rows));
  if (hidden > 0 && !depth) page.line(fmt::format("... and {} smaller (--full lists all)", hidden));
  note_calls_outside_modules(page, breakdown);
  if (breakdown.rows.front().amounts.unknown.any())
    page.line("+ and ? mark rows of which some cost is unknown");
}

std::string gap_text(const CostGap& gap) {
  switch (gap.kind) {
    case CostGap::Kind::no_formula:
      return "no formula for " + gap.subject;
    case CostGap::Kind::data_dependent:
      return fmt::format("the size {} depends on data", gap.subject);
    case CostGap::Kind::unknown_turns:
      return fmt::format("{} runs an unknown number of times, and counts once", gap.subject);
    case CostGap::Kind::hidden_weights:
      return "a layer's weights are outside the graph";
    case CostGap::Kind::unknown_shape:
      break;
  }
  return "no shape is recorded";
}

void list_totals(Page& page, const Cost& cost) {
  page.heading(cost.is_lower_bound() ? "Lower bounds on the cost of one run" : "Cost of one run");
  std::vector<Row> rows{{"flops", fmt::format("{} ({})", large_count(cost.flops), cost.flops)},
                        {"other arithmetic", large_count(cost.other_ops)},
                        {"weights", byte_size(cost.weight_bytes)},
                        {"activations", byte_size(cost.activation_bytes) + " in all"},
                        {"peak memory", byte_size(cost.peak_bytes) + " of activations at once"}};
  std::vector<std::string> sizes;
  sizes.reserve(cost.sizes.size());
  for (const auto& [symbol, size] : cost.sizes) sizes.push_back(fmt::format("{} = {}", symbol, size));
  if (!sizes.empty()) rows.push_back({"at the sizes", page.list(std::move(sizes))});
  page.table({"", ""}, std::move(rows));
}

void list_peak(Page& page, const Cost& cost, TextStyle style) {
  if (!cost.peak_node) return;
  constexpr std::size_t most_tensors = 6;
  const std::string_view module = cost.peak_node.module_path();
  page.heading(fmt::format("The peak is at {}{}{}", cost.peak_node.qualified_name(),
                           module.empty() ? "" : " in ", module));
  std::vector<Row> rows;
  for (const auto& [node, bytes, last_reader, sizes] : cost.peak_tensors) {
    if (!style.full && rows.size() == most_tensors) break;
    rows.push_back({node.qualified_name(), byte_size(bytes),
                    fmt::format("{}[{}]", node.value().dtype, fmt::join(sizes, ", ")),
                    std::string(last_reader.name()), std::string(node.module_path())});
  }
  const std::size_t hidden = cost.peak_tensors.size() - rows.size();
  page.table({"tensor", ">size", "value", "last reader", "module"}, std::move(rows));
  if (hidden > 0) page.line(fmt::format("... and {} smaller (--full lists all)", hidden));
}

void list_gaps(Page& page, const Cost& cost) {
  if (cost.gaps.empty()) return;
  std::vector<Row> rows;
  rows.reserve(cost.gaps.size());
  for (const CostGap& gap : cost.gaps)
    rows.push_back({std::to_string(gap.nodes.size()), gap_text(gap), page.names(gap.nodes)});
  page.heading("Not counted");
  page.excerpt({">calls", "reason", "nodes"}, std::move(rows));
}

fields::Datum describe_unknowns(const Unknowns& unknown) {
  std::vector<std::string_view> names;
  if (unknown.arithmetic) names.emplace_back("arithmetic");
  if (unknown.weights) names.emplace_back("weights");
  if (unknown.activations) names.emplace_back("activations");
  return {std::move(names)};
}

}  // namespace

std::string to_text(const Cost& cost, TextStyle style) {
  Page page(style);
  list_totals(page, cost);
  list_peak(page, cost, style);
  list_gaps(page, cost);
  return page.take();
}

std::string to_text(const Breakdown& breakdown, TextStyle style, std::optional<std::size_t> depth) {
  Page page(style);
  list_breakdown(page, breakdown, style, depth);
  return page.take();
}

std::string to_text(const CostReport& report, TextStyle style, std::optional<std::size_t> depth) {
  Page page(style);
  list_totals(page, report.cost);
  list_breakdown(page, report.breakdown, style, depth);
  list_peak(page, report.cost, style);
  list_gaps(page, report.cost);
  return page.take();
}

std::string to_text(const FlopShare& covered, TextStyle style) {
  Page page(style);
  const double fraction = covered.total_flops > 0
                              ? static_cast<double>(covered.flops) / static_cast<double>(covered.total_flops)
                              : -1;
  page.heading("Flops covered: " +
               share(large_count(covered.flops), large_count(covered.total_flops), fraction));
  if (covered.is_lower_bound)
    page.line("That is of the flops that are known; `cost` lists what is not counted");
  return page.take();
}

fields::Record fields::describe(const Cost& cost) {
  const auto describe_tensor = [](const LiveTensor& tensor) {
    return Record{"LiveTensor",
                  {graph_of(tensor.node),
                   {"node", tensor.node},
                   {"bytes", tensor.bytes},
                   {"last_reader", tensor.last_reader},
                   {"shape", as_tuple(list_of(tensor.sizes))}}};
  };
  const auto describe_call = [](const CallCost& call) {
    return Record{"CallCost",
                  {{"node", call.node},
                   {"flops", call.flops},
                   {"other_ops", call.other_ops},
                   {"activation_bytes", call.activation_bytes},
                   {"nested_flops", call.nested_flops},
                   {"weight_bytes", call.weight_bytes},
                   {"live_bytes", call.live_bytes},
                   {"unknown", describe_unknowns(call.unknown)}}};
  };
  const auto describe_gap = [](const CostGap& gap) {
    return Record{"CostGap",
                  {{"kind", to_string(gap.kind)},
                   {"subject", gap.subject},
                   {"nodes", list_of(gap.nodes, located_node)}}};
  };
  Record sizes;
  for (const auto& [symbol, size] : cost.sizes) sizes.fields.push_back({symbol, size});
  return {"Cost",
          {{"flops", cost.flops},
           {"other_ops", cost.other_ops},
           {"weight_bytes", cost.weight_bytes},
           {"activation_bytes", cost.activation_bytes},
           {"peak_bytes", cost.peak_bytes},
           {"peak_node", cost.peak_node ? Datum(located_node(cost.peak_node)) : Datum()},
           {"peak_tensors", list_of(cost.peak_tensors, describe_tensor)},
           python_only("calls", list_of(cost.calls, describe_call)),
           {"is_lower_bound", cost.is_lower_bound()},
           {"gaps", list_of(cost.gaps, describe_gap)},
           {"sizes", std::move(sizes)},
           {"notes", cost.notes}}};
}

fields::Record fields::describe(const Breakdown& breakdown) {
  const auto describe_row = [&breakdown](const BreakdownRow& row) {
    const Amounts& amounts = row.amounts;
    const bool is_timed = breakdown.has_times && amounts.untimed_calls < amounts.calls;
    return Record{"BreakdownRow",
                  {{"name", row.name},
                   {"detail", row.detail},
                   {"parent", row.parent},
                   {"depth", row.depth},
                   {"repeats", row.repeats},
                   python_only("nodes", row.nodes),
                   {"calls", amounts.calls},
                   {"flops", amounts.flops},
                   {"other_ops", amounts.other_ops},
                   {"weight_bytes", amounts.weight_bytes},
                   {"activation_bytes", amounts.activation_bytes},
                   {"seconds", is_timed ? Datum(amounts.seconds) : Datum()},
                   {"unknown", describe_unknowns(amounts.unknown)},
                   {"untimed_calls", amounts.untimed_calls}}};
  };
  return {"Breakdown",
          {{"by", to_string(breakdown.by)},
           {"order", to_string(breakdown.order)},
           {"rows", list_of(breakdown.rows, describe_row)}}};
}

fields::Record fields::describe(const CostReport& report) {
  return extended(describe(report.cost), {{"breakdown", report.breakdown}});
}

fields::Record fields::describe(const FlopShare& covered) {
  return {"FlopShare",
          {{"flops", covered.flops},
           {"total_flops", covered.total_flops},
           {"is_lower_bound", covered.is_lower_bound}}};
}

}  // namespace fxpart

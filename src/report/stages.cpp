// Pipeline stages as tables and as fields.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "fxpart/fields.hpp"
#include "graph/calls.hpp"
#include "report/page.hpp"
#include "report/phrases.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// The modules of a stage's first and last calls. Assertions and fetched weights may belong to other stages',
/// and a higher-order call's record is that of its first or last inner call.
std::string extent_of(const Stage& stage) {
  std::vector<Node> working;
  std::ranges::copy_if(stage.nodes, std::back_inserter(working), [](Node call) {
    return !call.users().empty() && !call.is_state() && !call.is_getitem();
  });
  if (working.empty()) working = stage.nodes;
  const auto name_of = [](Node call) {
    return call.module_path().empty() || runs_nested_graph(call) ? call.name() : call.module_path();
  };
  return fmt::format("{} to {}", name_of(working.front()), name_of(working.back()));
}

std::string distance_from_best(const Stages& cut) {
  if (cut.lower_bound >= cut.bottleneck) return "no cut is better";
  if (cut.lower_bound <= 0) return "a better cut may exist";
  const double excess = (cut.bottleneck / cut.lower_bound) - 1;
  return fmt::format("this cut is at most {:.2f}% above the best", std::ceil(1e4 * excess) / 100);
}

}  // namespace

std::string to_text(const Stages& cut, TextStyle style) {
  Page page(style);
  if (!cut.reason.empty()) {
    page.heading("No stages fit");
    page.line(cut.reason);
    return page.take();
  }
  page.heading(
      fmt::format("{}, balanced by {}", text::counted(cut.stages.size(), "stage"), to_string(cut.balance)));
  std::vector<Row> totals{{"bottleneck", amount_text(cut.bottleneck, cut.balance)},
                          {"lower bound", fmt::format("{} ({})", amount_text(cut.lower_bound, cut.balance),
                                                      distance_from_best(cut))}};
  if (cut.fewest > 0)
    totals.push_back({"fewest that can fit",
                      fmt::format("{}{}", cut.fewest < cut.stages.size() ? "at least " : "", cut.fewest)});
  page.table({"", ""}, std::move(totals));
  std::vector<Row> rows;
  std::vector<std::string> points;
  for (const Stage& stage : cut.stages) {
    const bool has_own_column = cut.balance == Measure::flops || cut.balance == Measure::weights;
    rows.push_back({std::to_string(rows.size()), bar(cut.bottleneck > 0 ? stage.cost / cut.bottleneck : 0),
                    has_own_column ? "" : amount_text(stage.cost, cut.balance), large_count(stage.flops),
                    byte_size(stage.weight_bytes), byte_size(stage.bytes_in), byte_size(stage.bytes_out),
                    std::to_string(stage.nodes.size()), extent_of(stage)});
    if (!stage.split_point.empty()) points.push_back(stage.split_point);
  }
  if (!rows.empty()) page.heading("Stages");
  page.table({">stage", "", fmt::format(">{}", to_string(cut.balance)), ">flops", ">weights", ">in", ">out",
              ">nodes", "from and to"},
             std::move(rows));
  page.section("Split points: each stage after the first begins with its module", points);
  return page.take();
}

fields::Record fields::describe(const Stages& cut) {
  const auto describe_stage = [](const Stage& stage) {
    return extended(describe(static_cast<const Region&>(stage)), "Stage",
                    {{"cost", stage.cost},
                     {"flops", stage.flops},
                     {"weight_bytes", stage.weight_bytes},
                     {"bytes_in", stage.bytes_in},
                     {"bytes_out", stage.bytes_out},
                     {"split_point", stage.split_point}});
  };
  return {"Stages",
          {{"stages", list_of(cut.stages, describe_stage)},
           {"balance", to_string(cut.balance)},
           {"bottleneck", cut.bottleneck},
           {"lower_bound", cut.lower_bound},
           {"fewest", cut.fewest},
           {"reason", cut.reason},
           {"notes", cut.notes}}};
}

}  // namespace fxpart

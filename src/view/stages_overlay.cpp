// A pipeline's stages, and how even they are.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "cost/weights.hpp"
#include "report/page.hpp"
#include "view/overlays.hpp"

namespace fxpart::view {
namespace {

std::string stage_cost_text(double cost, Measure measure) {
  std::string amount = amount_text(cost, measure);
  if (measure != Measure::flops && measure != Measure::other_ops) return amount;
  return fmt::format("{}{}{}", amount, amount.find(' ') == std::string::npos ? " " : "",
                     measure == Measure::flops ? "FLOP" : "OP");
}

Facts balance_of(const Stages& cut) {
  double sum = 0;
  for (const Stage& stage : cut.stages) sum += stage.cost;
  Facts facts{{"Balanced by", std::string(to_string(cut.balance))}};
  if (sum <= 0) return facts;
  facts.emplace_back("Bottleneck",
                     fmt::format("{}, {:.2f} times the mean", stage_cost_text(cut.bottleneck, cut.balance),
                                 cut.bottleneck * static_cast<double>(cut.stages.size()) / sum));
  facts.emplace_back("Lower bound", cut.lower_bound >= cut.bottleneck
                                        ? "reached, so no cut is better"
                                        : stage_cost_text(cut.lower_bound, cut.balance));
  return facts;
}

}  // namespace

Overlay stages_overlay(const Graph& graph, const Stages& cut) {
  Overlay overlay{.id = "stages",
                  .title = "Stages",
                  .noun = {"stage", "stages"},
                  .summary = balance_of(cut),
                  .notes = cut.notes};
  if (!cut.reason.empty()) overlay.summary = {{"No cut", cut.reason}};
  const auto unknown_among = [](std::span<const Node> values) {
    return static_cast<std::size_t>(
        std::ranges::count_if(values, [](Node value) { return !value.value().known_bytes(); }));
  };
  for (const Stage& stage : cut.stages) {
    graph.check_contains(stage.nodes);
    const std::size_t number = overlay.regions.size();
    const std::string cost =
        stage.cost > 0 || cut.notes.empty() ? stage_cost_text(stage.cost, cut.balance) : "none that is known";
    std::vector<Node> nested = with_nested_calls(stage.nodes);
    std::erase_if(nested, [](Node call) { return call.subgraph().parent == nullptr; });
    overlay.categories.push_back({.label = fmt::format("stage {}", number),
                                  .nodes = std::move(nested),
                                  .note = cost,
                                  .bar = cut.bottleneck > 0 ? stage.cost / cut.bottleneck : 0});
    Facts facts{{"Cost", cost}, {"Weights", byte_size(stage.weight_bytes, unknown_among(stage.params))}};
    if (number > 0) facts.emplace_back("Takes", byte_size(stage.bytes_in, unknown_among(stage.input_nodes)));
    if (number + 1 < cut.stages.size())
      facts.emplace_back("Gives", byte_size(stage.bytes_out, unknown_among(stage.output_nodes)));
    if (!stage.split_point.empty()) facts.emplace_back("Begins at", stage.split_point);
    overlay.regions.push_back(
        {stage, number, fmt::format("Stage {}", number), fmt::format("S{}", number), std::move(facts)});
  }
  return overlay;
}

}  // namespace fxpart::view

// Quantization plans as tables and as fields.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>

#include "fxpart/fields.hpp"
#include "graph/state.hpp"
#include "report/page.hpp"
#include "report/phrases.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

void list_regions(Page& page, std::string_view noun, const std::vector<Region>& regions) {
  page.heading(text::counted(regions.size(), noun));
  std::vector<Row> rows;
  rows.reserve(regions.size());
  for (const Region& region : regions)
    rows.push_back(
        {std::to_string(rows.size()), region.nodes.front().subgraph().path, page.names(region.nodes)});
  page.excerpt({">#", "graph", "nodes"}, std::move(rows));
}

std::string weight_names(const Page& page, const std::vector<Weight>& weights) {
  std::vector<std::string> names;
  names.reserve(weights.size());
  for (const auto& [node, state] : weights) names.emplace_back(state ? state.state().name : node.name());
  return page.list(std::move(names));
}

void list_quant_matches(Page& page, const std::vector<QuantMatch>& matches) {
  std::map<std::string_view, std::size_t> counts;
  std::vector<Row> rows;
  for (const QuantMatch& match : matches) {
    ++counts[match.pattern];
    rows.push_back({match.pattern, match.nodes.front().subgraph().path, page.names(match.nodes),
                    page.names(match.activations), weight_names(page, match.weights),
                    weight_names(page, match.biases), page.names(match.float_inputs),
                    page.names(match.output_nodes)});
  }
  std::vector<std::string> totals;
  totals.reserve(counts.size());
  for (const auto& [pattern, count] : counts) totals.push_back(fmt::format("{} {}", count, pattern));
  page.heading(fmt::format("{}{}{}", text::counted(matches.size(), "match"), totals.empty() ? "" : ": ",
                           fmt::join(totals, ", ")));
  page.excerpt({"pattern", "graph", "nodes", "activation", "weight", "bias", "float", "output"},
               std::move(rows));
}

std::int64_t state_bytes(const std::vector<const Unquantized*>& group) {
  StateSum sum;
  for (const Unquantized* entry : group) {
    for (const Node input : entry->node.inputs()) {
      if (input.is_state()) sum.add(input);
    }
  }
  return sum.bytes();
}

/// One row for each operator, with its first reason and the one that reads most state first, unless every
/// node is asked for.
void list_unquantized(Page& page, const std::vector<Unquantized>& unquantized, bool full) {
  if (unquantized.empty()) return;
  page.heading(fmt::format("{} left in float", text::counted(unquantized.size(), "node")));
  std::vector<std::vector<const Unquantized*>> groups;
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> group_of;
  for (const Unquantized& entry : unquantized) {
    const std::string_view kind_of_reason =
        std::string_view(entry.reason).substr(0, entry.reason.find_first_of(":,"));
    const std::size_t group =
        full ? groups.size()
             : group_of.try_emplace({entry.node.target(), kind_of_reason}, groups.size()).first->second;
    groups.resize(std::max(groups.size(), group + 1));
    groups[group].push_back(&entry);
  }
  std::multimap<std::int64_t, std::size_t, std::greater<>> by_bytes;
  for (std::size_t i = 0; i < groups.size(); ++i) by_bytes.emplace(full ? 0 : state_bytes(groups[i]), i);
  std::vector<Row> rows;
  for (const auto& [bytes, index] : by_bytes) {
    const std::vector<const Unquantized*>& group = groups[index];
    const Unquantized& first = *group.front();
    const std::string others = group.size() > 1 ? fmt::format(" and {} more", group.size() - 1) : "";
    rows.push_back({std::string(first.node.target()), first.node.qualified_name() + others, first.reason});
  }
  page.table({"operator", "node", groups.size() < unquantized.size() ? "reason for the first" : "reason"},
             std::move(rows));
}

void list_state(Page& page, const std::vector<Node>& tensors, std::string_view what) {
  if (tensors.empty()) return;
  StateSum sum;
  std::vector<Row> rows;
  for (const Node state : tensors) {
    sum.add(state);
    const Value& value = state.value();
    rows.push_back({std::string(state.state().name), to_string(value),
                    byte_size(value.bytes(), value.known_bytes() ? 0 : 1)});
  }
  page.heading(fmt::format("{} {} ({})", text::counted(tensors.size(), "stored tensor"), what,
                           byte_size(sum.bytes(), sum.unknown())));
  page.excerpt({"name", "type", ">size"}, std::move(rows));
}

}  // namespace

std::string to_text(const QuantReport& report, TextStyle style) {
  Page page(style);
  page.heading("Coverage");
  page.table({"", ""}, {{"nodes", fmt::format("{}, of which {} pass quantization on",
                                              share(report.computing_nodes - report.unquantized.size(),
                                                    report.computing_nodes),
                                              report.passed_through.size())},
                        {"weights", weight_share(report)}});
  list_quant_matches(page, report.matches);
  list_unquantized(page, report.unquantized, style.full);
  list_state(page, report.uncovered_weights, "not covered");
  list_state(page, report.unread_state, "that nothing reads");
  if (!report.shared_qparams.empty()) {
    page.heading(fmt::format("{} of tensors with one scale and zero point",
                             text::counted(report.shared_qparams.size(), "group")));
    std::vector<Row> rows;
    rows.reserve(report.shared_qparams.size());
    for (const std::vector<Node>& group : report.shared_qparams)
      rows.push_back({std::to_string(rows.size()), group.front().subgraph().path, page.names(group)});
    page.excerpt({">#", "graph", "tensors"}, std::move(rows));
  }
  if (!report.quantized_clusters.empty() || !report.float_islands.empty()) {
    list_regions(page, "quantized cluster", report.quantized_clusters);
    list_regions(page, "float island", report.float_islands);
  }
  return page.take();
}

namespace fields {
namespace {

Record describe_weight(const Weight& weight) {
  const Value& value = (weight.state ? weight.state : weight.node).value();
  return {"Weight",
          {{"node", weight.node},
           python_only("state", weight.state),
           json_only("name", weight.state ? Datum(weight.state.state().name) : Datum()),
           json_only("bytes", value.bytes()),
           json_only("bytes_known", value.known_bytes().has_value())}};
}

Record describe_edge(const QuantEdge& edge) {
  return {"QuantEdge", {{"tensor", edge.tensor}, {"reader", edge.reader}}};
}

Record describe_quantized_edge(const QuantizedEdge& edge) {
  const bool is_fixed = edge.treatment == Treatment::fixed;
  return extended(describe_edge(edge), "QuantizedEdge",
                  {graph_of(edge.tensor),
                   {"treatment", to_string(edge.treatment)},
                   {"config", edge.config},
                   {"axis", edge.axis},
                   {"sources", list_of(edge.sources, describe_edge)},
                   {"scale", is_fixed ? Datum(edge.scale) : Datum()},
                   {"zero_point", is_fixed ? Datum(edge.zero_point) : Datum()}});
}

Record describe_stored_tensor(Node state) {
  const std::optional<std::int64_t> bytes = state.value().known_bytes();
  return {"StoredTensor", {graph_of(state), {"node", state}, {"name", state.state().name}, {"bytes", bytes}}};
}

Record describe_unquantized(const Unquantized& left) {
  return {"Unquantized",
          {graph_of(left.node),
           {"node", left.node},
           json_only("target", left.node.target()),
           {"reason", left.reason}}};
}

}  // namespace

Record describe(const QuantMatch& match) {
  const Field roles =
      json_group("roles", {renamed("activation", "activations", match.activations),
                           renamed("weight", "weights", list_of(match.weights, describe_weight)),
                           renamed("bias", "biases", list_of(match.biases, describe_weight)),
                           renamed("float", "float_inputs", match.float_inputs),
                           json_only("output", match.output_nodes)});
  return extended(describe(static_cast<const Match&>(match)), "QuantMatch",
                  {{"pattern", match.pattern}, roles, python_only("shares_qparams", match.shares_qparams)});
}

Record describe(const QuantReport& report) {
  return {"QuantReport",
          {{"matches", report.matches},
           {"passed_through", list_of(report.passed_through, located_node)},
           {"unquantized", list_of(report.unquantized, describe_unquantized)},
           json_group("coverage",
                      {renamed("nodes", "computing_nodes", report.computing_nodes),
                       json_only("quantized_nodes", report.computing_nodes - report.unquantized.size()),
                       {"weight_bytes", report.weight_bytes},
                       {"quantized_weight_bytes", report.quantized_weight_bytes},
                       {"unknown_weights", report.unknown_weights},
                       {"unknown_quantized_weights", report.unknown_quantized_weights}}),
           {"shared_qparams", list_of(report.shared_qparams, located_group)},
           {"quantized_clusters", report.quantized_clusters},
           {"float_islands", report.float_islands},
           {"edges", list_of(report.edges, describe_quantized_edge)},
           {"uncovered_weights", list_of(report.uncovered_weights, describe_stored_tensor)},
           {"unread_state", list_of(report.unread_state, describe_stored_tensor)},
           json_only("notes", report.notes)}};
}

}  // namespace fields
}  // namespace fxpart

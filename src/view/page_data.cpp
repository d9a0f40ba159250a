#include "view/page_data.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "fxpart/summary.hpp"
#include "graph/module_stack.hpp"
#include "report/page.hpp"
#include "support/text.hpp"
#include "view/comparison.hpp"
#include "view/node_data.hpp"
#include "view/outline.hpp"
#include "view/overlays.hpp"
#include "view/page_json.hpp"
#include "view/stacks.hpp"

namespace fxpart::view {
namespace {

Json facts_json(const Facts& facts) {
  Json list = Json::array();
  for (const auto& [label, value] : facts) list.push_back(Json::array({printable(label), printable(value)}));
  return list;
}

Json group_json(const Group& group, const NodeIds& ids) {
  constexpr std::array kinds{"graph", "module", "source", "repeat", "chunk"};
  Json json{{"kind", kinds.at(static_cast<std::size_t>(group.kind))},
            {"label", printable(group.label)},
            {"items", Json::array()}};
  set_text(json, "path", group.path);
  set_text(json, "class", group.class_name);
  set_text(json, "source", short_class(group.class_name));
  if (group.call) json["call"] = group.call.index();
  if (group.repeats > 0) json["repeats"] = group.repeats;
  for (const auto& [node, inner] : group.items)
    json["items"].push_back(node ? static_cast<std::int64_t>(ids.of(node))
                                 : -static_cast<std::int64_t>(inner));
  return json;
}

Json lists_json(const std::vector<NodeList>& lists, const NodeIds& ids) {
  Json json = Json::array();
  for (const auto& [label, nodes, note, amount] : lists) {
    if (nodes.empty()) continue;
    json.push_back({{"label", printable(label)}, {"nodes", ids.list(nodes)}});
    set_text(json.back(), "note", note);
    if (amount) json.back()["amount"] = *amount;
  }
  return json;
}

Json heat_json(const Heat& heat) {
  constexpr std::array units{"flops", "bytes", "nanoseconds"};
  return {{"unit", units.at(static_cast<std::size_t>(heat.unit))},
          {"nodes", heat.nodes},
          {"groups", heat.groups},
          {"partialNodes", heat.partial_nodes},
          {"partialGroups", heat.partial_groups}};
}

Json overlay_json(const Overlay& overlay, const NodeIds& ids) {
  constexpr std::array tones{"own",      "by_region", "inherited", "alert",  "planned",
                             "excluded", "added",     "removed",   "changed"};
  Json json{{"id", overlay.id},
            {"title", overlay.title},
            {"noun", Json::array({overlay.noun.first, overlay.noun.second})},
            {"summary", facts_json(overlay.summary)},
            {"asked", facts_json(overlay.asked)},
            {"question", overlay.question},
            {"findings", lists_json(overlay.findings, ids)},
            {"findingsTitle", overlay.findings_title}};
  for (const char* list : {"notes", "categories", "regions", "reasons"}) json[list] = Json::array();
  for (const std::string& note : overlay.notes) json["notes"].push_back(printable(note));
  for (const auto& [label, tone, nodes, note, counted, bar] : overlay.categories) {
    json["categories"].push_back({{"label", printable(label)},
                                  {"tone", tones.at(static_cast<std::size_t>(tone))},
                                  {"nodes", ids.list(nodes)}});
    Json& category = json["categories"].back();
    set_text(category, "note", note);
    if (!counted.empty() && counted != nodes) category["counted"] = ids.list(counted);
    if (bar) category["bar"] = *bar;
  }
  for (const auto& [region, category, title, tag, facts, roles, continues, colour] : overlay.regions) {
    json["regions"].push_back({{"title", printable(title)},
                               {"tag", printable(tag)},
                               {"category", category},
                               {"colour", colour},
                               {"nodes", ids.list(region.nodes)},
                               {"inputs", ids.list(region.input_nodes)},
                               {"outputs", ids.list(region.output_nodes)},
                               {"params", ids.list(region.params)},
                               {"facts", facts_json(facts)},
                               {"roles", lists_json(roles, ids)}});
    if (continues) json["regions"].back()["continues"] = *continues;
  }
  for (const auto& [reason, nodes] : overlay.reasons)
    json["reasons"].push_back({{"label", printable(reason)}, {"nodes", ids.list(nodes)}});
  if (overlay.heat) json["heat"] = heat_json(*overlay.heat);
  if (const std::optional<Plot>& plot = overlay.plot)
    json["plot"] = {
        {"nodes", ids.list(plot->nodes)}, {"bytes", plot->bytes}, {"isPartial", plot->is_partial}};
  return json;
}

std::string_view root_class(const Graph& graph) {
  for (const Node node : graph.top().nodes) {
    const std::span<const ModuleFrame> frames = own_modules(node);
    if (!frames.empty() && frames.front().path.empty()) return frames.front().class_name;
  }
  return {};
}

Facts graph_facts(const Graph& graph) {
  const Summary summary = summarize(graph);
  Facts facts{{"Class", short_class(root_class(graph))},
              {"PyTorch", summary.provenance.torch_version},
              {"Dialect", summary.provenance.dialect},
              {"Calls", std::to_string(summary.calls)},
              {"Graphs", summary.graphs > 1 ? std::to_string(summary.graphs) : ""}};
  for (const auto& [kind, total] : summary.state) {
    std::string label = fmt::format("{}s", to_string(kind));
    label.front() = static_cast<char>(label.front() - 'a' + 'A');
    facts.emplace_back(
        label, fmt::format("{} in {}",
                           total.bytes == 0 && total.unknown > 0 ? "unknown size"
                                                                 : byte_size(total.bytes, total.unknown),
                           text::counted(total.count, "tensor")));
  }
  std::vector<std::string> ranges;
  for (const SizeRange& range : summary.provenance.ranges) {
    if (range.min || range.max) ranges.push_back(to_string(range));
  }
  facts.emplace_back("Ranges", Page(TextStyle{}).list(std::move(ranges)));
  for (const std::string& note : summary.notes) facts.emplace_back("Note", note);
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

}  // namespace

std::string page_data(const Graph& graph, const ViewOptions& options, const Context& context) {
  Outline outline = make_outline(graph, Operators(graph, context), context);
  std::vector<Overlay> overlays = make_overlays(graph, options, context);
  std::vector<RemovedCall> removed;
  if (options.before) {
    ExportComparison comparison = compare_exports(*options.before, graph, context);
    overlays.push_back(std::move(comparison.overlay));
    removed = std::move(comparison.removed);
    put_back(outline, removed);
  }
  std::ranges::move(make_heat_overlays(graph, outline, options, context), std::back_inserter(overlays));
  if (options.stages) overlays.push_back(stages_overlay(graph, *options.stages));

  const std::string& title = options.title.empty() ? graph.provenance().model : options.title;
  Json page{{"title", title.empty() ? "Graph" : printable(title)},
            {"facts", facts_json(graph_facts(graph))},
            {"overlays", Json::array()}};
  const NodeIds ids(graph, removed);
  for (const Overlay& overlay : overlays) page["overlays"].push_back(overlay_json(overlay, ids));
  std::vector<Json> groups;
  groups.reserve(outline.groups.size());
  for (const Group& group : outline.groups) groups.push_back(group_json(group, ids));
  Stacks stacks(context);
  stacks.add_group_lines(outline, groups);
  page["groups"] = groups;
  add_nodes(page, graph, outline, removed, stacks, context);
  stacks.move_tables_to(page);

  // A `<` can only be within a string, where its escape means the same.
  return fmt::format(
      "{}", fmt::join(text::split(page.dump(/*ensure_ascii=*/true, context.cancellation), '<'), "\\u003c"));
}

}  // namespace fxpart::view

// Effects and backend splits as JSON.

#include <array>

#include "fxpart/json.hpp"

namespace fxpart {
namespace {

using nlohmann::json;

const std::string& graph_of(Node node) { return node.subgraph().path; }

/// What schemas do not declare goes under a key of its own.
void add_effects(json& result, const std::string& key, std::span<const Effect> effects) {
  result[key] = result["implicit_" + key] = json::array();
  for (const auto& [node, input, basis] : effects) {
    result[basis == Basis::implicit ? "implicit_" + key : key].push_back(
        {{"graph", graph_of(node)}, {"node", node}, {"input", input}, {"basis", to_string(basis)}});
  }
}

json describe(const Schedule& schedule) {
  json order = json::array();
  for (const auto& [partition, node] : schedule.order)
    order.push_back(partition ? json{{"partition", *partition}} : json{{"node", node}});
  return {{"graph", schedule.subgraph->path}, {"partitions", schedule.partitions}, {"bytes", schedule.bytes},
          {"order", std::move(order)},        {"fewest", schedule.fewest},         {"proof", schedule.proof}};
}

}  // namespace

void to_json(json& json, const Ordering& ordering) {
  json = {{"graph", graph_of(ordering.before)},
          {"before", ordering.before},
          {"after", ordering.after},
          {"writer", ordering.writer},
          {"storage", ordering.storage}};
}

void to_json(json& json, const Effects& effects) {
  json = {{"storage_groups", json::array()},
          {"mutations", json::array()},
          {"orderings", effects.orderings()},
          {"contradictions", effects.contradictions()},
          {"unknown_operators", effects.unknown_operators()}};
  add_effects(json, "writes", effects.writes());
  add_effects(json, "aliases", effects.aliases());
  for (const std::vector<Node>& group : effects.storage_groups()) {
    json["storage_groups"].push_back({{"graph", graph_of(group.front())}, {"nodes", group}});
  }
  for (const auto& [input, writers] : effects.mutations()) {
    json["mutations"].push_back({{"graph", graph_of(input)},
                                 {"input", input},
                                 {"kind", input.is_state() ? to_string(input.state().kind) : "input"},
                                 {"name", input.is_state() ? input.state().name : input.name()},
                                 {"writers", writers}});
  }
}

void to_json(json& json, const Split& split) {
  json = {{"partitions", split.partitions},
          {"fallbacks", json::array()},
          {"schedules", json::array()},
          {"conflicts", json::array()},
          {"bytes", split.bytes},
          {"coverage",
           {{"calls", split.delegated_calls + split.fallbacks.size()},
            {"delegated_calls", split.delegated_calls}}},
          {"unknown_operators", split.unknown_operators}};
  for (std::size_t i = 0; i < split.partitions.size(); ++i)
    json["partitions"][i]["bytes"] = boundary_bytes(split.partitions[i]);
  for (const auto& [node, reason] : split.fallbacks) {
    json["fallbacks"].push_back(
        {{"graph", graph_of(node)}, {"node", node}, {"target", node.target()}, {"reason", reason}});
  }
  for (const Schedule& schedule : split.schedules) json["schedules"].push_back(describe(schedule));
  for (const auto& [regions, cycle] : split.conflicts) {
    json["conflicts"].push_back({{"graph", graph_of(cycle.front())}, {"regions", regions}, {"cycle", cycle}});
  }
}

void to_json(json& json, const Suggestion& suggestion) {
  json = {{"operator", suggestion.op}, {"calls", suggestion.calls}, {"partitions", suggestion.partitions}};
}

void to_json(json& json, const Violation& violation) {
  constexpr std::array kinds{"membership", "cycle", "hazard"};
  json = {{"kind", kinds.at(static_cast<std::size_t>(violation.kind))},
          {"message", violation.message},
          {"partitions", violation.partitions},
          {"graph", graph_of(violation.nodes.front())},
          {"nodes", violation.nodes},
          {"hazards", violation.hazards}};
}

}  // namespace fxpart

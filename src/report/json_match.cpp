// Chains, pattern matches and quantization plans as JSON.

#include "fxpart/json.hpp"

namespace fxpart {
namespace {

using nlohmann::json;

json located(Node node) { return {{"graph", node.subgraph().path}, {"node", node}}; }

json describe_weights(const std::vector<Weight>& weights) {
  json list = json::array();
  for (const auto& [node, state] : weights) {
    list.push_back({{"node", node},
                    {"name", state ? json(state.state().name) : json()},
                    {"bytes", (state ? state : node).value().bytes()}});
  }
  return list;
}

}  // namespace

void to_json(json& json, const Sequences& sequences) {
  json = {{"matches", sequences.matches}, {"rejected", json::array()}, {"notes", sequences.notes}};
  for (const auto& [chain, reason] : sequences.rejected)
    json["rejected"].push_back({{"chain", chain}, {"reason", reason}});
}

void to_json(json& json, const Match& match) {
  to_json(json, static_cast<const Region&>(match));
  auto& captures = json["captures"] = json::object();
  for (const auto& [name, node] : match.captures) captures[name] = node;
}

void to_json(json& json, const Miss& miss) {
  json = located(miss.node);
  json["anchor"] = miss.anchor;
  json["reason"] = miss.reason;
  json["matched"] = miss.matched;
}

void to_json(json& json, const Matches& matches) {
  json = {{"matches", matches.matches}, {"nearest_misses", matches.nearest_misses}, {"notes", matches.notes}};
}

void to_json(json& json, const Explanation& explanation) {
  json = {{"match", nullptr}, {"miss", nullptr}};
  if (explanation.match) json["match"] = *explanation.match;
  if (explanation.miss) json["miss"] = *explanation.miss;
}

void to_json(json& json, const QuantMatch& match) {
  to_json(json, static_cast<const Match&>(match));
  json["pattern"] = match.pattern;
  json["roles"] = {{"activation", match.activations},
                   {"weight", describe_weights(match.weights)},
                   {"bias", describe_weights(match.biases)},
                   {"output", match.output_nodes}};
}

void to_json(json& json, const QuantReport& report) {
  json = {{"matches", report.matches},
          {"coverage",
           {{"nodes", report.computing_nodes},
            {"quantized_nodes", report.computing_nodes - report.unquantized.size()},
            {"weight_bytes", report.weight_bytes},
            {"quantized_weight_bytes", report.quantized_weight_bytes}}},
          {"passed_through", json::array()},
          {"unquantized", json::array()},
          {"shared_qparams", json::array()},
          {"quantized_clusters", report.quantized_clusters},
          {"float_islands", report.float_islands},
          {"notes", report.notes}};
  for (const Node node : report.passed_through) json["passed_through"].push_back(located(node));
  for (const auto& [node, reason] : report.unquantized) {
    auto& entry = json["unquantized"].emplace_back(located(node));
    entry["target"] = node.target();
    entry["reason"] = reason;
  }
  for (const std::vector<Node>& group : report.shared_qparams) {
    json["shared_qparams"].push_back({{"graph", group.front().subgraph().path}, {"nodes", group}});
  }
}

}  // namespace fxpart

// Call sites and diffs as JSON.

#include "fxpart/json.hpp"

namespace fxpart {
namespace {

using nlohmann::json;

json describe_frame(const Frame& frame) {
  return {{"file", frame.file}, {"line", frame.line}, {"function", frame.function}, {"code", frame.code}};
}

json with_nodes(json object, std::span<const Node> nodes) {
  object["count"] = nodes.size();
  json& list = object["nodes"] = json::array();
  for (const Node node : nodes) list.push_back({{"graph", node.subgraph().path}, {"node", node}});
  return object;
}

json describe_call(Node node) {
  if (!node) return nullptr;
  return {{"graph", node.subgraph().path}, {"node", node}, {"module_path", node.module_path()}};
}

}  // namespace

void to_json(json& json, const Sites& sites) {
  json = {{"sites", json::array()},
          {"no_stack", with_nodes(json::object(), sites.no_stack)},
          {"framework_only", with_nodes(json::object(), sites.framework_only)}};
  for (const Site& site : sites.sites) {
    auto& stacks = json["sites"].emplace_back(with_nodes(describe_frame(site.frame), site.nodes))["stacks"];
    for (const auto& [frames, count] : site.stacks) {
      auto& list = stacks.emplace_back(nlohmann::json{{"count", count}})["frames"];
      for (const Frame& frame : frames) list.push_back(describe_frame(frame));
    }
  }
}

void to_json(json& json, const Diff& diff) {
  json = {{"changes", json::array()}, {"notes", diff.notes}};
  for (const Change& change : diff.changes) {
    auto& entry = json["changes"].emplace_back();
    entry = {{"kind", to_string(change.kind)}, {"source", change.source}, {"subject", change.subject},
             {"before", change.before},        {"after", change.after},   {"count", change.calls.size()}};
    for (const auto& [before, after] : change.calls)
      entry["calls"].push_back({{"before", describe_call(before)}, {"after", describe_call(after)}});
  }
}

}  // namespace fxpart

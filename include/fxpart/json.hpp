#pragma once

// Conversions for nlohmann_json, which give the same JSON as the command's --json.
//
//     nlohmann::json result = fxpart::get_source_partitions(graph, {"nn.Linear"});
//     auto rules = nlohmann::json::parse(text).get<fxpart::SourceRules>();

#include <nlohmann/json.hpp>

#include "fxpart/fields.hpp"
#include "fxpart/fxpart.hpp"

namespace FXPART_EXPORT fxpart {

/// A node is its name.
void to_json(nlohmann::json& json, Node node);
/// A run of nodes is the listing of `fxpart nodes`.
nlohmann::json describe_nodes(std::span<const Node> nodes);

void to_json(nlohmann::json& json, const Graph& graph);

/// Any result that report.hpp describes. `fields::write_json` gives the same as text, without a tree.
template <fields::Described Result>
void to_json(nlohmann::json& json, const Result& result) {
  json = nlohmann::json::parse(fields::to_json_text(result));
}

/// Each takes what the file of that kind holds, and throws InputError.
void from_json(const nlohmann::json& json, Graph& graph);
void from_json(const nlohmann::json& json, SourceRules& rules);
void from_json(const nlohmann::json& json, Preset& preset);
void from_json(const nlohmann::json& json, SupportRules& rules);

}  // namespace FXPART_EXPORT fxpart

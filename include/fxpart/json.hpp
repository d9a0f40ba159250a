#pragma once

// Conversions for nlohmann_json, which give the same JSON as the command's --json.
//
//     nlohmann::json result = fxpart::get_source_partitions(graph, {"nn.Linear"});
//     auto rules = nlohmann::json::parse(text).get<fxpart::SourceRules>();

#include <nlohmann/json.hpp>

#include "fxpart/fxpart.hpp"

namespace FXPART_EXPORT fxpart {

/// A node is its name.
void to_json(nlohmann::json& json, Node node);
/// A run of nodes is the listing of `fxpart nodes`.
nlohmann::json describe_nodes(std::span<const Node> nodes);

void to_json(nlohmann::json& json, const Graph& graph);
void to_json(nlohmann::json& json, const Summary& summary);
void to_json(nlohmann::json& json, const Region& region);
void to_json(nlohmann::json& json, const SourceCount& source);
void to_json(nlohmann::json& json, const SourcePartition& partition);
void to_json(nlohmann::json& json, const SourcePartitions& partitions);
void to_json(nlohmann::json& json, const Connectivity& connectivity);

void to_json(nlohmann::json& json, const Sequences& sequences);
void to_json(nlohmann::json& json, const Match& match);
void to_json(nlohmann::json& json, const Miss& miss);
void to_json(nlohmann::json& json, const Matches& matches);
void to_json(nlohmann::json& json, const Explanation& explanation);
void to_json(nlohmann::json& json, const QuantMatch& match);
void to_json(nlohmann::json& json, const QuantReport& report);

void to_json(nlohmann::json& json, const Ordering& ordering);
void to_json(nlohmann::json& json, const Effects& effects);
void to_json(nlohmann::json& json, const Split& split);
void to_json(nlohmann::json& json, const Suggestion& suggestion);
void to_json(nlohmann::json& json, const Violation& violation);

void to_json(nlohmann::json& json, const Sites& sites);
void to_json(nlohmann::json& json, const Diff& diff);

/// Each takes what the file of that kind holds, and throws InputError.
void from_json(const nlohmann::json& json, Graph& graph);
void from_json(const nlohmann::json& json, SourceRules& rules);
void from_json(const nlohmann::json& json, Preset& preset);
void from_json(const nlohmann::json& json, SupportRules& rules);

}  // namespace FXPART_EXPORT fxpart

#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "fxpart/graph.hpp"

namespace fxpart {

constexpr std::string_view graph_json_format = "fxpart.graph";
constexpr std::int64_t graph_json_version = 1;

/// These throw InputError.
Graph read_graph_json(const nlohmann::json& document);
Graph read_graph_json(std::string_view text);

}  // namespace fxpart

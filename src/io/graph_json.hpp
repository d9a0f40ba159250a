#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"
#include "io/json_document.hpp"

namespace fxpart {

constexpr std::string_view graph_json_format = "fxpart.graph";
constexpr std::int64_t graph_json_version = 1;

/// These throw InputError.
Graph read_graph_json(const JsonDocument& document);
Graph read_graph_json(std::string_view text, const Context& context);
/// Never holds the text. Unset unless it is strict JSON in UTF-8, and no export.
std::optional<Graph> read_strict_graph_json(std::istream& stream, const Context& context);

}  // namespace fxpart

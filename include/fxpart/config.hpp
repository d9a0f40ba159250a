#pragma once

// The files that configure fxpart. Each reader throws an InputError with the file, the key and what was
// expected. To read JSON that is already in memory, use `from_json` in fxpart/json.hpp.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/quant.hpp"
#include "fxpart/rules.hpp"
#include "fxpart/schema.hpp"
#include "fxpart/support.hpp"

namespace FXPART_EXPORT fxpart {

SourceRules load_rules(const std::filesystem::path& file);

/// A text file with one schema a line. Blank lines and those that start with `#` are skipped.
std::vector<Schema> load_schemas(const std::filesystem::path& file);

Preset load_preset(const std::filesystem::path& file);

std::vector<std::string> builtin_preset_names();
/// These throw QueryError for an unknown name.
Preset builtin_preset(std::string_view name);
/// The preset's file, as a starting point for one's own.
std::string_view builtin_preset_text(std::string_view name);

SupportRules load_support(const std::filesystem::path& file);

/// Sets of nodes: a JSON list of lists of names, or the JSON result of `partitions`, `sequence`, `match`,
/// `quant` or `split`.
std::vector<std::vector<Node>> load_partitions(const std::filesystem::path& file, const Graph& graph);

}  // namespace FXPART_EXPORT fxpart

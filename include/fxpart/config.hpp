#pragma once

// The files that configure fxpart. Each reader throws an InputError with the file, the key and what was
// expected. Each `parse_` function takes the text that its `load_` function would read from a file.

#include <filesystem>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/breakdown.hpp"
#include "fxpart/quant.hpp"
#include "fxpart/rewrite.hpp"
#include "fxpart/rules.hpp"
#include "fxpart/schema.hpp"
#include "fxpart/support.hpp"

namespace FXPART_EXPORT fxpart {

SourceRules load_rules(const std::filesystem::path& file);
SourceRules parse_rules(std::string_view json);

/// A text file with one schema a line. Blank lines and those that start with `#` are skipped.
std::vector<Schema> load_schemas(const std::filesystem::path& file);

Preset load_preset(const std::filesystem::path& file);
Preset parse_preset(std::string_view json);

std::vector<std::string> builtin_preset_names();
/// These throw QueryError for an unknown name.
Preset builtin_preset(std::string_view name);
/// The preset's file, as a starting point for one's own.
std::string_view builtin_preset_text(std::string_view name);

Recipe load_recipe(const std::filesystem::path& file);
Recipe parse_recipe(std::string_view json);

std::vector<std::string> builtin_recipe_names();
/// These throw QueryError for an unknown name.
Recipe builtin_recipe(std::string_view name);
std::string_view builtin_recipe_text(std::string_view name);

SupportRules load_support(const std::filesystem::path& file);
SupportRules parse_support(std::string_view json);

std::vector<Formula> load_formulas(const std::filesystem::path& file);
std::vector<Formula> parse_formulas(std::string_view json);

/// A JSON object from node names to seconds, or the JSON result of `profile`. The nodes borrow the graph.
std::vector<CallTime> load_times(const std::filesystem::path& file, const Graph& graph);
std::vector<CallTime> parse_times(std::string_view json, const Graph& graph);
std::vector<CallTime> load_times(const std::filesystem::path& file, const Graph&& graph) = delete;
std::vector<CallTime> parse_times(std::string_view json, const Graph&& graph) = delete;

/// Sets of nodes: a JSON list of lists of names, or the JSON result of `partitions`, `sequence`, `match`,
/// `quant` or `split`.
std::vector<std::vector<Node>> load_partitions(const std::filesystem::path& file, const Graph& graph);
/// `name` is what errors call the stream.
std::vector<std::vector<Node>> load_partitions(std::istream& stream, const Graph& graph,
                                               const std::string& name = "<stream>");
inline Owning<std::vector<std::vector<Node>>> load_partitions(const std::filesystem::path& file,
                                                              const Graph&& graph) {
  return {load_partitions(file, graph), graph.keep_alive()};
}
inline Owning<std::vector<std::vector<Node>>> load_partitions(std::istream& stream, const Graph&& graph,
                                                              const std::string& name = "<stream>") {
  return {load_partitions(stream, graph, name), graph.keep_alive()};
}

}  // namespace FXPART_EXPORT fxpart

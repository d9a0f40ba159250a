// Source rules, custom schemas and lists of partitions.

#include <fmt/format.h>

#include <map>
#include <utility>

#include "config/config_file.hpp"
#include "fxpart/json.hpp"
#include "io/json_text.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

std::string read_name(const JsonField& field, bool may_be_empty = false) {
  const std::string_view name = field.string();
  if ((name.empty() && !may_be_empty) || name.find_first_of(" \t\n*,") != text::npos)
    field.expected("a dotted name, such as \"mylib.layers\"");
  return std::string(name);
}

std::vector<RenameRule> read_renames(const JsonField& root, std::string_view key) {
  std::vector<RenameRule> rules;
  std::map<std::pair<std::string, std::vector<std::string>>, std::string> mapped;
  for (const JsonField& field : root.items_of(key)) {
    field.allow_only({"from", "to", "scope"});
    RenameRule rule{read_name(field["from"]), read_name(field["to"], key == "prefixes"),
                    field.strings_of("scope")};
    const std::string& first_to = mapped.try_emplace({rule.from, rule.scope}, rule.to).first->second;
    if (first_to != rule.to) {
      field.refuse(
          fmt::format("expected one rule for each name and scope, and '{}' is already mapped to '{}'",
                      rule.from, first_to));
    }
    rules.push_back(std::move(rule));
  }
  return rules;
}

FrameRules read_frames(const JsonField& field) {
  field.allow_only({"skipped_packages", "skipped_paths", "allowed_files"});
  FrameRules frames{.skipped_paths = field.strings_of("skipped_paths"),
                    .allowed_files = field.strings_of("allowed_files")};
  for (const JsonField& package : field.items_of("skipped_packages"))
    frames.skipped_packages.push_back(read_name(package));
  return frames;
}

/// A list of names, a region, or a chain of regions, which counts as one partition.
std::vector<Node> read_partition(const JsonField& field, const Graph& graph) {
  if (!field.is_array() && !field.is_object())
    field.expected("a list of node names, one list for each partition");
  const std::string_view path = field.is_array() ? "" : field.string_of("graph");
  std::vector<Node> nodes;
  for (const JsonField& item : field.is_array() ? field.items() : field["nodes"].items()) {
    if (item.is_object()) {
      std::ranges::copy(read_partition(item, graph), std::back_inserter(nodes));
      continue;
    }
    nodes.push_back(at_field(item, [&] {
      return graph.at(path.empty() ? std::string(item.string()) : fmt::format("{}:{}", path, item.string()));
    }));
  }
  if (nodes.empty()) field.expected("at least one node");
  return nodes;
}

std::vector<std::vector<Node>> parse_partitions(std::string_view json, const Graph& graph) {
  const JsonDocument document = parse_json(json);
  const JsonField root = document.root();
  const JsonField list = root.is_array() ? root : root[root.find("matches") ? "matches" : "partitions"];
  std::vector<std::vector<Node>> partitions;
  for (const JsonField& field : list.items()) partitions.push_back(read_partition(field, graph));
  return partitions;
}

SourceRules read_rules(const JsonField& root) {
  root.check_format("fxpart.rules", 1);
  root.allow_only({"format", "version", "blocked", "names", "prefixes", "families", "frames"});
  SourceRules read{.names = read_renames(root, "names"), .prefixes = read_renames(root, "prefixes")};
  for (const JsonField& prefix : root.items_of("blocked")) read.blocked.push_back(read_name(prefix));
  if (const auto families = root.find("families")) {
    for (const JsonField& field : families->members()) {
      const std::string_view name = field.key();
      if (name.empty() || !std::ranges::all_of(name, text::is_word))
        field.refuse("expected a family's name to be one word without dots");
      std::vector<std::string>& members = read.families[std::string(name)];
      for (const JsonField& member : families->items_of(name)) members.push_back(read_source(member).text());
      if (members.empty()) field.expected("a list of one source or more");
    }
  }
  if (const auto frames = root.find("frames")) read.frames = read_frames(*frames);
  return read;
}

}  // namespace

void from_json(const nlohmann::json& json, SourceRules& rules) {
  rules = read_rules(JsonDocument(json).root());
}

SourceRules parse_rules(std::string_view json) { return read_rules(parse_json(json).root()); }

SourceRules load_rules(const std::filesystem::path& file) { return with_file_text(file, parse_rules); }

std::vector<Schema> load_schemas(const std::filesystem::path& file) {
  return with_file_text(file, [](std::string content) {
    std::vector<Schema> schemas;
    if (content.find('\n') == text::npos) std::ranges::replace(content, '\r', '\n');
    std::size_t number = 0;
    for (const std::string_view line : text::split(content, '\n')) {
      ++number;
      if (text::trim(line).empty() || text::trim(line).starts_with('#')) continue;
      try {
        schemas.push_back(Schema::parse(line));
      } catch (const InputError& error) {
        throw error.within(fmt::format("line {}", number));
      }
    }
    if (schemas.empty())
      throw InputError(InputError::Kind::empty, "", "the file is empty: expected one schema a line");
    return schemas;
  });
}

std::vector<std::vector<Node>> load_partitions(const std::filesystem::path& file, const Graph& graph) {
  return with_file_text(file, [&](std::string_view json) { return parse_partitions(json, graph); });
}

std::vector<std::vector<Node>> load_partitions(std::istream& stream, const Graph& graph,
                                               const std::string& name) {
  try {
    return parse_partitions(read_text(stream), graph);
  } catch (const InputError& error) {
    throw error.in_file(name);
  }
}

}  // namespace fxpart

#include <fmt/format.h>

#include "config/config_file.hpp"
#include "fxpart/json.hpp"
#include "io/json_text.hpp"
#include "support/embedded.hpp"

namespace fxpart {
namespace {

Preset read_preset(const JsonField& root) {
  root.check_format("fxpart.preset", 1);
  root.allow_only({"format", "version", "name", "definitions", "patterns", "pass_through", "skip_dtypes",
                   "operators_only"});
  Preset read{.name = std::string(root.string_of("name")),
              .description = std::string(root.string_of("description")),
              .skip_dtypes = read_dtypes(root, "skip_dtypes"),
              .operators_only = flag_of(root, "operators_only")};
  for (const JsonField& field : root.items_of("pass_through"))
    read.pass_through.push_back(read_source(field).text());
  const std::vector<std::string> definitions = read_definitions(root);
  for (const JsonField& field : root["patterns"].items()) {
    field.allow_only({"name", "pattern", "shares_qparams", "exclusive_weights"});
    if (field["name"].string().empty()) field["name"].expected("a name");
    read.patterns.push_back({std::string(field["name"].string()), read_pattern(field["pattern"], definitions),
                             flag_of(field, "shares_qparams"), flag_of(field, "exclusive_weights")});
  }
  if (read.patterns.empty()) root["patterns"].expected("one pattern or more");
  return read;
}

}  // namespace

void from_json(const nlohmann::json& json, Preset& preset) {
  preset = read_preset(JsonDocument(json).root());
}

Preset parse_preset(std::string_view json) { return read_preset(parse_json(json).root()); }

Preset load_preset(const std::filesystem::path& file) {
  Preset preset = with_file_text(file, parse_preset);
  if (preset.name.empty()) preset.name = file.stem().string();
  return preset;
}

std::vector<std::string> builtin_preset_names() { return {"transformer", "xnnpack"}; }

std::string_view builtin_preset_text(std::string_view name) {
  const std::string_view content = embedded_file(fmt::format("{}.json", name));
  if (!content.empty()) return content;
  throw QueryError(fmt::format("no built-in preset is named '{}'; there are {}", name,
                               fmt::join(builtin_preset_names(), " and ")));
}

Preset builtin_preset(std::string_view name) { return parse_preset(builtin_preset_text(name)); }

}  // namespace fxpart

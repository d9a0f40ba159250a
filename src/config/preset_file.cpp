#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "config/config_file.hpp"
#include "fxpart/json.hpp"
#include "io/json_text.hpp"
#include "match/quant_rules.hpp"
#include "support/embedded.hpp"

namespace fxpart {
namespace {

TensorRule read_plain_rule(const JsonField& field) {
  for (const Treatment treatment :
       {Treatment::in_float, Treatment::activation, Treatment::weight, Treatment::bias}) {
    if (field.is_string() && field.string() == to_string(treatment)) return {treatment};
  }
  field.expected(R"("float", "activation", "weight", "bias" or an object)");
}

TensorRule read_tensor_rule(const JsonField& field) {
  if (!field.is_object()) return read_plain_rule(field);
  field.allow_only({"axis", "derived_from", "same_as", "scale", "zero_point"});
  std::vector<TensorRule> stated;
  if (const auto axis = field.find("axis"))
    stated.push_back({.treatment = Treatment::weight, .axis = axis->integer()});
  if (field.find("derived_from"))
    stated.push_back({.treatment = Treatment::derived_bias, .sources = field.strings_of("derived_from")});
  if (const auto other = field.find("same_as"))
    stated.push_back({.treatment = Treatment::shared, .sources = {std::string(other->string())}});
  if (field.find("scale") || field.find("zero_point")) {
    stated.push_back({.treatment = Treatment::fixed,
                      .scale = field["scale"].real(),
                      .zero_point = field["zero_point"].integer()});
  }
  if (stated.size() != 1) field.expected("one of axis, derived_from, same_as, or scale with zero_point");
  return stated.front();
}

std::vector<QuantMode> read_modes(const JsonField& object, std::vector<QuantMode> otherwise) {
  constexpr std::array<std::string_view, 4> names{"static", "qat", "dynamic", "dynamic_qat"};
  if (!object.find("modes")) return otherwise;
  std::vector<QuantMode> modes;
  for (const JsonField& field : object.items_of("modes")) {
    const auto* const name = std::ranges::find(names, field.string());
    if (name == names.end()) field.expected("static, qat, dynamic or dynamic_qat");
    modes.push_back(static_cast<QuantMode>(name - names.begin()));
  }
  if (modes.empty()) object["modes"].expected("one mode or more");
  return modes;
}

QuantPattern read_quant_pattern(const JsonField& field, const std::vector<std::string>& definitions,
                                const std::vector<QuantMode>& default_modes) {
  field.allow_only({"name", "pattern", "shares_qparams", "exclusive_weights", "tensors", "output", "modes",
                    "follows_matches"});
  if (field["name"].string().empty()) field["name"].expected("a name");
  QuantPattern read{.name = std::string(field["name"].string()),
                    .pattern = read_pattern(field["pattern"], definitions),
                    .shares_qparams = flag_of(field, "shares_qparams"),
                    .exclusive_weights = flag_of(field, "exclusive_weights"),
                    .modes = read_modes(field, default_modes),
                    .follows_matches = flag_of(field, "follows_matches")};
  if (const auto tensors = field.find("tensors")) {
    for (const JsonField& rule : tensors->members()) {
      if (rule.key() != "description") read.tensors.emplace(rule.key(), read_tensor_rule(rule));
    }
  }
  if (const auto output = field.find("output")) read.output = read_tensor_rule(*output);
  at_field(field, [&] { check_rules(read); });
  return read;
}

Preset read_preset(const JsonField& root) {
  root.check_format("fxpart.preset", 2);
  root.allow_only({"format", "version", "name", "definitions", "patterns", "pass_through", "skip_dtypes",
                   "operators_only", "modes", "custom_operators"});
  Preset read{.name = std::string(root.string_of("name")),
              .description = std::string(root.string_of("description")),
              .skip_dtypes = read_dtypes(root, "skip_dtypes"),
              .operators_only = flag_of(root, "operators_only"),
              .custom_operators = root.strings_of("custom_operators")};
  for (const JsonField& field : root.items_of("pass_through"))
    read.pass_through.push_back(read_source(field).text());
  const std::vector<std::string> definitions = read_definitions(root);
  const std::vector<QuantMode> modes = read_modes(root, {});
  for (const JsonField& field : root["patterns"].items())
    read.patterns.push_back(read_quant_pattern(field, definitions, modes));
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

std::vector<std::string> builtin_preset_names() { return {"transformer", "x86", "xnnpack"}; }

std::string_view builtin_preset_text(std::string_view name) {
  if (std::ranges::count(builtin_preset_names(), name) > 0)
    return embedded_file(fmt::format("{}.json", name));
  throw QueryError(fmt::format("no built-in preset is named '{}'; there are {}", name,
                               fmt::join(builtin_preset_names(), ", ")));
}

Preset builtin_preset(std::string_view name) { return parse_preset(builtin_preset_text(name)); }

}  // namespace fxpart

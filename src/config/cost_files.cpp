// The formulas of a user's operators, and the times of a graph's calls.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "config/config_file.hpp"
#include "cost/formulas.hpp"
#include "fxpart/config.hpp"
#include "io/json_text.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// A count may be a bare number too.
std::string read_formula_text(const JsonField& field) {
  const bool is_number = field.type() == JsonField::Type::integer || field.type() == JsonField::Type::real;
  if (is_number && field.real() < 0) field.expected("a formula, or a number that is 0 or more");
  const std::string formula = is_number ? fmt::format("{}", field.real()) : read_lines(field);
  at_field(field, [&] { return parse_formula(formula); });
  return formula;
}

Formula read_formula(const JsonField& field) {
  Formula formula{std::string(field.key())};
  if (formula.op.empty() || text::trim(formula.op) != formula.op)
    field.refuse("expected an operator's name, without spaces around it");
  if (!field.is_object()) {
    formula.flops = read_formula_text(field);
    return formula;
  }
  field.allow_only({"flops", "other"});
  if (const auto flops = field.find("flops")) formula.flops = read_formula_text(*flops);
  if (const auto other = field.find("other")) formula.other = read_formula_text(*other);
  return formula;
}

}  // namespace

std::vector<Formula> parse_formulas(std::string_view json) {
  const JsonDocument document = parse_json(json);
  const JsonField root = document.root();
  root.check_format("fxpart.formulas", 1);
  const JsonField operators = root["operators"];
  root.allow_only({"format", "version", "operators"});
  std::vector<Formula> formulas;
  for (const JsonField& field : operators.members()) formulas.push_back(read_formula(field));
  return formulas;
}

std::vector<Formula> load_formulas(const std::filesystem::path& file) {
  return with_file_text(file, parse_formulas);
}

std::vector<CallTime> parse_times(std::string_view json, const Graph& graph) {
  const JsonDocument document = parse_json(json);
  const JsonField root = document.root();
  std::vector<CallTime> times;
  const auto add = [&](const JsonField& place, std::string_view name, const JsonField& seconds) {
    const Node node = at_field(place, [&] { return graph.at(name); });
    if (!std::isfinite(seconds.real()) || seconds.real() < 0)
      seconds.expected("a number of seconds that is 0 or more");
    times.push_back({node, seconds.real()});
  };
  if (const auto listed = root.is_object() ? root.find("nodes") : std::nullopt;
      listed && listed->is_array()) {
    for (const JsonField& field : listed->items()) {
      const std::string_view path = field.string_of("graph");
      add(field, fmt::format("{}{}{}", path, path.empty() ? "" : ":", field["node"].string()),
          field["own_seconds"]);
    }
  } else {
    for (const JsonField& field : root.members()) add(field, field.key(), field);
  }
  if (times.empty()) root.expected("an object from node names to seconds");
  return times;
}

std::vector<CallTime> load_times(const std::filesystem::path& file, const Graph& graph) {
  return with_file_text(file, [&](std::string_view json) { return parse_times(json, graph); });
}

}  // namespace fxpart

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "config/config_file.hpp"
#include "edit/expression_tree.hpp"
#include "fxpart/config.hpp"
#include "io/json_text.hpp"
#include "support/embedded.hpp"

namespace fxpart {
namespace {

Sweep read_sweep(const JsonField& field) {
  if (field.string() == "dead_calls") return Sweep::dead_calls;
  if (field.string() == "unused_state") return Sweep::unused_state;
  field.expected(R"("dead_calls" or "unused_state")");
}

RecipeStep read_recipe_step(const JsonField& field, const std::vector<std::string>& definitions,
                            bool operators_only) {
  field.allow_only({"name", "replace", "with", "if", "erase"});
  const std::string name(field["name"].string());
  if (name.empty()) field["name"].expected("a name");
  if (const auto sweep = field.find("erase")) {
    field.allow_only({"name", "erase"});
    return {name, read_sweep(*sweep)};
  }
  Rewrite rewrite{
      .pattern = read_pattern(field["replace"], definitions),
      .replacement = at_field(field["with"], [&] { return Expression::parse(read_lines(field["with"])); })};
  rewrite.options.match.operators_only = operators_only;
  for (const JsonField& guard : field.items_of("if"))
    rewrite.guards.push_back(at_field(guard, [&] { return detail::parse_guard(guard.string()); }).text);
  return {name, std::move(rewrite)};
}

}  // namespace

Recipe parse_recipe(std::string_view json) {
  const JsonDocument document = parse_json(json);
  const JsonField root = document.root();
  root.check_format("fxpart.recipe", 1);
  root.allow_only({"format", "version", "name", "definitions", "operators_only", "steps"});
  Recipe recipe{.name = std::string(root.string_of("name")),
                .description = std::string(root.string_of("description"))};
  const std::vector<std::string> definitions = read_definitions(root);
  for (const JsonField& field : root["steps"].items())
    recipe.steps.push_back(read_recipe_step(field, definitions,
                                            !root.find("operators_only") || flag_of(root, "operators_only")));
  if (recipe.steps.empty()) root["steps"].expected("one step or more");
  return recipe;
}

Recipe load_recipe(const std::filesystem::path& file) {
  Recipe recipe = with_file_text(file, parse_recipe);
  if (recipe.name.empty()) recipe.name = file.stem().string();
  return recipe;
}

std::vector<std::string> builtin_recipe_names() { return {"cleanup", "fuse"}; }

std::string_view builtin_recipe_text(std::string_view name) {
  const std::string_view content = embedded_file(fmt::format("{}.recipe.json", name));
  if (!content.empty()) return content;
  throw QueryError(fmt::format("no built-in recipe is named '{}'; there are {}", name,
                               fmt::join(builtin_recipe_names(), ", ")));
}

Recipe builtin_recipe(std::string_view name) { return parse_recipe(builtin_recipe_text(name)); }

}  // namespace fxpart

// The commands that change a graph.

#include <fmt/format.h>

#include "command_line.hpp"
#include "session.hpp"

namespace fxpart::cli {
namespace {

Recipe recipe_named(const std::string& name) {
  return names_file(name, builtin_recipe_names()) ? load_recipe(name) : builtin_recipe(name);
}

Rewritten rewrite_by_pattern(Session& session) {
  const Options& options = session.options();
  Rewrite step{Pattern::parse(options.pattern), Expression::parse(options.replacement), options.guards};
  step.options.match = session.match_options(session.filter());
  step.options.match.operators_only = !options.decomposed;
  return rewrite(session.graph(), step, session.context());
}

Rewritten rewrite_by_recipes(Session& session) {
  std::vector<Recipe> recipes;
  for (const std::string& name : session.options().recipes) recipes.push_back(recipe_named(name));
  const NodeFilter filter = session.filter();
  for (Recipe& recipe : recipes) {
    for (RecipeStep& step : recipe.steps) {
      auto* rewrite = std::get_if<Rewrite>(&step.action);
      if (rewrite == nullptr) continue;
      rewrite->options.match.filter = filter;
      rewrite->options.match.budget = session.options().match.budget;
    }
  }
  return rewrite(session.graph(), recipes, session.context());
}

void run_rewrite(Session& session) {
  const Options& options = session.options();
  if (options.pattern.empty() && options.recipes.empty())
    throw QueryError("rewrite needs --replace and --with, or else --recipe");
  if (options.output == "-") throw QueryError("rewrite prints its report, so -o needs a file");
  const Rewritten result =
      options.recipes.empty() ? rewrite_by_pattern(session) : rewrite_by_recipes(session);
  if (session.has_output_file()) session.write_edited(result.graph);
  Session::note(result.notes);
  session.report(result);
  std::size_t count = 0;
  for (const StepReport& step : result.steps) count += step.replaced.size();
  session.count(count, "replacements");
}

void run_recipes(Session& session) {
  const Options& options = session.options();
  if (!options.preset.empty()) return session.print(builtin_recipe_text(options.preset));
  const auto describe_recipe = [](const std::string& name) {
    return fields::object({{"name", name}, {"description", builtin_recipe(name).description}});
  };
  if (options.json)
    return session.print_json(
        fields::object({{"recipes", fields::list_of(builtin_recipe_names(), describe_recipe)}}));
  for (const std::string& name : builtin_recipe_names())
    session.print(fmt::format("{:<9}{}\n", name, builtin_recipe(name).description));
}

}  // namespace

void add_editing(CLI::App& app, Options& options) {
  Command rewrite(
      app, options, Task::change, "rewrite", run_rewrite,
      "Replace the matches of a pattern, or follow recipes",
      "  fxpart rewrite model.pt2 --recipe fuse --recipe cleanup -o fused.pt2\n"
      "  fxpart rewrite model.pt2 --replace 'mul(x, sigmoid(x))' --with 'aten.silu.default(x)' -o new.pt2");
  rewrite.reads_graph().selects_modules().counts("replacements");
  const Option pattern = rewrite.takes_pattern("See docs/patterns.md", "--replace,--pattern");
  const Option expression =
      rewrite.text("--with", options.replacement, "EXPRESSION", "What takes its place; see docs/rewrites.md");
  pattern.needs(expression);
  expression.needs(pattern);
  rewrite.each("--if", options.guards, "GUARD", "Only matches that pass this, such as 'dtype(w) == dtype(x)'")
      .needs(pattern);
  rewrite
      .each("--recipe", options.recipes, "RECIPE",
            "fuse, cleanup, or the path of a recipe file; they run in order")
      .excludes(pattern);
  rewrite.tunes_matching(/*can_relax=*/false);
  rewrite.graph_output("-o,--output",
                       "The file to write, atomically: a program if it is named .pt2, else graph JSON; by "
                       "default there is only the report");

  Command recipes(app, options, Task::change, "recipes", run_recipes,
                  "List the built-in recipes, or print one", "  fxpart recipes fuse > my_fusions.json");
  recipes.text("NAME", options.preset, "", "The recipe to print");
  recipes.flag("--json", options.json, "Print one JSON object");
}

}  // namespace fxpart::cli

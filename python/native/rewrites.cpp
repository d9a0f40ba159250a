// Rewrites and recipes on a loaded graph.

#include "session.hpp"

namespace fxpart::python {
namespace {

/// Later steps see later graphs, and a Python function is asked about the nodes of the first.
Filter filter_by_name(const Session& session, py::handle filter_fn) {
  Filter filter = session.filter(filter_fn);
  if (!filter.calls_python) return filter;
  const auto test = [&session, ask = filter.test](Node node) {
    const Node original = session.graph().contains(node) ? node : session.graph().find(node.qualified_name());
    return !original || original.subgraph().path != node.subgraph().path || ask(original);
  };
  return {test, true};
}

/// The new graph, and the report.
py::tuple wrap_rewritten(const Session& session, Rewritten rewritten) {
  auto core = std::make_shared<Core>(Core{rewritten.graph, session.context()});
  return py::make_tuple(std::move(core), session.report(std::move(rewritten)));
}

py::tuple rewrite_by_pattern(py::handle owner, const std::string& pattern, const std::string& replacement,
                             py::handle guards, const py::dict& options) {
  const Session session(owner);
  const Filter filter = session.filter(options["filter_fn"]);
  Rewrite step{Pattern::parse(pattern, to_strings(options["definitions"])),
               Expression::parse(replacement),
               to_strings(guards),
               {read_options<MatchOptions>(options)}};
  step.options.match.filter = filter.test;
  return wrap_rewritten(
      session,
      without_gil([&] { return rewrite(session.graph(), step, session.context()); }, filter.calls_python));
}

py::tuple rewrite_by_recipes(py::handle owner, const py::list& given, py::handle filter_fn) {
  const Session session(owner);
  const Filter filter = filter_by_name(session, filter_fn);
  std::vector<Recipe> recipes;
  for (const py::handle recipe : given) {
    for (RecipeStep& step : recipes.emplace_back(read_recipe(recipe)).steps) {
      if (auto* one = std::get_if<Rewrite>(&step.action)) one->options.match.filter = filter.test;
    }
  }
  return wrap_rewritten(
      session,
      without_gil([&] { return rewrite(session.graph(), recipes, session.context()); }, filter.calls_python));
}

}  // namespace

void bind_rewrites(py::module_& module) {
  module.def("rewrite_by_pattern", rewrite_by_pattern);
  module.def("rewrite_by_recipes", rewrite_by_recipes);
  module.def("builtin_recipe_names", [] {
    py::list names;
    for (const std::string& name : builtin_recipe_names()) names.append(to_str(name));
    return names;
  });
}

}  // namespace fxpart::python

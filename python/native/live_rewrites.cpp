// What the package needs in order to rewrite a live graph itself: safe places, and the plans of steps.

#include "argument_wrapper.hpp"
#include "fxpart/connectivity.hpp"
#include "fxpart/rewrite.hpp"
#include "session.hpp"

namespace fxpart::python {
namespace {

py::list assertions_of(py::handle owner) {
  const Session session(owner);
  py::list found;
  for (const Node node : session.graph().nodes()) {
    if (role_of(node, session.context()) == Role::assertion) found.append(session.wrap(node));
  }
  return found;
}

bool has_detour(py::handle owner, py::handle nodes) {
  const Session session(owner);
  return !find_detour(session.nodes(nodes)).empty();
}

py::str first_hazard(py::handle owner, py::handle nodes) {
  const Session session(owner);
  const std::vector<Ordering> hazards =
      Effects(session.graph(), session.context()).hazards(session.nodes(nodes));
  return to_str(hazards.empty() ? "" : to_string(hazards.front()));
}

/// For each group of calls, the node before which its replacement goes, or the reason why there is none.
py::list place_replacements(py::handle owner, const py::list& groups) {
  const Session session(owner);
  Places places = without_gil([&] { return Places(session.graph(), session.context()); });
  py::list answers;
  for (const py::handle group : groups) {
    const Region region = make_region(session.nodes(group));
    const Place place = places.for_replacement(region);
    if (place) places.take(region, place);
    answers.append(place ? session.wrap(place.before) : py::object(to_str(place.reason)));
  }
  return answers;
}

/// A tuple of one index stands for an earlier call of the same replacement.
py::object wrap_planned_reference(const Session& session, NodeId id) {
  const auto index = static_cast<std::size_t>(id);
  const std::size_t size = session.graph().size();
  return index < size ? session.wrap(session.graph().nodes()[index]) : py::make_tuple(index - size);
}

/// The replacements, the matches that are left alone with their reasons, and what a sweep erases.
py::tuple wrap_plan(const Session& session, const RewritePlan& plan) {
  const ArgumentWrapper argument{session, [&](NodeId id) { return wrap_planned_reference(session, id); }};
  py::list replacements;
  for (const Replacement& one : plan.replacements) {
    py::list calls;
    for (const NewCall& call : one.calls)
      calls.append(py::make_tuple(to_str(call.target), argument(call.args), argument(call.kwargs)));
    replacements.append(py::make_tuple(session.wrap(one.match.nodes), session.wrap(one.erased),
                                       session.wrap(one.outputs), session.wrap(one.before), calls,
                                       argument(one.results)));
  }
  py::list skipped;
  for (const auto& [match, reason] : plan.skipped)
    skipped.append(py::make_tuple(session.wrap(match.nodes), to_str(reason)));
  return py::make_tuple(replacements, skipped, session.wrap(plan.erased));
}

/// Both must outlive the result.
std::function<bool(const Match&)> acceptor(const Session& session, py::handle accept) {
  return [&session, accept](const Match& match) -> bool { return py::bool_(accept(session.wrap(match))); };
}

RecipeStep step_of_expression(const std::string& pattern, const std::string& replacement, py::handle guards,
                              const py::dict& options) {
  return {"", Rewrite{Pattern::parse(pattern, to_strings(options["definitions"])),
                      Expression::parse(replacement),
                      to_strings(guards),
                      {read_options<MatchOptions>(options)}}};
}

/// Each step, after its recipe's name and its own.
py::list steps_of_recipe(py::handle given) {
  const Recipe recipe = read_recipe(given);
  py::list steps;
  for (const RecipeStep& step : recipe.steps)
    steps.append(py::make_tuple(to_str(recipe.name), to_str(step.name), step));
  return steps;
}

py::tuple plan_live_step(py::handle owner, RecipeStep step, py::handle filter_fn, py::handle accept) {
  const Session session(owner);
  if (auto* rewrite = std::get_if<Rewrite>(&step.action)) {
    rewrite->options.match.filter = session.filter(filter_fn).test;
    rewrite->options.accept = acceptor(session, accept);
  }
  return wrap_plan(session, plan_rewrite(session.graph(), step, session.context()));
}

py::tuple plan_live_pattern(py::handle owner, const std::string& text, const py::dict& given,
                            py::handle accept) {
  const Session session(owner);
  RewriteOptions options{read_options<MatchOptions>(given), acceptor(session, accept)};
  options.match.filter = session.filter(given["filter_fn"]).test;
  const Pattern pattern = Pattern::parse(text, to_strings(given["definitions"]));
  return wrap_plan(session, plan_rewrite(session.graph(), pattern, options, session.context()));
}

/// The table of a report that the package made itself.
py::str live_report_table(py::handle report) {
  const auto text = [](py::handle record, const char* name) {
    return std::string(py::str(record.attr(name)));
  };
  const auto read_match = [&](py::handle match) -> RewrittenMatch {
    return {text(match, "graph"), text(match, "module"), to_strings(match.attr("nodes"))};
  };
  Rewritten rewritten;
  for (const py::handle given : report.attr("steps")) {
    StepReport step{.recipe = text(given, "recipe"), .step = text(given, "step")};
    for (const py::handle match : given.attr("replaced"))
      step.replaced.emplace_back(read_match(match)).new_nodes = to_strings(match.attr("new_nodes"));
    for (const py::handle match : given.attr("skipped"))
      step.skipped.emplace_back(read_match(match)).reason = text(match, "reason");
    step.erased = to_strings(given.attr("erased"));
    rewritten.steps.push_back(std::move(step));
  }
  return to_str(to_text(rewritten));
}

}  // namespace

void bind_live_rewrites(py::module_& module) {
  const py::class_<RecipeStep> step(module, "RecipeStep");
  module.def("assertions", assertions_of);
  module.def("has_detour", has_detour);
  module.def("first_hazard", first_hazard);
  module.def("place_replacements", place_replacements);
  module.def("step_of_expression", step_of_expression);
  module.def("steps_of_recipe", steps_of_recipe);
  module.def("plan_live_step", plan_live_step);
  module.def("plan_live_pattern", plan_live_pattern);
  module.def("live_report_table", live_report_table);
}

}  // namespace fxpart::python

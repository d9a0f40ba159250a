// What the package needs in order to rewrite a live graph itself: safe places, and the plans of steps.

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

/// An argument of a planned call. A tuple of one index stands for an earlier call of the same replacement.
struct PlannedArgument {
  const Session& session;

  py::object operator()(std::monostate /*none*/) const { return py::none(); }
  py::object operator()(bool value) const { return py::bool_(value); }
  py::object operator()(std::int64_t value) const { return py::int_(value); }
  py::object operator()(double value) const { return py::float_(value); }
  py::object operator()(const std::string& text) const { return to_str(text); }
  py::object operator()(const Literal& literal) const {
    return session.wrap(fields::Record{"Literal", {{"text", literal.text}}});
  }
  py::object operator()(NodeId id) const {
    const auto index = static_cast<std::size_t>(id);
    const std::size_t size = session.graph().size();
    return index < size ? session.wrap(session.graph().nodes()[index]) : py::make_tuple(index - size);
  }
  py::object operator()(const Argument::List& items) const {
    py::list result;
    for (const Argument& item : items) result.append(std::visit(*this, item.variant()));
    return std::move(result);
  }
  py::object operator()(const Argument::Dict& entries) const {
    py::dict result;
    for (const auto& [key, value] : entries) result[to_str(key)] = std::visit(*this, value.variant());
    return std::move(result);
  }
};

/// The replacements, the matches that are left alone with their reasons, and what a sweep erases.
py::tuple wrap_plan(const Session& session, const RewritePlan& plan) {
  const PlannedArgument argument{session};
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

RewriteOptions live_options(const Session& session, const py::dict& given) {
  RewriteOptions options{.match = read_options<MatchOptions>(given)};
  options.match.filter = session.filter(given["filter_fn"]).test;
  return options;
}

py::tuple plan_live_step(py::handle owner, RecipeStep step, const py::dict& given, py::handle accept) {
  const Session session(owner);
  if (auto* rewrite = std::get_if<Rewrite>(&step.action)) {
    rewrite->options.match.filter = session.filter(given["filter_fn"]).test;
    rewrite->options.accept = acceptor(session, accept);
  }
  return wrap_plan(session, plan_rewrite(session.graph(), step, session.context()));
}

py::tuple plan_live_pattern(py::handle owner, const std::string& text, const py::dict& given,
                            py::handle accept) {
  const Session session(owner);
  RewriteOptions options = live_options(session, given);
  options.accept = acceptor(session, accept);
  const Pattern pattern = Pattern::parse(text, to_strings(given["definitions"]));
  return wrap_plan(session, plan_rewrite(session.graph(), pattern, options, session.context()));
}

}  // namespace

void bind_live_rewrites(py::module_& module) {
  module.def("assertions", assertions_of);
  module.def("has_detour", has_detour);
  module.def("first_hazard", first_hazard);
  module.def("place_replacements", place_replacements);
  module.def("plan_live_step", plan_live_step);
  module.def("plan_live_pattern", plan_live_pattern);
}

}  // namespace fxpart::python

// Patterns and quantization presets.

#include "session.hpp"

namespace fxpart::python {
namespace {

/// A search as the package's keywords describe it.
struct Search {
  Search(const Session& session, const std::string& text, const py::dict& given)
      : pattern(Pattern::parse(text, to_strings(given["definitions"]))),
        filter(session.filter(given["filter_fn"])),
        options(read_options<MatchOptions>(given)) {
    options.filter = filter.test;
  }

  Pattern pattern;
  Filter filter;
  MatchOptions options;
};

py::object matches_of(py::handle owner, const std::string& text, const py::dict& options) {
  const Session session(owner);
  const Search search(session, text, options);
  return session.report(without_gil(
      [&] { return find_matches(session.graph(), search.pattern, search.options, session.context()); },
      search.filter.calls_python));
}

py::object explanation_of(py::handle owner, const std::string& text, py::handle at, const py::dict& options) {
  const Session session(owner);
  const Search search(session, text, options);
  const Node node = session.node(at);
  return session.report(without_gil(
      [&] { return explain_match(session.graph(), search.pattern, node, search.options, session.context()); },
      search.filter.calls_python));
}

py::object quantization_plan(py::handle owner, py::handle given_preset, py::handle filter_fn,
                             const py::list& given_configs) {
  const Session session(owner);
  const Preset preset = read_preset(given_preset);
  const Filter filter = session.filter(filter_fn);
  bool calls_python = filter.calls_python;
  std::vector<QuantConfig> configs;
  for (const py::handle given : given_configs) {
    const Filter scope = session.filter(given["scope"]);
    configs.push_back(read_options<QuantConfig>(given.cast<py::dict>()));
    configs.back().scope = scope.test;
    calls_python = calls_python || scope.calls_python;
  }
  QuantReport plan = without_gil(
      [&] { return plan_quantization(session.graph(), preset, filter.test, session.context(), configs); },
      calls_python);
  warn(plan.notes);
  return session.report(std::move(plan));
}

py::object qdq_clusters(py::handle owner) {
  const Session session(owner);
  return session.wrap(without_gil([&] { return find_qdq_clusters(session.graph(), session.context()); }));
}

}  // namespace

void bind_matches(py::module_& module) {
  module.def("find_matches", matches_of);
  module.def("explain_match", explanation_of);
  module.def("plan_quantization", quantization_plan);
  module.def("find_qdq_clusters", qdq_clusters);
  module.def("check_preset", [](py::handle preset) { read_preset(preset); });
  module.def("builtin_preset_names", [] {
    py::list names;
    for (const std::string& name : builtin_preset_names()) names.append(to_str(name));
    return names;
  });
}

}  // namespace fxpart::python

// Patterns and quantization presets.

#include <algorithm>

#include "session.hpp"

namespace fxpart::python {
namespace {

py::object wrap_captures(const Session& session, const Match& match) {
  py::dict captures;
  for (const auto& [name, node] : match.captures) captures[to_str(name)] = session.wrap(node);
  return captures;
}

py::object wrap_match(const Session& session, const Match& match) {
  return session.make_region("Match", match, wrap_captures(session, match));
}

py::object wrap_miss(const Session& session, const Miss& miss) {
  return session.make("Miss", miss.anchor, miss.node, miss.reason, miss.matched);
}

/// A search as the package's keywords describe it.
struct Search {
  Search(const Session& session, const std::string& text, py::handle given)
      : pattern(Pattern::parse(text, to_strings(given["definitions"]))),
        filter(session.filter(given["filter_fn"])) {
    const auto flag = [&](const char* name) -> bool { return py::bool_(given[name]); };
    options = {filter.test,         flag("allow_escapes"),  flag("allow_non_convex"),
               flag("commutative"), flag("operators_only"), flag("non_overlapping")};
    if (!given["budget"].is_none()) options.budget = given["budget"].cast<std::size_t>();
  }

  Pattern pattern;
  Filter filter;
  MatchOptions options;
};

py::object matches_of(py::handle owner, const std::string& text, py::handle options) {
  const Session session(owner);
  const Search search(session, text, options);
  Matches found = without_gil(
      [&] { return find_matches(session.graph(), search.pattern, search.options, session.context()); },
      search.filter.calls_python);
  py::object report = session.make(
      "Matches", Session::list(found.matches, [&](const Match& match) { return wrap_match(session, match); }),
      Session::list(found.nearest_misses, [&](const Miss& miss) { return wrap_miss(session, miss); }),
      found.notes);
  return session.with_table(std::move(report), std::move(found));
}

py::object explanation_of(py::handle owner, const std::string& text, py::handle at, py::handle options) {
  const Session session(owner);
  const Search search(session, text, options);
  const Node node = session.node(at);
  Explanation found = without_gil(
      [&] { return explain_match(session.graph(), search.pattern, node, search.options, session.context()); },
      search.filter.calls_python);
  const py::object none = py::none();
  py::object report = session.make("Explanation", found.match ? wrap_match(session, *found.match) : none,
                                   found.miss ? wrap_miss(session, *found.miss) : none);
  return session.with_table(std::move(report), std::move(found));
}

py::object quantization_plan(py::handle owner, py::handle given_preset, py::handle filter_fn) {
  const Session session(owner);
  const Preset preset = read_preset(given_preset);
  const Filter filter = session.filter(filter_fn);
  QuantReport plan =
      without_gil([&] { return plan_quantization(session.graph(), preset, filter.test, session.context()); },
                  filter.calls_python);
  warn(plan.notes);
  const auto wrap_weight = [&](const Weight& weight) {
    return session.make("Weight", weight.node, weight.state);
  };
  const auto wrap_quant_match = [&](const QuantMatch& match) {
    const auto pattern = std::ranges::find(preset.patterns, match.pattern, &QuantPattern::name);
    return session.make_region("QuantMatch", match, wrap_captures(session, match), match.pattern,
                               match.activations, Session::list(match.weights, wrap_weight),
                               Session::list(match.biases, wrap_weight), pattern->shares_qparams);
  };
  const auto wrap_left = [&](const Unquantized& left) {
    return session.make("Unquantized", left.node, left.reason);
  };
  py::object report = session.make("QuantReport", Session::list(plan.matches, wrap_quant_match),
                                   plan.passed_through, Session::list(plan.unquantized, wrap_left),
                                   plan.computing_nodes, plan.quantized_weight_bytes, plan.weight_bytes,
                                   plan.shared_qparams, plan.quantized_clusters, plan.float_islands);
  return session.with_table(std::move(report), std::move(plan));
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
  module.def("builtin_preset_names", [] { return Session::list(builtin_preset_names(), to_str); });
}

}  // namespace fxpart::python

// In-place effects and backend splits.

#include "session.hpp"

namespace fxpart::python {
namespace {

Support ask_about_each_call(const Session& session, py::handle predicate) {
  std::vector<bool> is_supported(session.graph().size());
  for (const Node node : session.graph().nodes())
    is_supported[node.index()] = node.is_call() && !node.is_getitem() && session.ask(predicate, node);
  return [answers = std::move(is_supported)](Node node) { return Verdict(answers[node.index()]); };
}

/// A Python predicate is asked about every call at once, so that the request needs no GIL.
SplitRequest read_split_request(const Session& session, py::handle given) {
  const py::object support = given.attr("support");
  SplitRequest request;
  if (PyCallable_Check(support.ptr()) != 0) {
    request.support = ask_about_each_call(session, support);
  } else {
    const SupportRules rules = read_support(support);
    request = without_gil([&] { return rules.for_graph(session.graph(), session.context()); });
    warn(request.warnings);
  }
  for (const py::handle nodes : given.attr("keep_together"))
    request.options.keep_together.push_back(make_region(session.nodes(nodes)));
  read_option(given.attr("min_size"), request.options.min_size);
  request.options.connected = request.options.connected || py::bool_(given.attr("connected"));
  return request;
}

py::object effects_of(py::handle owner) {
  const Session session(owner);
  return session.report(without_gil([&] { return Effects(session.graph(), session.context()); }));
}

py::object split_of(py::handle owner, py::handle given) {
  const Session session(owner);
  const SplitRequest request = read_split_request(session, given);
  Split result = without_gil(
      [&] { return split(session.graph(), request.support, request.options, session.context()); });
  return session.report(SplitReport{std::move(result), request.options.keep_together});
}

py::object suggestions_of(py::handle owner, py::handle given) {
  const Session session(owner);
  const SplitRequest request = read_split_request(session, given);
  return session.wrap(without_gil([&] {
    return suggest_operators(session.graph(), request.support, request.options, session.context());
  }));
}

py::object violations_of(py::handle owner, py::handle given) {
  const Session session(owner);
  std::vector<std::vector<Node>> partitions;
  for (const py::handle nodes : given) partitions.push_back(session.nodes(nodes));
  return session.wrap(
      without_gil([&] { return validate_partitions(session.graph(), partitions, session.context()); }));
}

bool has_orderings(py::handle owner) {
  const Session session(owner);
  return without_gil([&] { return !Effects(session.graph(), session.context()).orderings().empty(); });
}

}  // namespace

void bind_splits(py::module_& module) {
  module.def("effects", effects_of);
  module.def("has_orderings", has_orderings);
  module.def("split", split_of);
  module.def("suggest_operators", suggestions_of);
  module.def("validate_partitions", violations_of);
}

}  // namespace fxpart::python

// In-place effects and backend splits.

#include <unordered_map>

#include "session.hpp"

namespace fxpart::python {
namespace {

Support ask_about_each_call(const Session& session, py::handle predicate) {
  std::vector<bool> is_supported(session.graph().size());
  for (const Node node : session.graph().nodes())
    is_supported[node.index()] = node.is_call() && !node.is_getitem() && session.ask(predicate, node);
  return [answers = std::move(is_supported)](Node node) { return Verdict(answers[node.index()]); };
}

/// `refused` holds pairs of a call and the reason why it falls back, whatever `support` says.
Support refusing(const Session& session, py::handle refused, Support support) {
  std::unordered_map<Node, std::string> reasons;
  for (const py::handle pair : refused)
    reasons.emplace(session.node(pair[py::int_(0)]), pair[py::int_(1)].cast<std::string>());
  if (reasons.empty()) return support;
  return [reasons = std::move(reasons), support = std::move(support)](Node node) {
    const auto found = reasons.find(node);
    return found == reasons.end() ? support(node) : Verdict::unsupported(found->second);
  };
}

/// A Python predicate is asked about every call at once, so that the request needs no GIL.
SplitRequest read_split_request(const Session& session, py::handle given) {
  const py::object support = given.attr("support");
  SplitRequest request;
  if (PyCallable_Check(support.ptr()) != 0) {
    request.support = ask_about_each_call(session, support);
  } else {
    SupportRules rules = read_support(support);
    rules.edge_names = rules.edge_names || py::bool_(given.attr("edge_names"));
    request = without_gil([&] { return rules.for_graph(session.graph(), session.context()); });
  }
  request.support = refusing(session, given.attr("refused"), std::move(request.support));
  for (const py::handle nodes : given.attr("keep_together"))
    request.options.keep_together.push_back(make_region(session.nodes(nodes)));
  read_option(given.attr("min_size"), request.options.min_size);
  SplitOptions& options = request.options;
  options.connected = options.connected || py::bool_(given.attr("connected"));
  options.must_compute = options.must_compute || py::bool_(given.attr("must_compute"));
  options.tensor_boundaries = options.tensor_boundaries || py::bool_(given.attr("tensor_boundaries"));
  return request;
}

py::object effects_of(py::handle owner) {
  const Session session(owner);
  return session.report(without_gil([&] { return Effects(session.graph(), session.context()); }));
}

py::object split_of(py::handle owner, py::handle given) {
  const Session session(owner);
  const SplitRequest request = read_split_request(session, given);
  warn(request.warnings);
  Split result = without_gil(
      [&] { return split(session.graph(), request.support, request.options, session.context()); });
  return session.report(SplitReport{std::move(result), request.options.keep_together});
}

/// `given` holds pairs of a name and a request. Returns the split, the calls that the backends name, and the
/// warnings, which it does not issue.
py::tuple split_among(py::handle owner, py::handle given) {
  const Session session(owner);
  std::vector<Backend> backends;
  std::vector<Region> regions;
  std::vector<Node> named;
  py::list warnings;
  for (const py::handle pair : given) {
    auto name = pair[py::int_(0)].cast<std::string>();
    SplitRequest request = read_split_request(session, pair[py::int_(1)]);
    for (const std::string& warning : request.warnings)
      warnings.append(to_str(std::string(name).append(": ").append(warning)));
    named.insert(named.end(), request.named_calls.begin(), request.named_calls.end());
    regions.insert(regions.end(), request.options.keep_together.begin(), request.options.keep_together.end());
    backends.push_back({std::move(name), std::move(request.support), std::move(request.options)});
  }
  Split result = without_gil([&] { return split(session.graph(), backends, session.context()); });
  return py::make_tuple(session.report(SplitReport{std::move(result), std::move(regions)}),
                        session.wrap(named), warnings);
}

/// Throws if the file is not valid.
void check_support(py::handle support) { read_support(support); }

py::object suggestions_of(py::handle owner, py::handle given) {
  const Session session(owner);
  const SplitRequest request = read_split_request(session, given);
  warn(request.warnings);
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
  module.def("split_among", split_among);
  module.def("check_support", check_support);
  module.def("suggest_operators", suggestions_of);
  module.def("validate_partitions", violations_of);
}

}  // namespace fxpart::python

// Call sites, differences, drawings and the viewer.

#include "fxpart/view.hpp"
#include "session.hpp"

namespace fxpart::python {
namespace {

py::object sites_of(py::handle owner, py::handle given) {
  const Session session(owner);
  const std::vector<Node> nodes = session.nodes(given);
  Sites found = without_gil([&] { return find_sites(nodes, session.context()); });
  const auto wrap_site = [&](const Site& site) {
    const auto& [file, line, function, code] = site.frame;
    return session.make("Site", file, line, function, code, site.nodes);
  };
  py::object report =
      session.make("Sites", Session::list(found.sites, wrap_site), found.no_stack, found.framework_only);
  return session.with_table(std::move(report), std::move(found));
}

/// A Diff points into two graphs, and a session keeps only one.
struct KeptDiff : Diff {
  Graph after;
};

py::object diff_of(py::handle first, py::handle second) {
  const Session before(first);
  const Session after(second);
  Diff found = without_gil([&] { return diff(before.graph(), after.graph(), before.context()); });
  warn(found.notes);
  const auto wrap_call = [&](const Change::Call& call) {
    return py::make_tuple(before.wrap(call.before), after.wrap(call.after));
  };
  const auto wrap_change = [&](const Change& change) {
    return before.make("Change", to_string(change.kind), change.source, change.subject, change.before,
                       change.after, Session::list(change.calls, wrap_call));
  };
  py::object report = before.make("Diff", Session::list(found.changes, wrap_change));
  return before.with_table(std::move(report), KeptDiff{std::move(found), after.graph()});
}

py::object dot_of(py::handle owner, py::handle given_nodes, py::handle given_clusters) {
  const Session session(owner);
  const NodeRange all = session.graph().nodes();
  const std::vector<Node> nodes =
      given_nodes.is_none() ? std::vector(all.begin(), all.end()) : session.nodes(given_nodes);
  std::vector<Cluster> clusters;
  for (const py::handle cluster : given_clusters)
    clusters.push_back({py::str(cluster[py::int_(0)]), session.nodes(cluster[py::int_(1)])});
  return to_str(without_gil([&] { return to_dot(nodes, clusters); }));
}

py::object neighborhood_of(py::handle owner, py::handle given, std::size_t radius) {
  const Session session(owner);
  const std::vector<Node> nodes = session.nodes(given);
  return session.wrap(without_gil([&] { return neighborhood(nodes, radius); }));
}

py::object html_of(py::handle owner, const py::dict& given) {
  const Session session(owner);
  const Filter filter = session.filter(given["filter_fn"]);
  ViewOptions options{
      .title = py::str(given["title"]), .sources = to_sources(given["sources"]), .filter = filter.test};
  if (!given["pattern"].is_none()) options.pattern = Pattern::parse(given["pattern"].cast<std::string>());
  if (!given["preset"].is_none()) options.preset = read_preset(given["preset"]);
  if (!given["support"].is_none()) options.support = read_support(given["support"]);
  return to_str(
      without_gil([&] { return to_html(session.graph(), options, session.context()); }, filter.calls_python));
}

}  // namespace

void bind_inspection(py::module_& module) {
  module.def("find_sites", sites_of);
  module.def("to_html", html_of);
  module.def("write_file", [](std::string_view file, std::string_view text) {
    without_gil([&] { write_file(file, text); });
  });
  module.def("diff", diff_of);
  module.def("to_dot", dot_of);
  module.def("neighborhood", neighborhood_of);
}

}  // namespace fxpart::python

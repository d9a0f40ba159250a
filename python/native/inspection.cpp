// The tree of calls, call sites, differences, drawings and the viewer.

#include "fxpart/view.hpp"
#include "session.hpp"

namespace fxpart::python {
namespace {

py::object tree_of(py::handle owner, py::handle filter_fn) {
  const Session session(owner);
  const Filter filter = session.filter(filter_fn);
  return session.report(without_gil(
      [&] { return call_tree(session.graph(), filter.test, session.context()); }, filter.calls_python));
}

py::object sites_of(py::handle owner, py::handle given) {
  const Session session(owner);
  const std::vector<Node> nodes = session.nodes(given);
  return session.report(without_gil([&] { return find_sites(nodes, session.context()); }));
}

py::object diff_of(py::handle first, py::handle second) {
  const Session after(second);
  const Session before(first, &after);
  Diff found = without_gil([&] { return diff(before.graph(), after.graph(), before.context()); });
  warn(found.notes);
  return before.report(std::move(found));
}

py::object dot_of(py::handle owner, py::handle given_nodes, py::handle given_clusters) {
  const Session session(owner);
  const NodeRange all = session.graph().nodes();
  const std::vector<Node> nodes =
      given_nodes.is_none() ? std::vector(all.begin(), all.end()) : session.nodes(given_nodes);
  std::vector<Cluster> clusters;
  for (const py::handle cluster : given_clusters)
    clusters.push_back({py::str(cluster[py::int_(0)]), session.nodes(cluster[py::int_(1)])});
  return to_str(without_gil([&] { return to_dot(nodes, clusters, session.context()); }));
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
  options.lines = given["lines"].cast<bool>();
  if (!given["before"].is_none()) options.before = Session(given["before"]).graph();
  return to_str(
      without_gil([&] { return to_html(session.graph(), options, session.context()); }, filter.calls_python));
}

}  // namespace

void bind_inspection(py::module_& module) {
  module.def("call_tree", tree_of);
  module.def("find_sites", sites_of);
  module.def("to_html", html_of);
  module.def("write_file", [](std::string_view file, std::string_view text, bool force) {
    without_gil([&] { write_file(file, text, {force}); });
  });
  module.def("diff", diff_of);
  module.def("to_dot", dot_of);
  module.def("neighborhood", neighborhood_of);
}

}  // namespace fxpart::python

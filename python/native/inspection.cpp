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

std::int64_t count_in(py::handle result, const char* field) {
  return result.attr(field).cast<std::int64_t>();
}

CostGap::Kind gap_kind_named(const std::string& name) {
  for (int number = 0; number <= static_cast<int>(CostGap::Kind::hidden_weights); ++number) {
    if (const auto kind = static_cast<CostGap::Kind>(number); to_string(kind) == name) return kind;
  }
  throw QueryError(name + " is no kind of gap in a cost");
}

/// This and `shown_stages` take back from a dataclass what the page shows of it.
Cost shown_cost(const Session& session, py::handle given) {
  Cost counted{.graph = session.graph(),
               .peak_bytes = count_in(given, "peak_bytes"),
               .notes = to_strings(given.attr("notes"))};
  if (const py::object peak = given.attr("peak_node"); !peak.is_none())
    counted.peak_node = session.node(peak);
  for (const py::handle tensor : given.attr("peak_tensors"))
    counted.peak_tensors.push_back({session.node(tensor.attr("node")), count_in(tensor, "bytes"), {}});
  for (const py::handle call : given.attr("calls")) {
    const py::object unknown = call.attr("unknown");
    counted.calls.push_back({.node = session.node(call.attr("node")),
                             .flops = count_in(call, "flops"),
                             .activation_bytes = count_in(call, "activation_bytes"),
                             .live_bytes = count_in(call, "live_bytes"),
                             .unknown = {unknown.contains("arithmetic"), unknown.contains("weights"),
                                         unknown.contains("activations")}});
  }
  for (const py::handle gap : given.attr("gaps")) {
    counted.gaps.push_back({gap_kind_named(gap.attr("kind").cast<std::string>()),
                            gap.attr("subject").cast<std::string>(), session.nodes(gap.attr("nodes"))});
  }
  for (const auto& [symbol, size] : py::dict(given.attr("sizes")))
    counted.sizes[symbol.cast<std::string>()] = size.cast<std::int64_t>();
  return counted;
}

/// Takes a path as bytes, or pairs of a node and its seconds.
Stages shown_stages(const Session& session, py::handle given) {
  Stages cut{.balance = parse_measure(given.attr("balance").cast<std::string>()),
             .bottleneck = given.attr("bottleneck").cast<double>(),
             .lower_bound = given.attr("lower_bound").cast<double>(),
             .reason = given.attr("reason").cast<std::string>(),
             .notes = to_strings(given.attr("notes"))};
  for (const py::handle stage : given.attr("stages")) {
    cut.stages.push_back({make_region(session.nodes(stage.attr("nodes"))), stage.attr("cost").cast<double>(),
                          count_in(stage, "flops"), count_in(stage, "weight_bytes"),
                          count_in(stage, "bytes_in"), count_in(stage, "bytes_out"),
                          stage.attr("split_point").cast<std::string>()});
  }
  return cut;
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
  if (!given["cost"].is_none()) options.cost = shown_cost(session, given["cost"]);
  options.times = read_times(session, given["times"]);
  if (!given["stages"].is_none()) options.stages = shown_stages(session, given["stages"]);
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

// Source partitions, chains of them, regions and connectivity.

#include <algorithm>

#include "session.hpp"

namespace fxpart::python {
namespace {

std::optional<Compat> to_compat(py::handle compat, const Session& session) {
  if (compat.is_none()) return std::nullopt;
  const SourceRules& rules = session.context().rules;
  if (!rules.names.empty() || !rules.prefixes.empty() || !rules.families.empty())
    throw QueryError("compat gives PyTorch's own answer, to which rules cannot apply");
  if (compat.equal(py::str("2.4"))) return Compat::torch_2_4;
  if (compat.equal(py::str("2.14"))) return Compat::torch_2_14;
  throw QueryError("compat is " + std::string(py::repr(compat)) + ", and should be '2.4', '2.14' or None");
}

/// PyTorch lists the sources by their first nodes, and keeps one even if the filter leaves it no partition.
SourcePartitions as_pytorch_lists_them(const Graph& graph, const std::vector<Source>& sources, Compat release,
                                       const NodeFilter& filter) {
  SourcePartitions found = get_source_partitions(graph, sources, release);
  std::erase_if(found.entries, [](const SourcePartitions::Entry& entry) { return entry.partitions.empty(); });
  std::ranges::sort(found.entries, {}, [](const SourcePartitions::Entry& entry) {
    return entry.partitions.front().nodes.front();
  });
  if (!filter) return found;
  for (auto& [source, partitions] : found.entries)
    std::erase_if(partitions,
                  [&](const Region& region) { return !std::ranges::all_of(region.nodes, filter); });
  return found;
}

/// `wanted` maps the text of each source to the object that was asked for.
py::object source_partitions(py::handle owner, const py::dict& wanted, py::handle filter_fn,
                             py::handle compat) {
  const Session session(owner);
  const std::vector<Source> sources = to_sources(wanted);
  const std::optional<Compat> release = to_compat(compat, session);
  const Filter filter = session.filter(filter_fn);
  const SourcePartitions found = without_gil(
      [&] {
        return release ? as_pytorch_lists_them(session.graph(), sources, *release, filter.test)
                       : get_source_partitions(session.graph(), sources, filter.test, session.context());
      },
      filter.calls_python);
  warn(found.notes);
  py::dict result;
  for (const auto& [text, partitions] : found) {
    if (release || !partitions.empty()) result[wanted[to_str(text)]] = session.wrap(partitions, wanted);
  }
  return result;
}

/// Each step is a dictionary such as `wanted` above.
py::object sequential_partitions(py::handle owner, const py::list& steps, py::handle filter_fn,
                                 py::handle compat, const py::dict& flags) {
  const Session session(owner);
  std::vector<std::vector<Source>> sources;
  py::dict asked;
  for (const py::handle step : steps) {
    sources.push_back(to_sources(step));
    asked.attr("update")(step);
  }
  const std::optional<Compat> release = to_compat(compat, session);
  const Filter filter = session.filter(filter_fn);
  auto options = read_options<SequenceOptions>(flags);
  options.filter = filter.test;
  Sequences found = without_gil(
      [&] {
        return release ? find_sequential_partitions(session.graph(), sources, *release, filter.test,
                                                    session.context())
                       : find_sequential_partitions(session.graph(), sources, options, session.context());
      },
      filter.calls_python);
  warn(found.notes);
  return session.report(std::move(found), asked);
}

py::object available_sources(py::handle owner, py::handle filter_fn, py::handle compat) {
  const Session session(owner);
  const std::optional<Compat> release = to_compat(compat, session);
  const Filter filter = session.filter(filter_fn);
  return session.wrap(without_gil(
      [&] {
        return release ? list_sources(session.graph(), *release, filter.test)
                       : list_sources(session.graph(), session.context(), filter.test);
      },
      filter.calls_python));
}

py::object answer_connectivity(py::handle owner, py::handle first, py::handle second) {
  const Session session(owner);
  const std::vector<Node> from = session.nodes(first);
  const std::vector<Node> to = session.nodes(second);
  return session.report(
      without_gil([&] { return connectivity(session.graph(), from, to, session.context()); }));
}

template <auto Query>
py::object of_nodes(py::handle owner, py::handle given) {
  const Session session(owner);
  const std::vector<Node> nodes = session.nodes(given);
  return session.wrap(without_gil([&] { return Query(nodes); }));
}

}  // namespace

void bind_sources(py::module_& module) {
  module.def("get_source_partitions", source_partitions);
  module.def("find_sequential_partitions", sequential_partitions);
  module.def("list_sources", available_sources);
  module.def("connectivity", answer_connectivity);
  module.def("make_region", of_nodes<make_region>);
  module.def("ancestors", of_nodes<ancestors>);
  module.def("descendants", of_nodes<descendants>);
}

}  // namespace fxpart::python

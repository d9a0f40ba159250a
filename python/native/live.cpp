// The functions that take a live graph.

#include "live_converter.hpp"
#include "live_edges.hpp"
#include "live_partitions.hpp"

namespace fxpart::python {
namespace {

Provenance read_provenance(py::handle program) {
  Provenance provenance{.torch_version = py::str(program.attr("torch_version")),
                        .dialect = py::str(program.attr("dialect"))};
  for (const py::handle pair : program.attr("training_outputs")) {
    std::vector<std::string> names = to_strings(pair);
    provenance.training_outputs.push_back({std::move(names.at(0)), std::move(names.at(1))});
  }
  const auto bound = [](py::handle end) {
    return end.is_none() ? std::nullopt : std::optional(end.cast<std::int64_t>());
  };
  for (const py::handle range : program.attr("ranges")) {
    const auto parts = items_of(range);
    provenance.ranges.push_back(
        {normalize_expression(py::handle(parts[0]).cast<std::string>()), bound(parts[1]), bound(parts[2])});
  }
  const py::object mutations = program.attr("mutations");
  if (mutations.is_none()) return provenance;
  provenance.mutations.emplace();
  for (const py::handle pair : mutations) {
    std::vector<std::string> names = to_strings(pair);
    provenance.mutations->push_back({std::move(names.at(0)), std::move(names.at(1))});
  }
  return provenance;
}

/// Returns the graph, its live nodes by id, and whether any source was inferred. With the texts of `wanted`
/// sources, the graph serves only to find their partitions.
py::tuple convert_program(py::handle program, py::handle options, bool is_full, bool infers_sources,
                          py::handle wanted) {
  auto core = std::make_shared<Core>(Core{{}, read_context(options)});
  Provenance provenance = read_provenance(program);
  std::optional<SourceScreen> screen;
  if (!wanted.is_none()) {
    const SourceScreen::Mode mode = infers_sources ? SourceScreen::Mode::own : SourceScreen::Mode::compat;
    screen.emplace(to_sources(wanted), mode, provenance);
  }
  const Detail detail{is_full, infers_sources, screen ? &*screen : nullptr};
  const Conversion converted = convert(program, std::move(provenance), detail, core->context);
  core->graph = converted.graph;
  return py::make_tuple(core, converted.live_nodes, converted.has_inferred_sources);
}

/// One `get_source_partitions`. `wanted` maps the text of each source to the object that was asked for.
py::dict partition_program(py::handle program, py::handle options, const py::dict& wanted,
                           py::handle filter_fn) {
  Context context = read_context(options);
  Provenance provenance = read_provenance(program);
  const std::vector<Source> sources = to_sources(wanted);
  SourceScreen screen(sources, SourceScreen::Mode::own, provenance);
  const Detail detail{.is_full = false, .screen = &screen, .keeps_boundaries = false};
  Conversion converted = convert(program, std::move(provenance), detail, context);
  NodeFilter filter;
  if (!filter_fn.is_none())
    filter = [&](Node node) -> bool {
      return py::bool_(filter_fn(py::handle(items_of(converted.live_nodes)[node.index()])));
    };
  const SourcePartitions found = get_source_partitions(converted.graph, sources, filter, context);
  warn(found.notes);
  return wrap_live_partitions(found, wanted, converted);
}

}  // namespace

void bind_live(py::module_& module) {
  module.def("convert", convert_program);
  module.def("live_source_partitions", partition_program);
  bind_live_edges(module);
}

}  // namespace fxpart::python

// Costs, their breakdowns, and stages.

#include "session.hpp"

namespace fxpart::python {
namespace {

template <class T>
std::optional<T> optional_of(py::handle given) {
  return given.is_none() ? std::nullopt : std::optional(given.cast<T>());
}

CostOptions read_cost_options(py::handle given) {
  CostOptions options;
  for (const auto& [name, sizes] : py::dict(given.attr("shapes"))) {
    std::vector<std::int64_t>& shape = options.shapes[name.cast<std::string>()];
    for (const py::handle size : sizes) shape.push_back(size.cast<std::int64_t>());
  }
  if (const py::object formulas = given.attr("formulas"); !formulas.is_none()) {
    const auto text = formulas.cast<std::string>();
    options.formulas = py::isinstance<py::bytes>(formulas) ? load_formulas(text) : parse_formulas(text);
  }
  return options;
}

std::optional<Measure> read_measure(py::handle given) {
  return given.is_none() ? std::nullopt : std::optional(parse_measure(given.cast<std::string>()));
}

py::object cost_of(py::handle owner, py::handle counting, const std::string& by, py::handle order,
                   py::handle filter_fn, py::handle times, const py::dict& groups, bool fold_repeats) {
  const Session session(owner);
  const CostOptions options = read_cost_options(counting);
  const Filter filter = session.filter(filter_fn);
  BreakdownOptions grouping{parse_grouping(by), read_measure(order), filter.test, fold_repeats,
                            read_times(session, times)};
  for (const auto& [name, regions] : groups) {
    RegionGroup& group = grouping.groups.emplace_back();
    group.name = name.cast<std::string>();
    for (const py::handle nodes : regions) group.regions.push_back(session.nodes(nodes));
  }
  const auto count = [&] {
    CostReport report{cost(session.graph(), options, session.context()), {}};
    report.breakdown = break_down(report.cost, grouping, session.context());
    return report;
  };
  CostReport report = without_gil(count, filter.calls_python);
  warn(report.cost.notes);
  return session.report(std::move(report));
}

py::object flop_share_of(py::handle owner, py::handle counting, py::handle given) {
  const Session session(owner);
  const CostOptions options = read_cost_options(counting);
  const std::vector<Node> nodes = session.nodes(given);
  return session.report(
      without_gil([&] { return flop_share(cost(session.graph(), options, session.context()), nodes); }));
}

py::object stages_of(py::handle owner, py::handle counting, py::handle given) {
  const Session session(owner);
  StageOptions options{.count = optional_of<std::size_t>(given.attr("stages")),
                       .max_bytes = optional_of<std::int64_t>(given.attr("max_bytes")),
                       .balance = read_measure(given.attr("balance")),
                       .times = read_times(session, given.attr("times")),
                       .flops_per_second = optional_of<double>(given.attr("flops_per_second")),
                       .bandwidth = optional_of<double>(given.attr("bandwidth")),
                       .at_modules = py::bool_(given.attr("at_modules")),
                       .module_globs = to_strings(given.attr("module_globs")),
                       .cost = read_cost_options(counting)};
  for (const py::handle nodes : given.attr("keep_together"))
    options.keep_together.push_back(make_region(session.nodes(nodes)));
  Stages cut = without_gil([&] { return stages(session.graph(), options, session.context()); });
  warn(cut.notes);
  return session.report(std::move(cut));
}

}  // namespace

std::optional<std::vector<CallTime>> read_times(const Session& session, py::handle given) {
  if (given.is_none()) return std::nullopt;
  if (py::isinstance<py::bytes>(given)) return load_times(given.cast<std::string>(), session.graph());
  std::vector<CallTime> times;
  for (const py::handle pair : given)
    times.push_back({session.node(pair[py::int_(0)]), pair[py::int_(1)].cast<double>()});
  return times;
}

void bind_costs(py::module_& module) {
  module.def("cost", cost_of);
  module.def("flop_share", flop_share_of);
  module.def("stages", stages_of);
}

}  // namespace fxpart::python

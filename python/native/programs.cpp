// Programs, pieces and plans.

#include "session.hpp"

namespace fxpart::python {
namespace {

/// The program, and the core of its graph.
py::tuple with_core(Program program, Context context) {
  auto core = std::make_shared<Core>(Core{program.graph(), std::move(context)});
  return py::make_tuple(std::move(program), std::move(core));
}

py::tuple load_program_core(std::string_view path, const std::string& model, py::handle options) {
  const Context context = read_context(options);
  return with_core(without_gil([&] { return load_program(path, {.model = model}, context); }), context);
}

py::tuple extract_piece(const Program& program, py::handle owner, py::handle nodes) {
  const Session session(owner);
  const Region region = make_region(session.nodes(nodes));
  return with_core(without_gil([&] { return extract(program, region, session.context()); }),
                   session.context());
}

void save_program(const Program& program, py::handle owner, std::string_view file, bool force) {
  const Session session(owner);
  warn(without_gil([&] { return save(program, file, {force}, session.context()); }));
}

/// Reads as much of Python's Split as `plan_steps` needs.
std::vector<PlanStep> steps_of_split(const Session& session, py::handle given) {
  Split split;
  split.backend_of = to_strings(given.attr("backend_of"));
  for (const py::handle partition : given.attr("partitions"))
    split.partitions.push_back({.nodes = session.nodes(partition.attr("nodes"))});
  Schedule& top = split.schedules.emplace_back();
  for (const py::handle step : given.attr("schedules")[py::int_(0)].attr("order")) {
    const py::object partition = step.attr("partition");
    top.order.push_back(partition.is_none()
                            ? Schedule::Step{std::nullopt, session.node(step.attr("nodes")[py::int_(0)])}
                            : Schedule::Step{partition.cast<std::size_t>(), Node()});
  }
  return plan_steps(split);
}

/// `given` is a Split, Stages, or a list of lists of nodes.
void save_steps(const Program& program, py::handle owner, py::handle given, std::string_view folder,
                bool force, bool chain) {
  const Session session(owner);
  std::vector<PlanStep> steps;
  if (py::isinstance<py::list>(given)) {
    for (const py::handle nodes : given) steps.push_back({session.nodes(nodes)});
  } else if (py::hasattr(given, "stages")) {
    for (const py::handle stage : given.attr("stages"))
      steps.push_back({session.nodes(stage.attr("nodes")), "stage"});
  } else {
    steps = steps_of_split(session, given);
  }
  const Routing routing = chain ? Routing::chain : Routing::direct;
  warn(without_gil([&] {
         return save_plan(program, steps, folder, {force}, session.context(), routing);
       }).notes);
}

}  // namespace

void bind_programs(py::module_& module) {
  py::class_<Program>(module, "Program", py::module_local())
      .def("with_graph",
           [](const Program& program, const Core& edited) { return program.with_graph(edited.graph); })
      .def("extract", extract_piece)
      .def("save", save_program)
      .def("save_plan", save_steps);
  module.def("load_program", load_program_core);
}

}  // namespace fxpart::python

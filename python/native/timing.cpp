// Profiler traces.

#include "session.hpp"

namespace fxpart::python {
namespace {

py::object profile_of(py::handle owner, const std::string& trace, std::size_t warmup) {
  const Session session(owner);
  return session.report(
      without_gil([&] { return profile_after(warmup, session.graph(), trace, session.context()); }));
}

py::object timeline_of(const std::string& trace, py::handle given, py::handle options) {
  // There is no graph, so the session has an empty one.
  const auto core = std::make_shared<Core>(Core{{}, read_context(options)});
  const py::object owner = py::module_::import("types").attr("SimpleNamespace")(
      py::arg("_core") = core, py::arg("_node_at") = py::list());
  const std::vector<std::string> operators = to_strings(given);
  return Session(owner).report(without_gil([&] { return timeline(trace, operators, core->context); }));
}

}  // namespace

void bind_timing(py::module_& module) {
  module.def("profile", profile_of);
  module.def("timeline", timeline_of);
}

}  // namespace fxpart::python

// Loading and saving, and what a node holds.

#include <algorithm>

#include "argument_wrapper.hpp"
#include "session.hpp"

namespace fxpart::python {
namespace {

template <class Items, class Wrap>
py::list to_list(const Items& items, const Wrap& wrap_item) {
  py::list result;
  for (const auto& item : items) result.append(wrap_item(item));
  return result;
}

ArgumentWrapper arguments_of(const Session& session, Node owner) {
  return {session, [&session, owner](NodeId id) { return session.wrap(owner.resolve(id)); }};
}

py::object wrap_metadata(const MetadataView& meta) {
  const auto wrap_frame = [](const SourceFrame& frame) {
    return py::make_tuple(to_str(frame.name), to_str(frame.callable));
  };
  py::dict result;
  if (!meta.source_fn_stack.empty()) result["source_fn_stack"] = to_list(meta.source_fn_stack, wrap_frame);
  if (meta.torch_fn) result["torch_fn"] = wrap_frame(*meta.torch_fn);
  py::dict modules;
  for (const auto& [key, path, class_name] : meta.nn_module_stack)
    modules[to_str(key)] = py::make_tuple(to_str(path), to_str(class_name));
  if (!modules.empty()) result["nn_module_stack"] = modules;
  if (!meta.stack_trace.empty()) result["stack_trace"] = to_str(meta.stack_trace);
  if (!meta.custom.empty()) result["custom"] = to_str(meta.custom);
  return result;
}

py::object node_field(py::handle owner, std::size_t index, std::string_view field) {
  const Session session(owner);
  if (index >= session.graph().size()) throw py::index_error("the graph has no node of that number");
  const Node node = session.graph().nodes()[index];
  const auto wrap_node = [&](Node neighbour) { return session.wrap(neighbour); };
  if (field == "name") return to_str(node.name());
  if (field == "qualified_name") return to_str(node.qualified_name());
  if (field == "op") return to_str(to_string(node.op()));
  if (field == "target") return to_str(node.target());
  if (field == "inputs") return to_list(node.inputs(), wrap_node);
  if (field == "users") return to_list(node.users(), wrap_node);
  if (field == "args") return py::tuple(arguments_of(session, node)(node.args()));
  if (field == "kwargs") return arguments_of(session, node)(node.kwargs());
  if (field == "value") return session.wrap(node.value());
  if (field == "meta") return wrap_metadata(node.meta_view());
  if (field == "module_path") return to_str(node.module_path());
  if (field == "subgraph") return to_str(node.subgraph().path);
  if (field != "state") throw py::attribute_error(std::string(field));
  return node.is_state() ? session.wrap(node.state()) : py::none();
}

std::shared_ptr<Core> load_core(std::string_view data, bool is_path, const std::string& model,
                                py::handle options) {
  auto core = std::make_shared<Core>(Core{{}, read_context(options)});
  core->graph = without_gil([&] {
    return is_path ? load(data, {.model = model}, core->context)
                   : load_buffer(data, {.model = model}, core->context);
  });
  return core;
}

/// Reads what `to_json` wrote. The limits were met by the graph's own file, which may be smaller and flatter.
std::shared_ptr<Core> restore_core(std::string_view json, py::handle options) {
  auto core = std::make_shared<Core>(Core{{}, read_context(options)});
  Context reading = core->context;
  reading.limits.unpacked_bytes = std::max(reading.limits.unpacked_bytes, Limits().unpacked_bytes);
  reading.limits.json_depth = std::max(reading.limits.json_depth, Limits().json_depth);
  core->graph = without_gil([&] { return load_buffer(json, {}, reading); });
  return core;
}

bool has_rules_and_schemas(const Core& core, py::handle options) {
  const Context context = read_context(options);
  return context.rules == core.context.rules && context.schemas == core.context.schemas;
}

std::shared_ptr<Core> extract_core(py::handle owner, py::handle nodes) {
  const Session session(owner);
  const Region region = make_region(session.nodes(nodes));
  return std::make_shared<Core>(Core{
      without_gil([&] { return extract(session.graph(), region, session.context()); }), session.context()});
}

py::object summarize_graph(py::handle owner) {
  const Session session(owner);
  return session.report(without_gil([&] { return summarize(session.graph()); }));
}

}  // namespace

void bind_graph(py::module_& module) {
  py::class_<Core, std::shared_ptr<Core>>(module, "Core", py::module_local())
      .def("__len__", [](const Core& core) { return core.graph.size(); })
      .def("contains",
           [](const Core& core, std::string_view name) { return static_cast<bool>(core.graph.find(name)); })
      .def("index_of", [](const Core& core, std::string_view name) { return core.graph.at(name).index(); })
      .def("has_rules_and_schemas", has_rules_and_schemas)
      .def("to_json",
           [](const Core& core) {
             return py::bytes(without_gil([&] { return to_graph_json(core.graph, core.context); }));
           })
      .def("save", [](const Core& core, std::string_view file, bool force) {
        without_gil([&] { save(core.graph, file, {force}, core.context); });
      });
  module.def("check_limits", [](py::handle limits) { read_limits(limits); });
  module.def("load", load_core);
  module.def("restore", restore_core);
  module.def("extract", extract_core);
  module.def("node_field", node_field);
  module.def("summarize", summarize_graph);
}

}  // namespace fxpart::python

#include "live_partitions.hpp"

#include <array>

namespace fxpart::python {
namespace {

py::list live_list(std::span<const Node> nodes, const py::list& live_nodes) {
  py::list result(nodes.size());
  Py_ssize_t position = 0;
  for (const Node node : nodes)
    PyList_SET_ITEM(result.ptr(), position++, py::handle(items_of(live_nodes)[node.index()]).inc_ref().ptr());
  return result;
}

/// Tells the excerpt what the library has found out about the converted nodes.
void describe_entries(Excerpt& excerpt, const Graph& graph, const py::list& live_nodes) {
  for (const Node node : graph.top().nodes) {
    Excerpt::Entry& entry = *excerpt.find(items_of(live_nodes)[node.index()]);
    entry.is_state = node.is_state();
    entry.names_graph = node.nested() != nullptr;
  }
}

}  // namespace

py::dict wrap_live_partitions(const SourcePartitions& found, const py::dict& wanted, Conversion& converted) {
  std::optional<Excerpt>& excerpt = converted.excerpt;
  const py::list& live_nodes = converted.live_nodes;
  if (excerpt) describe_entries(*excerpt, converted.graph, live_nodes);
  const py::object type = py::module_::import("fxpart._live").attr("SourcePartition");
  const auto wrap = [&](const SourcePartition& partition, const py::object& source) {
    const py::list nodes = live_list(partition.nodes, live_nodes);
    const Excerpt::Boundary boundary = excerpt && partition.nodes.front().subgraph().parent == nullptr
                                           ? excerpt->boundary(nodes)
                                           : Excerpt::Boundary{live_list(partition.input_nodes, live_nodes),
                                                               live_list(partition.output_nodes, live_nodes),
                                                               live_list(partition.params, live_nodes)};
    const py::object path = to_str(partition.module_path);
    const py::int_ call_index(partition.call_index);
    const py::int_ call_id(partition.call_id);
    // The order of the arguments is that of PyTorch's class.
    const std::array arguments{
        nodes.ptr(),           source.ptr(), boundary.input_nodes.ptr(), boundary.output_nodes.ptr(),
        boundary.params.ptr(), path.ptr(),   call_index.ptr(),           call_id.ptr()};
    return checked(PyObject_Vectorcall(type.ptr(), arguments.data(), arguments.size(), nullptr));
  };
  py::dict result;
  for (const auto& [text, partitions] : found) {
    if (partitions.empty()) continue;
    const py::object source = wanted[to_str(text)];
    py::list wrapped;
    for (const SourcePartition& partition : partitions) wrapped.append(wrap(partition, source));
    result[source] = wrapped;
  }
  return result;
}

}  // namespace fxpart::python

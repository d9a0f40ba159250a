#include "session.hpp"

namespace fxpart::python {

py::str to_str(std::string_view text) {
  PyObject* decoded =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (decoded == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(decoded);
}

std::vector<std::string> to_strings(py::handle texts) {
  std::vector<std::string> strings;
  for (const py::handle text : texts) strings.push_back(py::str(text));
  return strings;
}

std::vector<Source> to_sources(py::handle texts) {
  const std::vector<std::string> strings = to_strings(texts);
  return {strings.begin(), strings.end()};
}

void warn(std::span<const std::string> messages) {
  for (const std::string& message : messages)
    py::module_::import("fxpart._errors").attr("warn")(to_str(message));
}

Session::Session(py::handle owner)
    : owner_(owner),
      core_(owner.attr("_core").cast<std::shared_ptr<Core>>()),
      node_at_(owner.attr("_node_at")),
      results_(py::module_::import("fxpart._results")) {}

Node Session::node(py::handle node) const {
  if (py::isinstance<py::str>(node)) return graph().at(std::string(py::str(node)));
  const auto index = owner_.attr("_index_of")(node).cast<std::size_t>();
  if (index >= graph().size()) throw py::index_error("the graph has no node of that number");
  return graph().nodes()[index];
}

std::vector<Node> Session::nodes(py::handle nodes) const {
  std::vector<Node> result;
  for (const py::handle item : nodes) result.push_back(node(item));
  return result;
}

Filter Session::filter(py::handle filter_fn) const {
  if (filter_fn.is_none()) return {};
  if (!py::isinstance(filter_fn, py::module_::import("fxpart._options").attr("ModuleSelection"))) {
    if (PyCallable_Check(filter_fn.ptr()) == 0)
      throw py::type_error("filter_fn must be a function of a node or a ModuleSelection, not " +
                           std::string(py::repr(filter_fn)));
    return {[this, filter_fn](Node node) { return ask(filter_fn, node); }, true};
  }
  const py::tuple lists = filter_fn.attr("_texts")();
  const ModuleSelection selection{to_strings(lists[0]), to_strings(lists[1]), to_strings(lists[2]),
                                  to_strings(lists[3])};
  warn(selection.warnings(graph(), context()));
  return {selection.filter(context())};
}

bool Session::ask(py::handle predicate, Node node) const { return py::bool_(call(predicate, {wrap(node)})); }

py::object Session::wrap(Node node) const {
  if (!node) return py::none();
  if (PyList_CheckExact(node_at_.ptr()) == 0) return call(node_at_, {py::int_(node.index())});
  PyObject* live = PyList_GetItem(node_at_.ptr(), static_cast<Py_ssize_t>(node.index()));
  if (live == nullptr) throw py::error_already_set();
  return py::reinterpret_borrow<py::object>(live);
}

py::object Session::wrap(const Ordering& ordering) const {
  return make("Ordering", ordering.before, ordering.after, ordering.writer, ordering.storage);
}

py::object Session::call(py::handle function, std::initializer_list<py::object> arguments) {
  constexpr std::size_t most_fields = 16;
  std::array<PyObject*, most_fields> pointers{};
  std::size_t count = 0;
  for (const py::object& argument : arguments) pointers.at(count++) = argument.ptr();
  PyObject* result = PyObject_Vectorcall(function.ptr(), pointers.data(), count, nullptr);
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

py::object Session::attach_table(py::object report, std::function<std::string()> table) const {
  // The result's nodes point into the graph, so the function keeps that too.
  report.attr("_table") =
      py::cpp_function([core = core_, print = std::move(table)] { return to_str(print()); });
  return report;
}

}  // namespace fxpart::python

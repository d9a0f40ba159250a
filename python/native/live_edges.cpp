// PyTorch's check_subgraphs_connected takes less time than pybind11 needs to dispatch a call, so this one
// function is bound through Python's C interface.

#include "live_edges.hpp"

#include <algorithm>

#include "live_objects.hpp"

namespace fxpart::python {
namespace {

PyObject* live_nodes_feed(PyObject* users_name, PyObject* const* arguments, Py_ssize_t count) {
  if (count != 2 || items_of(arguments[0]).empty() || items_of(arguments[1]).empty()) Py_RETURN_NONE;
  const py::handle first = arguments[0];
  const py::handle second = arguments[1];
  if (Py_TYPE(items_of(first).front()) != Py_TYPE(items_of(second).front())) Py_RETURN_NONE;
  // Beyond this many comparisons, hashing pays.
  constexpr std::size_t budget = 100'000;
  std::size_t comparisons = 0;
  // The last nodes are the likeliest to be read. Fetching an attribute may change the list.
  for (std::size_t left = items_of(first).size(); left > 0 && left <= items_of(first).size(); --left) {
    const auto users =
        py::reinterpret_steal<py::object>(PyObject_GetAttr(items_of(first)[left - 1], users_name));
    if (!users) return nullptr;
    if (PyDict_Check(users.ptr()) == 0) Py_RETURN_NONE;
    const std::span<PyObject* const> readers = items_of(second);
    PyObject* user = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(users.ptr(), &position, &user, nullptr) != 0;) {
      if (std::ranges::find(readers, user) != readers.end()) Py_RETURN_TRUE;
      comparisons += readers.size();
      if (comparisons > budget) Py_RETURN_NONE;
    }
  }
  Py_RETURN_FALSE;
}

}  // namespace

void bind_live_edges(py::module_& module) {
  // Python keeps a pointer to the definition.
  static PyMethodDef definition{"live_nodes_feed",
                                reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(live_nodes_feed)),
                                METH_FASTCALL, nullptr};
  const auto users_name = py::reinterpret_steal<py::object>(PyUnicode_InternFromString("users"));
  const auto function = py::reinterpret_steal<py::object>(PyCFunction_New(&definition, users_name.ptr()));
  if (!function) throw py::error_already_set();
  module.attr(definition.ml_name) = function;
}

}  // namespace fxpart::python

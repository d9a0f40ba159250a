#pragma once

// Reads the Python objects that a torch.fx node holds. This is the hot path of every question about a live
// graph, so it uses Python's C interface, and asks `fxpart._live` about each distinct target or type once.

#include <deque>
#include <unordered_map>

#include "session.hpp"

namespace fxpart::python {

/// A name that is hashed once.
class Key {
 public:
  explicit Key(const char* name)
      : name_(py::reinterpret_steal<py::object>(PyUnicode_InternFromString(name))) {}

  [[nodiscard]] py::object attribute_of(py::handle object) const {
    PyObject* value = PyObject_GetAttr(object.ptr(), name_.ptr());
    if (value == nullptr) throw py::error_already_set();
    return py::reinterpret_steal<py::object>(value);
  }

  /// Null if the entry is absent or None.
  [[nodiscard]] py::object entry_of(py::handle dictionary) const {
    PyObject* value = PyDict_GetItem(dictionary.ptr(), name_.ptr());
    return py::reinterpret_borrow<py::object>(value == Py_None ? nullptr : value);
  }

 private:
  py::object name_;
};

/// The items of a list or tuple, valid until Python code runs. Empty for anything else.
inline std::span<PyObject* const> items_of(py::handle object) {
  if (PyTuple_Check(object.ptr()) == 0 && PyList_Check(object.ptr()) == 0) return {};
  return {PySequence_Fast_ITEMS(object.ptr()),
          static_cast<std::size_t>(PySequence_Fast_GET_SIZE(object.ptr()))};
}

/// What is wrong with one node. The converter adds which.
struct BadNode : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The views that it returns last as long as both the reader and the objects read.
class ObjectReader {
 public:
  struct Callable {
    py::object object;
    std::string name;
    bool is_operator = false;
  };

  ObjectReader() : helpers_(py::module_::import("fxpart._live")) {}

  [[nodiscard]] py::object helper(const char* name) const { return helpers_.attr(name); }

  /// A str, or else what `str()` makes of the object.
  std::string_view text(py::handle object);
  const Callable& callable(py::handle object);
  /// A str, or else the name of a class or function.
  std::string_view name(py::handle object) {
    return PyUnicode_Check(object.ptr()) != 0 ? text(object) : callable(object).name;
  }

  /// What `meta` holds as the node's result. Null if nothing.
  [[nodiscard]] py::object example(py::handle meta) const;
  ValueKind kind_of(py::handle example);
  /// With its dtype and shape.
  Value value_of(py::handle example);

  /// The stacks and `torch_fn`.
  Metadata sources_of(py::handle meta);
  void add_annotations(py::handle meta, Metadata& metadata);

 private:
  std::string_view keep(std::string text) { return kept_.emplace_back(std::move(text)); }
  SourceFrame source_frame(py::handle pair, const char* key);
  Dim dim_of(py::handle size);

  py::object helpers_;
  Key val_{"val"}, example_value_{"example_value"}, tensor_meta_{"tensor_meta"}, dtype_{"dtype"},
      shape_{"shape"};
  Key source_fn_stack_{"source_fn_stack"}, torch_fn_{"torch_fn"}, nn_module_stack_{"nn_module_stack"};
  Key stack_trace_{"stack_trace"}, custom_{"custom"};
  /// Each entry holds its key's object, so that the address is not reused.
  std::unordered_map<PyObject*, Callable> callables_;
  std::unordered_map<PyObject*, std::pair<py::object, ValueKind>> kinds_;
  std::unordered_map<PyObject*, std::pair<py::object, std::string_view>> dtypes_;
  py::dict expressions_;
  std::deque<std::string> kept_;
  std::vector<std::pair<PyObject*, PyObject*>> entries_;
  ModulePaths paths_;
};

}  // namespace fxpart::python

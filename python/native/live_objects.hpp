#pragma once

// Reads the Python objects that a torch.fx node holds. This is the hot path of every question about a live
// graph, so it uses Python's C interface, and asks `fxpart._live` about each distinct target or type once.

#include <array>
#include <deque>
#include <unordered_map>

#include "prefetch.hpp"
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

  /// A borrowed entry. Null if it is absent or None.
  [[nodiscard]] PyObject* peek(py::handle dictionary) const {
    PyObject* value = PyDict_GetItemWithError(dictionary.ptr(), name_.ptr());
    if (value == nullptr && PyErr_Occurred() != nullptr) throw py::error_already_set();
    return value == Py_None ? nullptr : value;
  }

  [[nodiscard]] py::object entry_of(py::handle dictionary) const {
    return py::reinterpret_borrow<py::object>(peek(dictionary));
  }

 private:
  py::object name_;
};

/// An attribute of torch.fx.Node. Recent releases keep these in C fields, which can be read in place.
class NodeField {
 public:
  NodeField(py::handle node_type, const char* name);

  /// A borrowed value, or null if it is not in a field.
  [[nodiscard]] PyObject* peek(py::handle node) const {
    if (!py::type::handle_of(node).is(type_with_field_)) return nullptr;
    return *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(node.ptr()) + offset_);
  }

  /// Valid as long as this and the node's attribute are.
  [[nodiscard]] PyObject* borrow(py::handle node) const {
    PyObject* value = peek(node);
    return value != nullptr ? value : fetch(node);
  }

  [[nodiscard]] py::object of(py::handle node) const {
    return py::reinterpret_borrow<py::object>(borrow(node));
  }

 private:
  [[nodiscard]] PyObject* fetch(py::handle node) const;

  /// A property may make a new object, so each value that is in no field is kept.
  mutable std::vector<py::object> fetched_;
  Key key_;
  py::handle type_with_field_;
  Py_ssize_t offset_ = 0;
};

constexpr int deepest_argument = 100;

/// Prefetches the table of a dict, or the items of a list.
inline void prefetch_contents(PyObject* object) {
  if (object == nullptr) return;
  if (PyDict_Check(object) != 0) prefetch(reinterpret_cast<PyDictObject*>(object)->ma_keys, 3);
  if (PyList_Check(object) != 0) prefetch(PySequence_Fast_ITEMS(object), 1);
}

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
  py::object helpers_ = py::module_::import("fxpart._live");
  py::object node_type_ = helpers_.attr("Node");

 public:
  struct Callable {
    py::object object;
    std::string name;
    bool is_operator = false;
  };

  const NodeField node_name{node_type_, "name"}, node_target{node_type_, "target"},
      node_meta{node_type_, "meta"}, node_args{node_type_, "_args"}, node_kwargs{node_type_, "_kwargs"},
      node_users{node_type_, "users"};
  /// Owns the paths that had to be rewritten.
  ModulePaths module_paths;

  [[nodiscard]] bool is_node(py::handle object) const {
    return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(node_type_.ptr())) != 0;
  }

  [[nodiscard]] py::object helper(const char* name) const { return helpers_.attr(name); }

  /// A str, or else what `str()` makes of the object.
  std::string_view text(py::handle object) {
    PyObject* const raw = object.ptr();
    if (PyUnicode_Check(raw) == 0 || !PyUnicode_IS_COMPACT_ASCII(raw)) return encode(object);
    return {static_cast<const char*>(PyUnicode_DATA(raw)),
            static_cast<std::size_t>(PyUnicode_GET_LENGTH(raw))};
  }
  const Callable& callable(py::handle object);
  /// A str, or else the name of a class or function.
  std::string_view name(py::handle object) {
    return PyUnicode_Check(object.ptr()) != 0 ? text(object) : callable(object).name;
  }

  Op op_of(py::handle node) {
    PyObject* const spelled = op_.borrow(node);
    for (std::size_t i = 0; i < op_names_.size(); ++i) {
      if (op_names_[i].ptr() == spelled) return static_cast<Op>(i);
    }
    return parse_op(spelled);
  }

  /// What `meta` holds as the node's result. Null if nothing.
  [[nodiscard]] py::handle example(py::handle meta) const;
  ValueKind kind_of(py::handle example);
  /// With its dtype and shape.
  Value value_of(py::handle example);
  /// As in a NodeSpec, for an example that is a tensor.
  std::optional<std::vector<std::int64_t>> strides_of(py::handle example);
  /// The name of earlier state that is the same stored tensor as `tensor`. Empty if there is none.
  std::string_view tied_name(std::string_view name, py::handle tensor);

  void add_annotations(py::handle meta, Metadata& metadata);

 private:
  std::string_view keep(std::string text) { return kept_.emplace_back(std::move(text)); }
  std::string_view encode(py::handle object);
  Op parse_op(py::handle spelled);
  Dim dim_of(py::handle size);
  std::string_view expression_of(py::handle printed);
  /// Whether it is a tensor subclass that wraps other tensors.
  bool is_subclass(py::handle tensor);
  std::int64_t inner_bytes(py::handle subclass);

  NodeField op_{node_type_, "op"};
  /// The string that each kind of node was last spelled with. Nodes share them.
  std::array<py::object, static_cast<std::size_t>(Op::output) + 1> op_names_;
  Key val_{"val"}, example_value_{"example_value"}, tensor_meta_{"tensor_meta"}, dtype_{"dtype"},
      shape_{"shape"}, stride_{"stride"};
  Key stack_trace_{"stack_trace"}, custom_{"custom"};
  /// Each entry holds its key's object, so that the address is not reused.
  std::unordered_map<PyObject*, Callable> callables_;
  std::unordered_map<PyObject*, std::pair<py::object, ValueKind>> kinds_;
  py::handle tensor_type_;
  std::unordered_map<PyObject*, std::pair<py::object, std::string_view>> dtypes_;
  std::unordered_map<PyObject*, std::pair<py::object, bool>> subclasses_;
  /// SymPy's text by expression, and then our spelling by SymPy's text.
  py::dict expressions_;
  std::unordered_map<std::string, std::string> spellings_;
  /// The first name of each stored tensor.
  py::dict stored_names_;
  std::deque<std::string> kept_;
};

}  // namespace fxpart::python

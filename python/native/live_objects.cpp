#include "live_objects.hpp"

#include <algorithm>

namespace fxpart::python {
namespace {

/// A short string's characters follow its header.
void prefetch_text(const PyObject* text) {
  __builtin_prefetch(text);
  __builtin_prefetch(reinterpret_cast<const PyASCIIObject*>(text) + 1);
}

}  // namespace

std::string_view ObjectReader::text(py::handle object) {
  if (PyUnicode_Check(object.ptr()) != 0) {
    Py_ssize_t size = 0;
    if (const char* data = PyUnicode_AsUTF8AndSize(object.ptr(), &size))
      return {data, static_cast<std::size_t>(size)};
    PyErr_Clear();
  }
  // A file name in a stack trace may hold lone surrogates.
  return keep(py::str(object).attr("encode")("utf-8", "backslashreplace").cast<std::string>());
}

const ObjectReader::Callable& ObjectReader::callable(py::handle object) {
  if (const auto known = callables_.find(object.ptr()); known != callables_.end()) return known->second;
  const py::tuple answer = helper("describe_callable")(object);
  Callable described{py::reinterpret_borrow<py::object>(object), std::string(text(answer[0])),
                     py::bool_(answer[1])};
  return callables_.emplace(object.ptr(), std::move(described)).first->second;
}

py::object ObjectReader::example(py::handle meta) const {
  for (const Key* key : {&val_, &example_value_, &tensor_meta_}) {
    if (py::object found = key->entry_of(meta)) return found;
  }
  return {};
}

ValueKind ObjectReader::kind_of(py::handle example) {
  if (!example) return ValueKind::unknown;
  const py::handle type = py::type::handle_of(example);
  if (const auto known = kinds_.find(type.ptr()); known != kinds_.end()) return known->second.second;
  const std::string name = py::str(helper("value_kind")(type));
  ValueKind kind = ValueKind::unknown;
  for (const ValueKind other : {ValueKind::tensor, ValueKind::size, ValueKind::scalar, ValueKind::object}) {
    if (name == to_string(other)) kind = other;
  }
  kinds_.try_emplace(type.ptr(), py::reinterpret_borrow<py::object>(type), kind);
  return kind;
}

Dim ObjectReader::dim_of(py::handle size) {
  if (PyLong_Check(size.ptr()) != 0) return {.size = size.cast<std::int64_t>()};
  const py::tuple answer = helper("describe_size")(size, expressions_);
  Dim dim{.expression = keep(py::str(answer[0]))};
  if (!answer[1].is_none()) dim.size = answer[1].cast<std::int64_t>();
  return dim;
}

Value ObjectReader::value_of(py::handle example) {
  Value value{.kind = kind_of(example)};
  if (value.kind != ValueKind::tensor) return value;
  const py::object dtype = dtype_.attribute_of(example);
  auto known = dtypes_.find(dtype.ptr());
  if (known == dtypes_.end()) known = dtypes_.try_emplace(dtype.ptr(), dtype, text(dtype)).first;
  value.dtype = known->second.second;
  py::object shape;
  try {
    shape = shape_.attribute_of(example);
  } catch (const py::error_already_set& error) {
    // Nested and uninitialized tensors have no shape.
    if (error.matches(PyExc_RuntimeError)) return value;
    throw;
  }
  std::vector<Dim>& dims = value.shape.emplace();
  dims.reserve(items_of(shape).size());
  for (PyObject* size : items_of(shape)) dims.push_back(dim_of(size));
  return value;
}

SourceFrame ObjectReader::source_frame(py::handle pair, const char* key) {
  const auto halves = items_of(pair);
  if (halves.size() != 2)
    throw BadNode(std::string(key) + " should hold a name and a callable, not " +
                  std::string(py::repr(pair)));
  return {text(halves[0]), name(halves[1])};
}

Metadata ObjectReader::sources_of(py::handle meta) {
  Metadata metadata;
  if (const py::object stack = source_fn_stack_.entry_of(meta)) {
    for (std::size_t i = 0; i < items_of(stack).size(); ++i)
      metadata.source_fn_stack.push_back(source_frame(items_of(stack)[i], "each entry of source_fn_stack"));
  }
  if (const py::object pair = torch_fn_.entry_of(meta)) metadata.torch_fn = source_frame(pair, "torch_fn");
  const py::object modules = nn_module_stack_.entry_of(meta);
  if (!modules) return metadata;
  if (PyDict_Check(modules.ptr()) == 0)
    throw BadNode("nn_module_stack should be a dict, not " + std::string(py::repr(modules)));
  // Every node has its own tuples and strings, so the time goes on cache misses. These passes overlap them.
  entries_.clear();
  PyObject* key = nullptr;
  PyObject* entry = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(modules.ptr(), &position, &key, &entry) != 0;) {
    prefetch_text(key);
    __builtin_prefetch(entry);
    entries_.emplace_back(key, entry);
  }
  for (const auto& frame : entries_) std::ranges::for_each(items_of(frame.second), prefetch_text);
  metadata.nn_module_stack.reserve(entries_.size());
  for (const auto& frame : entries_) {
    const auto [path, class_name] = source_frame(frame.second, "each entry of nn_module_stack");
    metadata.nn_module_stack.push_back({text(frame.first), path, class_name});
  }
  paths_.normalize(metadata.nn_module_stack);
  return metadata;
}

void ObjectReader::add_annotations(py::handle meta, Metadata& metadata) {
  if (const py::object trace = stack_trace_.entry_of(meta)) metadata.stack_trace = text(trace);
  if (const py::object custom = custom_.entry_of(meta))
    metadata.custom = keep(py::str(helper("describe_custom")(custom)));
}

}  // namespace fxpart::python

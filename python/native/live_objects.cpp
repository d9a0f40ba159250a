#include "live_objects.hpp"

#include <structmember.h>

#include <algorithm>
#include <limits>

namespace fxpart::python {

NodeField::NodeField(py::handle node_type, const char* name) : key_(name) {
  const py::object descriptor = py::getattr(node_type, name, py::none());
  if (!Py_IS_TYPE(descriptor.ptr(), &PyMemberDescr_Type)) return;
  const PyMemberDef& member = *reinterpret_cast<PyMemberDescrObject*>(descriptor.ptr())->d_member;
  if (member.type != T_OBJECT_EX && member.type != T_OBJECT) return;
  type_with_field_ = node_type;
  offset_ = member.offset;
}

PyObject* NodeField::fetch(py::handle node) const {
  return fetched_.emplace_back(key_.attribute_of(node)).ptr();
}

std::string_view ObjectReader::encode(py::handle object) {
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

Op ObjectReader::parse_op(py::handle spelled) {
  const std::string_view kind = text(spelled);
  for (const Op op :
       {Op::call_function, Op::placeholder, Op::get_attr, Op::call_module, Op::call_method, Op::output}) {
    if (kind != to_string(op)) continue;
    op_names_.at(static_cast<std::size_t>(op)) = py::reinterpret_borrow<py::object>(spelled);
    return op;
  }
  throw BadNode("'" + std::string(kind) + "' is no kind of node");
}

py::handle ObjectReader::example(py::handle meta) const {
  for (const Key* key : {&val_, &example_value_, &tensor_meta_}) {
    if (PyObject* found = key->peek(meta)) return found;
  }
  return {};
}

ValueKind ObjectReader::kind_of(py::handle example) {
  if (!example) return ValueKind::unknown;
  const py::handle type = py::type::handle_of(example);
  if (type.is(tensor_type_)) return ValueKind::tensor;
  if (const auto known = kinds_.find(type.ptr()); known != kinds_.end()) return known->second.second;
  const std::string name = py::str(helper("value_kind")(type));
  ValueKind kind = ValueKind::unknown;
  for (const ValueKind other : {ValueKind::tensor, ValueKind::size, ValueKind::scalar, ValueKind::object}) {
    if (name == to_string(other)) kind = other;
  }
  kinds_.try_emplace(type.ptr(), py::reinterpret_borrow<py::object>(type), kind);
  if (kind == ValueKind::tensor) tensor_type_ = type;
  return kind;
}

std::string_view ObjectReader::expression_of(py::handle printed) {
  const auto [entry, is_new] = spellings_.try_emplace(std::string(text(printed)));
  if (is_new) entry->second = normalize_expression(entry->first);
  return entry->second;
}

bool ObjectReader::is_subclass(py::handle tensor) {
  const py::handle type = py::type::handle_of(tensor);
  auto known = subclasses_.find(type.ptr());
  if (known == subclasses_.end()) {
    const bool wraps_tensors = py::bool_(helper("wraps_tensors")(type));
    known =
        subclasses_.try_emplace(type.ptr(), py::reinterpret_borrow<py::object>(type), wraps_tensors).first;
  }
  return known->second.second;
}

std::int64_t ObjectReader::inner_bytes(py::handle subclass) {
  std::int64_t total = 0;
  for (const py::handle inner : py::list(helper("inner_tensors")(subclass))) {
    const std::optional<std::int64_t> bytes = value_of(inner).known_bytes();
    if (!bytes) return 0;
    total += std::min(*bytes, std::numeric_limits<std::int64_t>::max() - total);
  }
  return total;
}

std::string_view ObjectReader::tied_name(std::string_view name, py::handle tensor) {
  if (kind_of(tensor) != ValueKind::tensor) return {};
  const py::object place = helper("stored_place")(tensor);
  if (place.is_none()) return {};
  const std::string_view first =
      text(stored_names_.attr("setdefault")(place, py::str(name.data(), name.size())));
  return first == name ? std::string_view() : first;
}

Dim ObjectReader::dim_of(py::handle size) {
  if (PyLong_Check(size.ptr()) != 0) return {.size = size.cast<std::int64_t>()};
  const py::tuple answer = helper("describe_size")(size, expressions_);
  Dim dim{.expression = expression_of(answer[0])};
  if (!answer[1].is_none()) dim.size = answer[1].cast<std::int64_t>();
  return dim;
}

std::optional<std::vector<std::int64_t>> ObjectReader::strides_of(py::handle example) {
  std::vector<std::int64_t> strides;
  try {
    // ShapeProp's record has a tuple in place of the method.
    const py::object stride = stride_.attribute_of(example);
    for (const py::handle step : PyCallable_Check(stride.ptr()) != 0 ? stride() : stride)
      strides.push_back(dim_of(step).size.value_or(-1));
  } catch (const py::error_already_set& error) {
    // Some sparse and nested tensors have none.
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) throw;
    return std::nullopt;
  }
  return strides;
}

Value ObjectReader::value_of(py::handle example) {
  Value value{.kind = kind_of(example)};
  if (value.kind == ValueKind::size || value.kind == ValueKind::scalar)
    value.expression = expression_of(helper("describe_symbolic")(example, expressions_));
  if (value.kind != ValueKind::tensor) return value;
  value.is_subclass = is_subclass(example);
  if (value.is_subclass) value.inner_bytes = inner_bytes(example);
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

void ObjectReader::add_annotations(py::handle meta, Metadata& metadata) {
  if (const py::object trace = stack_trace_.entry_of(meta)) metadata.stack_trace = text(trace);
  if (const py::object custom = custom_.entry_of(meta))
    metadata.custom = keep(py::str(helper("describe_custom")(custom)));
}

}  // namespace fxpart::python

#include "session.hpp"

#include <exception>
#include <unordered_map>
#include <variant>

namespace fxpart::python {
namespace {

py::object call_with(py::handle function, py::handle argument) {
  return checked(PyObject_CallOneArg(function.ptr(), argument.ptr()));
}

/// Makes the Python objects of one description.
class ResultWrapper {
 public:
  ResultWrapper(const Session& session, py::handle asked) : session_(session), asked_(asked) {}

  py::object wrap(const fields::Datum& value) { return std::visit(*this, value.held); }

  py::object operator()(std::monostate /*none*/) const { return py::none(); }
  py::object operator()(bool flag) const { return py::bool_(flag); }
  py::object operator()(std::int64_t number) const { return py::int_(number); }
  py::object operator()(double number) const { return py::float_(number); }
  py::object operator()(std::string_view text) const { return to_str(text); }
  py::object operator()(Node node) const { return session_.wrap(node); }
  py::object operator()(fields::NodeName name) const {
    return session_.wrap(session_.graph().find(name.text));
  }
  py::object operator()(fields::SourceName name) const {
    const py::object text = to_str(name.text);
    return asked_ ? py::object(asked_[text]) : text;
  }

  py::object operator()(std::span<const Node> nodes) const {
    py::list result(nodes.size());
    Py_ssize_t position = 0;
    for (const Node node : nodes)
      PyList_SET_ITEM(result.ptr(), position++, session_.wrap(node).release().ptr());
    return result;
  }

  py::object operator()(const fields::List& list) {
    py::list items;
    list.for_each([&](const fields::Datum& item) {
      if (PyList_Append(items.ptr(), wrap(item).ptr()) != 0) throw py::error_already_set();
    });
    return list.is_tuple ? py::object(py::tuple(items)) : items;
  }

  py::object operator()(const std::shared_ptr<const fields::Record>& record) {
    std::vector<const fields::Field*> members;
    members.reserve(record->fields.size());
    add_members(*record, members);
    if (record->is_annotation) return wrap(members.front()->value);
    if (!record->python_class.empty()) return instance(record->python_class, members);
    py::dict entries;
    for (const fields::Field* member : members) entries[to_str(name_of(*member))] = wrap(member->value);
    return entries;
  }

 private:
  static std::string_view name_of(const fields::Field& field) {
    return field.python_name.empty() ? field.name : field.python_name;
  }

  static void add_members(const fields::Record& record, std::vector<const fields::Field*>& members) {
    for (const fields::Field& field : record.fields) {
      if (field.audience == fields::Field::Audience::group) {
        add_members(*std::get<std::shared_ptr<const fields::Record>>(field.value.held), members);
      } else if (field.audience != fields::Field::Audience::json) {
        members.push_back(&field);
      }
    }
  }

  py::object instance(std::string_view class_name, std::span<const fields::Field* const> members) {
    const py::tuple names(members.size());
    const py::tuple values(members.size());
    Py_ssize_t position = 0;
    for (const fields::Field* member : members) {
      PyTuple_SET_ITEM(names.ptr(), position, interned(name_of(*member)).inc_ref().ptr());
      PyTuple_SET_ITEM(values.ptr(), position, wrap(member->value).release().ptr());
      ++position;
    }
    const py::object type = class_name == "SourcePartition" ? session_.partition_class()
                                                            : py::object(package_.attr(interned(class_name)));
    return checked(PyObject_Vectorcall(type.ptr(), PySequence_Fast_ITEMS(values.ptr()), 0, names.ptr()));
  }

  /// Python matches an interned keyword by its address. The names of classes and their fields are literals.
  py::handle interned(std::string_view name) {
    py::object& text = names_[name];
    if (!text) text = checked(PyUnicode_InternFromString(std::string(name).c_str()));
    return text;
  }

  const Session& session_;
  py::handle asked_;
  py::object package_ = py::module_::import("fxpart");
  std::unordered_map<std::string_view, py::object> names_;
};

}  // namespace

py::object checked(PyObject* result) {
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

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

void prepare_to_throw() { const std::exception_ptr none = std::current_exception(); }

void warn(std::span<const std::string> messages) {
  for (const std::string& message : messages)
    py::module_::import("fxpart._errors").attr("warn")(to_str(message));
}

Session::Session(py::handle owner, const Session* other)
    : owner_(owner),
      core_(owner.attr("_core").cast<std::shared_ptr<Core>>()),
      node_at_(owner.attr("_node_at")),
      other_(other) {}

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
  const auto selection = read_options<ModuleSelection>(filter_fn.attr("_texts")());
  warn(selection.warnings(graph(), context()));
  return {selection.filter(context())};
}

bool Session::ask(py::handle predicate, Node node) const {
  return py::bool_(call_with(predicate, wrap(node)));
}

py::object Session::wrap(Node node) const {
  if (!node) return py::none();
  if (other_ != nullptr && !graph().contains(node)) return other_->wrap(node);
  if (PyList_CheckExact(node_at_.ptr()) == 0) return call_with(node_at_, py::int_(node.index()));
  PyObject* live = PyList_GetItem(node_at_.ptr(), static_cast<Py_ssize_t>(node.index()));
  if (live == nullptr) throw py::error_already_set();
  return py::reinterpret_borrow<py::object>(live);
}

py::object Session::wrap(const fields::Datum& value, py::handle asked) const {
  return ResultWrapper(*this, asked).wrap(value);
}

py::object Session::attach_table(py::object report, std::function<std::string()> table) const {
  // The result's nodes point into the graph, so the function keeps that too.
  report.attr("_table") =
      py::cpp_function([core = core_, print = std::move(table)] { return to_str(print()); });
  return report;
}

}  // namespace fxpart::python

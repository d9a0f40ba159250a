#pragma once

// What the bindings share: a graph as Python holds it, and the passage of nodes and results to and fro.

#include <pybind11/pybind11.h>

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fxpart/fxpart.hpp"

namespace fxpart::python {

namespace py = pybind11;

/// A graph, and the context in which every question about it is asked. Neither ever changes.
struct Core {
  Graph graph;
  Context context;
};

/// Bytes that are not UTF-8 become escapes, so that no name can make a result unreadable.
py::str to_str(std::string_view text);
std::vector<std::string> to_strings(py::handle texts);
std::vector<Source> to_sources(py::handle texts);

/// Runs `work` while other Python threads run too, unless it calls back into Python: waiting for the GIL at
/// every node would be slow.
template <class Work>
auto without_gil(const Work& work, bool calls_python = false) {
  std::optional<py::gil_scoped_release> released;
  if (!calls_python) released.emplace();
  return work();
}

/// Issues each as an `fxpart.GraphWarning`.
void warn(std::span<const std::string> messages);

struct Filter {
  NodeFilter test;
  bool calls_python = false;
};

/// One question about a `Graph` or a `Snapshot` of the Python package. Its nodes are that object's.
class Session {
 public:
  explicit Session(py::handle owner);

  [[nodiscard]] const Graph& graph() const { return core_->graph; }
  [[nodiscard]] const Context& context() const { return core_->context; }

  /// These take nodes or their names, and raise for a node of another graph.
  [[nodiscard]] Node node(py::handle node) const;
  [[nodiscard]] std::vector<Node> nodes(py::handle nodes) const;
  /// Takes None, a function or a ModuleSelection. The result must not outlive the session.
  [[nodiscard]] Filter filter(py::handle filter_fn) const;
  /// What a Python function says of a node.
  [[nodiscard]] bool ask(py::handle predicate, Node node) const;

  /// A null node is None.
  [[nodiscard]] py::object wrap(Node node) const;
  [[nodiscard]] py::object wrap(const Region& region) const { return make_region("Region", region); }
  [[nodiscard]] py::object wrap(const Ordering& ordering) const;
  [[nodiscard]] static py::object wrap(std::string_view text) { return to_str(text); }
  [[nodiscard]] static py::object wrap(const std::string& text) { return to_str(text); }
  [[nodiscard]] static py::object wrap(const py::object& object) { return object; }
  template <std::integral Number>
  [[nodiscard]] static py::object wrap(Number number) {
    return py::cast(number);
  }
  template <class Item>
  [[nodiscard]] py::object wrap(const std::vector<Item>& items) const {
    return list(items, [&](const Item& item) { return wrap(item); });
  }

  template <std::ranges::sized_range Items, class Wrap>
  [[nodiscard]] static py::object list(const Items& items, const Wrap& wrap_item) {
    py::list result(std::ranges::size(items));
    Py_ssize_t position = 0;
    for (const auto& item : items) PyList_SET_ITEM(result.ptr(), position++, wrap_item(item).release().ptr());
    return result;
  }

  /// A class of `fxpart._results`.
  [[nodiscard]] py::object type(const char* name) const { return results_.attr(name); }

  /// An instance of that class, from its fields in order.
  template <class... Fields>
  [[nodiscard]] py::object make(const char* name, const Fields&... fields) const {
    return call(type(name), {wrap(fields)...});
  }
  template <class... Fields>
  [[nodiscard]] py::object make_region(const char* name, const Region& region, const Fields&... more) const {
    return make(name, region.nodes, region.input_nodes, region.output_nodes, region.params, more...);
  }
  [[nodiscard]] static py::object call(py::handle function, std::initializer_list<py::object> arguments);

  /// Makes `str(report)` the command's table of `result`.
  template <class Result>
  [[nodiscard]] py::object with_table(py::object report, Result result) const {
    return attach_table(std::move(report), [kept = std::move(result)] { return to_text(kept); });
  }

 private:
  [[nodiscard]] py::object attach_table(py::object report, std::function<std::string()> table) const;

  py::handle owner_;
  std::shared_ptr<Core> core_;
  /// A list of live nodes by id, or else a function that makes the node of an id.
  py::object node_at_;
  py::object results_;
};

/// Each takes a path as bytes or JSON as str. A preset may also be a name.
Context read_context(py::handle options);
Preset read_preset(py::handle preset);
SupportRules read_support(py::handle support);

void bind_graph(py::module_& module);
void bind_live(py::module_& module);
void bind_sources(py::module_& module);
void bind_matches(py::module_& module);
void bind_splits(py::module_& module);
void bind_inspection(py::module_& module);

}  // namespace fxpart::python

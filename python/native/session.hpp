#pragma once

// What the bindings share: a graph as Python holds it, and the passage of nodes and results to and fro.

#include <pybind11/pybind11.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fxpart/fields.hpp"
#include "fxpart/fxpart.hpp"

namespace fxpart::python {

namespace py = pybind11;

/// A graph, and the context in which every question about it is asked. Neither ever changes.
struct Core {
  Graph graph;
  Context context;
};

/// Takes over the new reference that a function of the C interface returned, or throws the error that it set.
py::object checked(PyObject* result);
/// Bytes that are not UTF-8 become escapes, so that no name can make a result unreadable.
py::str to_str(std::string_view text);
std::vector<std::string> to_strings(py::handle texts);
std::vector<Source> to_sources(py::handle texts);

/// The C++ runtime allocates a thread's record of exceptions on first use, and aborts if it cannot. This
/// makes that happen while there is still memory.
void prepare_to_throw();

/// Runs `work` while other Python threads run too, unless it calls back into Python: waiting for the GIL at
/// every node would be slow.
template <class Work>
auto without_gil(const Work& work, bool calls_python = false) {
  prepare_to_throw();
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
  /// `other` wraps the nodes of a second graph, for a result that spans two.
  explicit Session(py::handle owner, const Session* other = nullptr);

  [[nodiscard]] const Graph& graph() const { return core_->graph; }
  [[nodiscard]] const Context& context() const { return core_->context; }

  /// These take nodes or their names, and raise for a node of another graph.
  [[nodiscard]] Node node(py::handle node) const;
  [[nodiscard]] std::vector<Node> nodes(py::handle nodes) const;
  /// Takes None, a function or a ModuleSelection. The result must not outlive the session.
  [[nodiscard]] Filter filter(py::handle filter_fn) const;
  /// What a Python function says of a node.
  [[nodiscard]] bool ask(py::handle predicate, Node node) const;

  /// The class of the graph's source partitions. A live graph's are PyTorch's too.
  [[nodiscard]] py::object partition_class() const { return owner_.attr("_partition_class"); }

  /// A null node is None.
  [[nodiscard]] py::object wrap(Node node) const;
  /// Makes each record an instance of the package's class of that name, with its fields as keywords. `asked`
  /// maps the text of each source to the object that was asked for.
  [[nodiscard]] py::object wrap(const fields::Datum& value, py::handle asked = {}) const;

  /// Wraps a result whose class is a `Report`, and makes `str()` of it the command's table.
  template <class Result>
  [[nodiscard]] py::object report(Result result, py::handle asked = {}) const {
    py::object wrapped = wrap(result, asked);
    return attach_table(std::move(wrapped), [kept = std::move(result)] { return to_text(kept); });
  }

 private:
  [[nodiscard]] py::object attach_table(py::object report, std::function<std::string()> table) const;

  py::handle owner_;
  std::shared_ptr<Core> core_;
  /// A list of live nodes by id, or else a function that makes the node of an id.
  py::object node_at_;
  const Session* other_;
};

/// None leaves a number as it is.
void read_option(py::handle given, std::size_t& number);
void read_option(py::handle given, bool& flag);
void read_option(py::handle given, std::vector<std::string>& texts);

/// Takes each option that `given` names. The others keep their defaults.
template <class Options>
Options read_options(const py::dict& given) {
  Options options;
  fields::for_each_option(options, [&](const char* name, auto& option) {
    if (given.contains(name)) read_option(given[name], option);
  });
  return options;
}

/// Throws QueryError for a limit above its maximum.
Limits read_limits(py::handle given);
/// Each takes a path as bytes or JSON as str. A preset or a recipe may also be a name.
Context read_context(py::handle options);
Preset read_preset(py::handle preset);
Recipe read_recipe(py::handle recipe);
SupportRules read_support(py::handle support);
/// Takes None, a path as bytes, or pairs of a node and its seconds.
std::optional<std::vector<CallTime>> read_times(const Session& session, py::handle given);

void bind_graph(py::module_& module);
void bind_programs(py::module_& module);
void bind_live(py::module_& module);
void bind_live_rewrites(py::module_& module);
void bind_sources(py::module_& module);
void bind_matches(py::module_& module);
void bind_rewrites(py::module_& module);
void bind_splits(py::module_& module);
void bind_costs(py::module_& module);
void bind_inspection(py::module_& module);
void bind_timing(py::module_& module);

}  // namespace fxpart::python

// Converts a torch.fx graph, and the graphs nested in it, into a Graph.

#include <algorithm>
#include <map>
#include <memory_resource>
#include <unordered_set>

#include "live_objects.hpp"

namespace fxpart::python {
namespace {

/// How much of a graph a question needs.
struct Detail {
  /// Constant arguments, dtypes, shapes, stack traces and schemas. Source partitions read none of them.
  bool is_full = true;
  /// Whether a traced call, which has no record of its source, is made its own source.
  bool infers_sources = true;
};

/// One torch.fx graph.
struct Scope {
  GraphBuilder builder;
  py::object graph;
  /// What its `get_attr` and `call_module` targets are looked up in. May be None.
  py::object module;
  std::string path;
  std::vector<py::object> nodes{};
  /// Parallel to `nodes`.
  std::vector<std::string_view> names{};
  std::unordered_set<std::string_view> nested{};
};

class Converter {
 public:
  Converter(Context& context, Detail detail, py::handle states)
      : context_(context),
        detail_(detail),
        states_(states),
        node_type_(reader_.helper("Node")),
        ids_(&arena_) {}

  Graph run(py::handle graph, py::handle module, Provenance provenance) {
    GraphBuilder builder(context_.limits);
    convert(
        {builder, py::reinterpret_borrow<py::object>(graph), py::reinterpret_borrow<py::object>(module), ""});
    return builder.build(std::move(provenance));
  }

  [[nodiscard]] bool has_inferred_sources() const { return !inferred_.empty(); }

  /// The live nodes, by their ids in `graph`.
  [[nodiscard]] py::list live_nodes(const Graph& graph) const {
    py::list result(graph.size());
    for (const Subgraph& subgraph : graph.subgraphs()) {
      const Scope& scope = scopes_.at(subgraph.path);
      // The builder keeps the order unless a pass has left a node before its inputs.
      std::unordered_map<std::string_view, std::size_t> by_name;
      for (std::size_t i = 0; i < subgraph.nodes.size(); ++i) {
        const Node node = subgraph.nodes[i];
        const bool is_in_place = node.name() == scope.names[i];
        if (!is_in_place && by_name.empty()) {
          for (std::size_t j = 0; j < scope.names.size(); ++j) by_name.emplace(scope.names[j], j);
        }
        const py::object& live = scope.nodes[is_in_place ? i : by_name.at(node.name())];
        PyList_SET_ITEM(result.ptr(), static_cast<Py_ssize_t>(node.index()), live.inc_ref().ptr());
      }
    }
    return result;
  }

 private:
  void convert(Scope fresh) {
    const std::string path = fresh.path;
    const auto [entry, is_new] = scopes_.emplace(path, std::move(fresh));
    if (!is_new) throw BadNode("two nested graphs have the path '" + path + "'");
    Scope& scope = entry->second;
    const py::list nodes(scope.graph.attr("nodes"));
    scope.nodes.reserve(nodes.size());
    scope.names.reserve(nodes.size());
    ids_.reserve(ids_.size() + nodes.size());
    for (const py::handle node : nodes) {
      scope.nodes.push_back(py::reinterpret_borrow<py::object>(node));
      scope.names.push_back(reader_.text(held_.emplace_back(name_.attribute_of(node))));
      try {
        add(scope, node, scope.names.back());
      } catch (const BadNode& error) {
        std::string place = std::string("node '").append(scope.names.back()).append("'");
        if (!path.empty()) place.append(" of graph '").append(path).append("'");
        throw InputError(InputError::Kind::invalid, std::move(place), error.what());
      }
    }
  }

  Op op_of(py::handle node) {
    const py::object object = op_.attribute_of(node);
    const std::string_view text = reader_.text(object);
    for (const Op op :
         {Op::call_function, Op::placeholder, Op::get_attr, Op::call_module, Op::call_method, Op::output}) {
      if (text == to_string(op)) return op;
    }
    throw BadNode("'" + std::string(text) + "' is no kind of node");
  }

  void add(Scope& scope, py::handle node, std::string_view name) {
    const py::object meta = meta_.attribute_of(node);
    if (PyDict_Check(meta.ptr()) == 0) throw BadNode("its meta is not a dict");
    const py::object target = target_.attribute_of(node);
    NodeSpec spec{.name = name, .op = op_of(node), .target = reader_.name(target)};
    const bool is_call = spec.op >= Op::call_function && spec.op <= Op::call_module;
    // Only PyTorch's own answers put other nodes in a partition.
    if (is_call || detail_.is_full || !detail_.infers_sources) spec.meta = reader_.sources_of(meta);
    py::object example = reader_.example(meta);
    if (spec.op == Op::placeholder) {
      if (scope.path.empty()) spec.state = state_of_placeholder(name, example);
    } else if (spec.op == Op::get_attr) {
      describe_attribute(scope, target, spec, example);
    } else {
      add_arguments(scope, node, spec);
    }
    spec.value = detail_.is_full ? reader_.value_of(example) : Value{.kind = reader_.kind_of(example)};
    if (detail_.is_full) reader_.add_annotations(meta, spec.meta);
    if (spec.op == Op::call_module) {
      describe_layer(scope, node, target, spec);
    } else if (spec.op == Op::call_method || spec.op == Op::call_function) {
      describe_function(node, target, spec);
    }
    ids_.insert_or_assign(node.ptr(), std::get<NodeId>(scope.builder.add(std::move(spec)).variant()));
  }

  /// Without a signature, the names that export gives to lifted state tell. It comes before all other inputs.
  State state_of_placeholder(std::string_view name, py::handle example) {
    if (!states_.is_none()) {
      PyObject* entry = PyDict_GetItem(states_.ptr(), held_.back().ptr());
      if (entry == nullptr) return {};
      return {state_kind(items_of(entry)[0]), reader_.text(items_of(entry)[1])};
    }
    if (is_past_state_ || name.starts_with("obj_") || name.starts_with("token")) return {};
    if (reader_.kind_of(example) == ValueKind::tensor) {
      if (name.starts_with("p_")) return {StateKind::parameter};
      if (name.starts_with("b_")) return {StateKind::buffer};
      for (const std::string_view prefix : {"c_", "_prop_tensor_constant", "_lifted_tensor_constant"}) {
        if (name.starts_with(prefix)) return {StateKind::constant};
      }
    }
    is_past_state_ = true;
    return {};
  }

  StateKind state_kind(py::handle name) {
    for (const StateKind kind : {StateKind::parameter, StateKind::buffer, StateKind::constant}) {
      if (reader_.text(name) == to_string(kind)) return kind;
    }
    return StateKind::attribute;
  }

  void describe_attribute(Scope& scope, py::handle target, NodeSpec& spec, py::object& example) {
    if (!detail_.is_full && reader_.kind_of(example) == ValueKind::tensor) return;
    const py::tuple found = reader_.helper("find_attribute")(scope.module, target);
    const py::object object = found[1];
    if (reader_.text(found[0]) != "graph") {
      spec.state.kind = state_kind(found[0]);
      if (!example && !object.is_none()) example = object;
    } else if (scope.nested.insert(reader_.text(held_.emplace_back(py::str(target)))).second) {
      const std::string path = (scope.path.empty() ? "" : scope.path + ".") + std::string(spec.target);
      convert({scope.builder.nested(spec.target), object.attr("graph"), object, path});
    }
  }

  void infer_source(py::handle node, NodeSpec& spec, std::string_view callable) {
    if (!detail_.infers_sources || spec.meta.torch_fn || !spec.meta.source_fn_stack.empty()) return;
    spec.meta.source_fn_stack.push_back({spec.name, callable});
    inferred_.insert(node.ptr());
  }

  void describe_layer(const Scope& scope, py::handle node, py::handle target, NodeSpec& spec) {
    // The input check of an unlifted module has the stack of whichever call follows it.
    if (spec.target == "_guards_fn") {
      spec.meta = {};
      return;
    }
    const py::object layer = py::tuple(reader_.helper("find_attribute")(scope.module, target))[1];
    if (layer.is_none()) return;
    const std::string_view class_name = reader_.callable(py::type::handle_of(layer)).name;
    std::vector<ModuleFrame>& stack = spec.meta.nn_module_stack;
    // A pass that inserts a layer gives it no stack, or a neighbour's.
    if (stack.empty() || stack.back().class_name != class_name)
      stack.push_back({spec.name, spec.target, class_name});
    if (py::getattr(layer, "inplace", py::none()).ptr() == Py_True) spec.kwargs.emplace_back("inplace", true);
    infer_source(node, spec, class_name);
  }

  void describe_function(py::handle node, py::handle target, NodeSpec& spec) {
    if (spec.op == Op::call_function && reader_.callable(target).is_operator) {
      if (detail_.is_full) name_arguments(target, spec);
      return;
    }
    // Export's own arithmetic on sizes, and its picking of results, come from no call of the model.
    if (spec.value.kind == ValueKind::size || spec.value.kind == ValueKind::scalar) return;
    if (spec.target == "_operator.getitem") {
      const py::object args = args_.attribute_of(node);
      const py::handle from = items_of(args).empty() ? py::handle() : items_of(args).front();
      if (from && is_node(from) && !inferred_.contains(from.ptr()) && op_of(from) == Op::call_function)
        return;
    }
    infer_source(node, spec, spec.target);
  }

  /// An operator that is not built in brings its own schema, so its writes are known. Returns the schema's
  /// parameters if it was added.
  std::vector<SchemaArgument> add_schema(py::handle target) {
    const py::object text = reader_.helper("describe_schema")(target);
    if (text.is_none()) return {};
    try {
      const Schema schema = Schema::parse(reader_.text(text));
      if (context_.schemas.find(schema.name)) return {};
      context_.schemas.add(schema);
      return schema.arguments;
    } catch (const InputError&) {
      // It is then one of the result's unknown operators.
      return {};
    }
  }

  void name_arguments(py::handle target, NodeSpec& spec) {
    const auto [entry, is_new] = added_schemas_.try_emplace(target.ptr());
    if (is_new) entry->second = add_schema(target);
    for (std::size_t i = 0; i < std::min(spec.args.size(), entry->second.size()); ++i)
      spec.arg_names.emplace_back(entry->second[i].name);
  }

  void add_arguments(Scope& scope, py::handle node, NodeSpec& spec) {
    // The operands of a nested graph are counted, constants included.
    const bool keeps_constants = detail_.is_full || !scope.nested.empty();
    spec.args = list_of(scope, args_.attribute_of(node), keeps_constants, 0);
    spec.kwargs = dict_of(scope, kwargs_.attribute_of(node), keeps_constants, 0);
  }

  [[nodiscard]] bool is_node(py::handle object) const {
    return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(node_type_.ptr())) != 0;
  }

  Argument::List list_of(Scope& scope, py::handle sequence, bool keeps_constants, int depth) {
    Argument::List items;
    for (std::size_t i = 0; i < items_of(sequence).size(); ++i) {
      Argument item = argument_of(scope, items_of(sequence)[i], keeps_constants, depth + 1);
      if (!keeps_constants && item.is_none()) continue;
      if (items.empty()) items.reserve(items_of(sequence).size() - i);
      items.push_back(std::move(item));
    }
    return items;
  }

  Argument::Dict dict_of(Scope& scope, py::handle dictionary, bool keeps_constants, int depth) {
    Argument::Dict entries;
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(dictionary.ptr(), &position, &key, &value) != 0;) {
      Argument item = argument_of(scope, value, keeps_constants, depth + 1);
      if (keeps_constants || !item.is_none()) entries.emplace_back(reader_.text(key), std::move(item));
    }
    return entries;
  }

  Argument argument_of(Scope& scope, py::handle object, bool keeps_constants, int depth) {
    constexpr int deepest = 100;
    if (depth > deepest) throw BadNode("its arguments are nested too deep");
    PyObject* const raw = object.ptr();
    if (PyTuple_Check(raw) != 0 || PyList_Check(raw) != 0) {
      Argument::List items = list_of(scope, object, keeps_constants, depth);
      return keeps_constants || !items.empty() ? Argument::list(std::move(items)) : Argument();
    }
    if (PyLong_Check(raw) == 0 && is_node(object)) return reference(scope, object);
    if (PyDict_Check(raw) != 0) return Argument::dict(dict_of(scope, object, keeps_constants, depth));
    if (PySlice_Check(raw) != 0) {
      const py::tuple bounds = py::make_tuple(object.attr("start"), object.attr("stop"), object.attr("step"));
      if (std::ranges::any_of(items_of(bounds), [&](PyObject* bound) { return is_node(bound); }))
        return argument_of(scope, bounds, keeps_constants, depth);
    }
    return keeps_constants ? constant_of(object) : Argument();
  }

  Argument reference(Scope& scope, py::handle node) {
    if (const auto known = ids_.find(node.ptr()); known != ids_.end()) return known->second;
    const py::object name = name_.attribute_of(node);
    if (!scope.graph.is(py::object(node.attr("graph"))) || py::bool_(node.attr("_erased")))
      throw BadNode("it reads '" + std::string(reader_.text(name)) +
                    "', which is erased or in another graph");
    return scope.builder.reference(reader_.text(name));
  }

  Argument constant_of(py::handle object) {
    PyObject* const raw = object.ptr();
    if (raw == Py_None) return {};
    if (PyBool_Check(raw)) return raw == Py_True;
    if (PyFloat_Check(raw) != 0) return PyFloat_AS_DOUBLE(raw);
    if (PyUnicode_Check(raw) != 0) return std::string(reader_.text(object));
    if (PyLong_Check(raw) != 0) {
      int overflow = 0;
      const std::int64_t number = PyLong_AsLongLongAndOverflow(raw, &overflow);
      if (overflow == 0) return number;
    }
    return Literal{std::string(reader_.text(reader_.helper("describe_constant")(object)))};
  }

  Context& context_;
  Detail detail_;
  /// The signature's state by placeholder name, or None.
  py::handle states_;
  bool is_past_state_ = false;
  ObjectReader reader_;
  py::object node_type_;
  Key name_{"name"}, op_{"op"}, target_{"target"}, args_{"_args"}, kwargs_{"_kwargs"}, meta_{"meta"};
  std::map<std::string, Scope> scopes_;
  /// Strings that views point into.
  std::vector<py::object> held_;
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_map<PyObject*, NodeId> ids_;
  std::unordered_set<PyObject*> inferred_;
  std::unordered_map<PyObject*, std::vector<SchemaArgument>> added_schemas_;
};

Provenance read_provenance(py::handle program) {
  Provenance provenance{.torch_version = py::str(program.attr("torch_version")),
                        .dialect = py::str(program.attr("dialect"))};
  const py::object mutations = program.attr("mutations");
  if (mutations.is_none()) return provenance;
  provenance.mutations.emplace();
  for (const py::handle pair : mutations) {
    std::vector<std::string> names = to_strings(pair);
    provenance.mutations->push_back({std::move(names.at(0)), std::move(names.at(1))});
  }
  return provenance;
}

/// Returns the graph, its live nodes by id, and whether any source was inferred.
py::tuple convert_program(py::handle program, py::handle options, bool is_full, bool infers_sources) {
  auto core = std::make_shared<Core>(Core{{}, read_context(options)});
  const py::object states = program.attr("states");
  Converter converter(core->context, {is_full, infers_sources}, states);
  core->graph = converter.run(program.attr("graph"), program.attr("module"), read_provenance(program));
  return py::make_tuple(core, converter.live_nodes(core->graph), converter.has_inferred_sources());
}

}  // namespace

void bind_live(py::module_& module) { module.def("convert", convert_program); }

}  // namespace fxpart::python

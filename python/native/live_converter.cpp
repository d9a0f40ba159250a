#include "live_converter.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <memory_resource>
#include <unordered_set>

#include "live_sources.hpp"

namespace fxpart::python {
namespace {

/// One torch.fx graph.
struct Scope {
  GraphBuilder builder;
  py::object graph;
  /// What its `get_attr` and `call_module` targets are looked up in. May be None.
  py::object module;
  std::string path;
  /// Holds every node of `graph`.
  py::list all_nodes{};
  /// Those that were converted.
  std::vector<py::handle> nodes{};
  /// Parallel to `nodes`.
  std::vector<std::string_view> names{};
  std::unordered_set<std::string_view> nested{};
  /// `NodeSpec::storage` by node.
  py::dict storages{};
  /// What the nodes that are left out read. The output node reads it in their place.
  Argument::List escaping{};
};

/// A node that waits for its block to fill.
struct Pending {
  py::handle node;
  Excerpt::Entry* use;
};

class Converter {
 public:
  Converter(Context& context, Detail detail, py::handle states)
      : context_(context), detail_(detail), states_(states), ids_(&arena_) {}

  Conversion run(py::handle graph, py::handle module, Provenance provenance) {
    GraphBuilder builder(context_.limits, context_.cancellation);
    add_scope(
        {builder, py::reinterpret_borrow<py::object>(graph), py::reinterpret_borrow<py::object>(module), ""});
    const Graph built = builder.build(std::move(provenance));
    return {built, live_nodes(built), !inferred_.empty(), std::move(excerpt_)};
  }

 private:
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
        const py::handle live = scope.nodes[is_in_place ? i : by_name.at(node.name())];
        PyList_SET_ITEM(result.ptr(), static_cast<Py_ssize_t>(node.index()), live.inc_ref().ptr());
      }
    }
    return result;
  }

  void add_scope(Scope fresh) {
    const std::string path = fresh.path;
    const auto [entry, is_new] = scopes_.emplace(path, std::move(fresh));
    if (!is_new) throw BadNode("two nested graphs have the path '" + path + "'");
    Scope& scope = entry->second;
    const py::list& nodes = scope.all_nodes = py::list(scope.graph.attr("nodes"));
    if (detail_.is_full) scope.storages = effects_.attr("number_storages")(scope.graph, scope.module);
    if (path.empty() && detail_.screen != nullptr)
      excerpt_ = Excerpt::choose(nodes, *detail_.screen, {!detail_.infers_sources, detail_.keeps_boundaries},
                                 reader_);
    Excerpt* const excerpt = path.empty() && excerpt_ ? &*excerpt_ : nullptr;
    const std::size_t expected = excerpt != nullptr ? excerpt->needed_count() : nodes.size();
    ids_.reserve(ids_.size() + expected);
    scope.nodes.reserve(expected);
    scope.names.reserve(expected);
    SourceReader sources(reader_);
    std::vector<Pending> block;
    Excerpt::Entry all{.extent = Extent::whole};
    for (std::size_t i = 0; i < items_of(nodes).size(); ++i) {
      const py::handle node = items_of(nodes)[i];
      Excerpt::Entry& use = excerpt != nullptr ? (*excerpt)[i] : all;
      if (use.extent != Extent::omitted || use.op == Op::placeholder) block.push_back({node, &use});
      if (block.size() == SourceReader::block_size) add_block(scope, sources, block);
    }
    add_block(scope, sources, block);
  }

  /// Starts loading what converting the block will read.
  void fetch_block(SourceReader& sources, std::span<const Pending> block) {
    std::array<PyObject*, SourceReader::block_size> metas{};
    std::array<PyObject*, SourceReader::block_size> with_sources{};
    for (std::size_t i = 0; i < block.size(); ++i) {
      const auto [node, use] = block[i];
      prefetch(reader_.node_name.peek(node), 2);
      if (use->extent == Extent::stand_in) continue;
      prefetch(metas.at(i) = reader_.node_meta.borrow(node), 1);
      if (use->extent != Extent::omitted) with_sources.at(i) = metas.at(i);
    }
    std::ranges::for_each(metas, prefetch_contents);
    sources.fetch(with_sources);
    for (PyObject* meta : metas) {
      if (meta != nullptr && PyDict_Check(meta) != 0) prefetch(reader_.example(meta).ptr(), 1);
    }
    sources.fetch_details(detail_.screen);
  }

  /// Empties `block`.
  void add_block(Scope& scope, SourceReader& sources, std::vector<Pending>& block) {
    fetch_block(sources, block);
    for (std::size_t i = 0; i < block.size(); ++i) {
      const auto [node, use] = block[i];
      if (use->extent == Extent::omitted) {
        use->is_state = state_of_placeholder(node).kind != StateKind::none;
        continue;
      }
      scope.nodes.push_back(node);
      const std::string_view name = scope.names.emplace_back(reader_.text(reader_.node_name.borrow(node)));
      if (use->extent == Extent::stand_in) {
        add_stand_in(scope, node, name, use->op);
        continue;
      }
      try {
        add(scope, block[i], name, sources, i);
        if (use->escapes) scope.escaping.emplace_back(ids_.at(node.ptr()));
      } catch (const BadNode& error) {
        std::string place = std::string("node '").append(name).append("'");
        if (!scope.path.empty()) place.append(" of graph '").append(scope.path).append("'");
        throw InputError(InputError::Kind::invalid, std::move(place), error.what());
      }
    }
    block.clear();
  }

  /// Stands for a node of which the question needs only that it is there, and whether it is state.
  void add_stand_in(Scope& scope, py::handle node, std::string_view name, Op op) {
    const Argument added = scope.builder.add({.name = name, .op = op == Op::get_attr ? op : Op::placeholder});
    ids_.emplace(node.ptr(), std::get<NodeId>(added.variant()));
  }

  void add(Scope& scope, const Pending& pending, std::string_view name, SourceReader& sources,
           std::size_t in_block) {
    const py::handle node = pending.node;
    const py::handle meta = reader_.node_meta.borrow(node);
    if (PyDict_Check(meta.ptr()) == 0) throw BadNode("its meta is not a dict");
    const py::handle target = reader_.node_target.borrow(node);
    NodeSpec spec{.name = name, .op = reader_.op_of(node), .target = reader_.name(target)};
    const bool is_call = spec.op >= Op::call_function && spec.op <= Op::call_module;
    // Only PyTorch's own answers put other nodes in a partition.
    if (is_call || detail_.is_full || !detail_.infers_sources) spec.meta = sources.sources(in_block);
    py::handle example = reader_.example(meta);
    if (spec.op == Op::placeholder) {
      if (scope.path.empty()) spec.state = state_of_placeholder(node);
    } else if (spec.op == Op::get_attr) {
      describe_attribute(scope, target, spec, example);
    } else if (pending.use->extent == Extent::whole) {
      add_arguments(scope, node, spec);
    }
    if (spec.op == Op::output && !scope.escaping.empty())
      spec.args.push_back(Argument::list(std::move(scope.escaping)));
    spec.value = detail_.is_full ? reader_.value_of(example) : Value{.kind = reader_.kind_of(example)};
    if (spec.value.shape) spec.strides = reader_.strides_of(example);
    if (detail_.is_full) reader_.add_annotations(meta, spec.meta);
    if (PyObject* storage = detail_.is_full ? PyDict_GetItem(scope.storages.ptr(), node.ptr()) : nullptr)
      spec.storage = py::handle(storage).cast<std::uint32_t>();
    if (spec.op == Op::call_module) {
      describe_layer(scope, node, target, spec);
    } else if (spec.op == Op::call_method || spec.op == Op::call_function) {
      describe_function(node, target, spec);
    }
    ids_.insert_or_assign(node.ptr(), std::get<NodeId>(scope.builder.add(std::move(spec)).variant()));
  }

  /// Without a signature, the names that export gives to lifted state tell. It comes before all other inputs.
  State state_of_placeholder(py::handle node) {
    const py::handle name_object = reader_.node_name.borrow(node);
    const std::string_view name = reader_.text(name_object);
    const std::string_view target = reader_.name(reader_.node_target.borrow(node));
    if (states_.is_none() && (target.starts_with("L_") || target.starts_with("G_"))) {
      const py::handle found = held_.emplace_back(effects_.attr("dynamo_state")(node));
      if (!found.is_none()) return {state_kind(items_of(found)[0]), reader_.text(items_of(found)[1])};
    }
    if (!states_.is_none()) {
      PyObject* entry = PyDict_GetItem(states_.ptr(), name_object.ptr());
      if (entry == nullptr) return {};
      const std::string_view name_in_model = reader_.text(items_of(entry)[1]);
      return {state_kind(items_of(entry)[0]), name_in_model,
              reader_.tied_name(name_in_model, items_of(entry)[2])};
    }
    if (is_past_state_ || name.starts_with("obj_") || name.starts_with("token")) return {};
    const py::handle example = reader_.example(reader_.node_meta.borrow(node));
    if (reader_.kind_of(example) == ValueKind::tensor) {
      const auto lifted = [&](StateKind kind) {
        return State{.kind = kind, .tied_to = detail_.is_full ? reader_.tied_name(target, example) : ""};
      };
      if (name.starts_with("p_")) return lifted(StateKind::parameter);
      if (name.starts_with("b_")) return lifted(StateKind::buffer);
      for (const std::string_view prefix : {"c_", "_prop_tensor_constant", "_lifted_tensor_constant"}) {
        if (name.starts_with(prefix)) return lifted(StateKind::constant);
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

  void describe_attribute(Scope& scope, py::handle target, NodeSpec& spec, py::handle& example) {
    if (!detail_.is_full && reader_.kind_of(example) == ValueKind::tensor) return;
    const py::tuple found = reader_.helper("find_attribute")(scope.module, target);
    const py::object object = found[1];
    if (reader_.text(found[0]) != "graph") {
      spec.state.kind = state_kind(found[0]);
      if (detail_.is_full) spec.state.tied_to = reader_.tied_name(spec.target, object);
      if (!example && !object.is_none()) example = held_.emplace_back(object);
    } else if (scope.nested.insert(reader_.text(held_.emplace_back(py::str(target)))).second) {
      const std::string path = (scope.path.empty() ? "" : scope.path + ".") + std::string(spec.target);
      add_scope({scope.builder.nested(spec.target), object.attr("graph"), object, path});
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
    if (detail_.is_full) {
      for (const auto& [setting, value] : py::dict(effects_.attr("layer_settings")(layer)))
        spec.kwargs.emplace_back(reader_.text(setting), constant_of(value));
    }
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
      const py::object args = reader_.node_args.of(node);
      const py::handle from = items_of(args).empty() ? py::handle() : items_of(args).front();
      if (from && reader_.is_node(from) && !inferred_.contains(from.ptr()) &&
          reader_.op_of(from) == Op::call_function)
        return;
    }
    infer_source(node, spec, spec.target);
  }

  /// An operator that is not built in brings its own schemas, so its effects are known. Returns the
  /// parameters of the schema if it has only one, and that is new.
  std::vector<SchemaArgument> add_schemas(py::handle target) {
    const py::list overloads = effects_.attr("describe_schemas")(target);
    std::vector<SchemaArgument> parameters;
    for (const py::handle overload : overloads) {
      try {
        Schema schema = Schema::parse(reader_.text(items_of(overload)[0]));
        const std::optional<Schema> known = context_.schemas.find(schema.name);
        if (known && known->name == schema.name) continue;
        schema.is_random = items_of(overload)[1] == Py_True;
        if (overloads.size() == 1) parameters = schema.arguments;
        context_.schemas.add(std::move(schema));
      } catch (const InputError&) {
        // It is then one of the result's unknown operators.
        continue;
      }
    }
    return parameters;
  }

  const std::vector<SchemaArgument>& parameters_of(py::handle target) {
    const auto [entry, is_new] = added_schemas_.try_emplace(target.ptr());
    if (is_new) entry->second = add_schemas(target);
    return entry->second;
  }

  void name_arguments(py::handle target, NodeSpec& spec) {
    const std::vector<SchemaArgument>& parameters = parameters_of(target);
    for (std::size_t i = 0; i < std::min(spec.args.size(), parameters.size()); ++i)
      spec.arg_names.emplace_back(parameters[i].name);
  }

  void add_arguments(Scope& scope, py::handle node, NodeSpec& spec) {
    // The operands of a nested graph are counted, constants included. An index tells unpacking from indexing,
    // a higher-order call may name the operator that it wraps, and an inner tensor is fetched by its name.
    const bool keeps_constants =
        detail_.is_full || !scope.nested.empty() || spec.target == "_operator.getitem" ||
        spec.target.starts_with("torch.ops.higher_order.") || spec.target.starts_with("torch.ops.export.");
    spec.args = list_of(scope, reader_.node_args.of(node), keeps_constants, 0);
    spec.kwargs = dict_of(scope, reader_.node_kwargs.of(node), keeps_constants, 0);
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
    if (depth > deepest_argument) throw BadNode("its arguments are nested too deep");
    PyObject* const raw = object.ptr();
    if (PyTuple_Check(raw) != 0 || PyList_Check(raw) != 0) {
      Argument::List items = list_of(scope, object, keeps_constants, depth);
      return keeps_constants || !items.empty() ? Argument::list(std::move(items)) : Argument();
    }
    if (PyLong_Check(raw) == 0 && reader_.is_node(object)) return reference(scope, object);
    if (PyDict_Check(raw) != 0) return Argument::dict(dict_of(scope, object, keeps_constants, depth));
    if (PySlice_Check(raw) != 0) {
      const py::tuple bounds = py::make_tuple(object.attr("start"), object.attr("stop"), object.attr("step"));
      if (std::ranges::any_of(items_of(bounds), [&](PyObject* bound) { return reader_.is_node(bound); }))
        return argument_of(scope, bounds, keeps_constants, depth);
    }
    return keeps_constants ? constant_of(object) : Argument();
  }

  Argument reference(Scope& scope, py::handle node) {
    if (const auto known = ids_.find(node.ptr()); known != ids_.end()) return known->second;
    const py::object name = reader_.node_name.of(node);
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
    Literal literal{std::string(reader_.text(reader_.helper("describe_constant")(object)))};
    if (PyCallable_Check(raw) != 0 && reader_.callable(object).is_operator) parameters_of(object);
    return literal;
  }

  Context& context_;
  Detail detail_;
  /// The signature's state by placeholder name, or None.
  py::handle states_;
  bool is_past_state_ = false;
  ObjectReader reader_;
  py::object effects_ = py::module_::import("fxpart._live_effects");
  std::optional<Excerpt> excerpt_;
  std::map<std::string, Scope> scopes_;
  /// Strings that views point into.
  std::vector<py::object> held_;
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_map<PyObject*, NodeId> ids_;
  std::unordered_set<PyObject*> inferred_;
  std::unordered_map<PyObject*, std::vector<SchemaArgument>> added_schemas_;
};

}  // namespace

Conversion convert(py::handle program, Provenance provenance, Detail detail, Context& context) {
  const py::object states = program.attr("states");
  return Converter(context, detail, states)
      .run(program.attr("graph"), program.attr("module"), std::move(provenance));
}

}  // namespace fxpart::python

#include "fxpart/builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "fxpart/error.hpp"
#include "graph/storage.hpp"
#include "graph/text.hpp"

namespace fxpart {
namespace {

using detail::Draft;
using detail::StringPool;

/// Analyses recurse once for each level of nesting, and ids have 32 bits.
constexpr std::size_t deepest_nesting = 100;
constexpr std::size_t most_nodes = std::size_t{1} << 30U;

/// One spelling for what releases and hand-written graphs spell in several ways.
std::string_view intern_function(StringPool& strings, std::string_view target) {
  if (target == "torch.ops.map_impl" || target.starts_with("torch._higher_order_ops.")) {
    return strings.intern(fmt::format("higher_order.{}", text::last_part(target)));
  }
  if (target.starts_with("_operator.")) target.remove_prefix(1);
  text::consume(target, "torch.ops.");
  if (const std::size_t colons = target.find("::"); colons != text::npos && colons < target.find('.'))
    return strings.intern(std::string(target).replace(colons, 2, "."));
  return strings.intern(target);
}

/// Neighbours mostly share their metadata, and comparing is cheaper than hashing.
void intern_metadata(StringPool& strings, Metadata& meta, const Metadata& previous) {
  const auto intern_frame = [&](SourceFrame& frame) {
    frame = {strings.intern(frame.name), strings.intern(frame.callable)};
  };
  for (SourceFrame& frame : meta.source_fn_stack) intern_frame(frame);
  if (meta.torch_fn) intern_frame(*meta.torch_fn);
  for (std::size_t i = 0; i < meta.nn_module_stack.size(); ++i) {
    ModuleFrame& frame = meta.nn_module_stack[i];
    if (i < previous.nn_module_stack.size() && frame == previous.nn_module_stack[i]) {
      frame = previous.nn_module_stack[i];
    } else {
      frame = {strings.intern(frame.key), strings.intern(frame.path), strings.intern(frame.class_name)};
    }
  }
  meta.stack_trace =
      meta.stack_trace == previous.stack_trace ? previous.stack_trace : strings.intern(meta.stack_trace);
  meta.custom = strings.intern(meta.custom);
}

void intern_text(StringPool& strings, NodeSpec& node) {
  node.target =
      node.op == Op::call_function ? intern_function(strings, node.target) : strings.intern(node.target);
  for (std::string_view& name : node.arg_names) name = strings.intern(name);
  node.state.name = strings.intern(node.state.name);
  text::consume(node.value.dtype, "torch.");
  node.value.dtype = strings.intern(node.value.dtype);
  if (node.value.shape) {
    for (Dim& dim : *node.value.shape) dim.expression = strings.intern(dim.expression);
  }
}

}  // namespace

std::string detail::place_of(const Draft::Scope& scope, std::string_view node) {
  return fmt::format("node '{}'", node) +
         (scope.path.empty() ? "" : fmt::format(" of graph '{}'", scope.path));
}

GraphBuilder::GraphBuilder() : draft_(std::make_shared<Draft>()) {}

GraphBuilder::GraphBuilder(const Limits& limits) : GraphBuilder() { draft_->limits = limits; }

GraphBuilder::GraphBuilder(std::shared_ptr<Draft> draft, std::size_t scope)
    : draft_(std::move(draft)), scope_(scope) {}

Argument GraphBuilder::reference(std::string_view name) {
  const auto reserve_node = [&] {
    if (const std::size_t most = std::min(draft_->limits.nodes, most_nodes); draft_->specs.size() >= most) {
      throw InputError(
          InputError::Kind::too_large, place_of(draft_->scopes.at(scope_), name),
          fmt::format("the graph has more than {} (the limit nodes)", text::counted(most, "node")));
    }
    draft_->specs.emplace_back().name = draft_->strings->copy(name);
    draft_->slots.push_back({.scope = scope_});
    return std::pair(draft_->specs.back().name, static_cast<NodeId>(draft_->specs.size() - 1));
  };
  return draft_->scopes.at(scope_).names.find_or_add(name, reserve_node).second;
}

bool GraphBuilder::contains(std::string_view name) const {
  const auto* found = draft_->scopes.at(scope_).names.find(name);
  return found != nullptr && draft_->slots[static_cast<std::size_t>(found->second)].added;
}

Argument GraphBuilder::add(NodeSpec node) {
  Draft::Scope& scope = draft_->scopes.at(scope_);
  const auto refuse = [&](const char* cause) {
    return InputError(InputError::Kind::invalid, place_of(scope, node.name), cause);
  };
  if (node.name.empty()) throw refuse("a node needs a name");
  if (node.state.kind != StateKind::none && node.op != Op::placeholder && node.op != Op::get_attr) {
    throw refuse("only a placeholder or a get_attr can be state");
  }
  if (node.arg_names.size() > node.args.size()) throw refuse("it has more argument names than arguments");
  const auto id = std::get<NodeId>(reference(node.name).variant());
  const auto index = static_cast<std::size_t>(id);
  if (draft_->slots[index].added) throw refuse("duplicate name: the graph already has a node of that name");

  const std::size_t previous = scope.added.empty() ? index : static_cast<std::size_t>(scope.added.back());
  intern_metadata(*draft_->strings, node.meta, draft_->specs[previous].meta);
  intern_text(*draft_->strings, node);
  node.name = draft_->specs[index].name;
  draft_->specs[index] = std::move(node);
  draft_->slots[index].added = true;
  scope.added.push_back(id);
  return id;
}

Argument GraphBuilder::placeholder(std::string_view name, Value value) {
  return add({.name = name, .op = Op::placeholder, .target = name, .value = std::move(value)});
}

Argument GraphBuilder::parameter(std::string_view name, std::string_view name_in_model, Value value) {
  return add({.name = name,
              .op = Op::placeholder,
              .target = name,
              .value = std::move(value),
              .state = {StateKind::parameter, name_in_model}});
}

Argument GraphBuilder::call(std::string_view name, std::string_view target, Argument::List args,
                            Metadata meta) {
  return add({.name = name, .target = target, .args = std::move(args), .meta = std::move(meta)});
}

void GraphBuilder::output(Argument::List values) {
  std::string name = "output";
  while (contains(name)) name += '_';
  add({.name = name, .op = Op::output, .target = "output", .args = {Argument::list(std::move(values))}});
}

GraphBuilder GraphBuilder::nested(std::string_view name) {
  Draft::Scope& scope = draft_->scopes.at(scope_);
  std::string path = scope.path.empty() ? std::string(name) : fmt::format("{}.{}", scope.path, name);
  if (name.empty())
    throw InputError(InputError::Kind::invalid, fmt::format("graph '{}'", path),
                     "a nested graph needs a name");
  if (const std::size_t deepest = std::min(draft_->limits.graph_depth, deepest_nesting);
      text::split(path, '.').size() > deepest) {
    throw InputError(InputError::Kind::too_large, fmt::format("graph '{}'", name),
                     fmt::format("graphs are nested more than {} deep (the limit graph_depth)", deepest));
  }
  const auto [child, is_new] = scope.children.emplace(name, draft_->scopes.size());
  if (is_new) {
    Draft::Scope& added = draft_->scopes.emplace_back();
    added.name = name;
    added.path = std::move(path);
  }
  return {draft_, child->second};
}

Graph GraphBuilder::build(Provenance provenance) {
  scope_ = 0;
  Draft next;
  next.limits = draft_->limits;
  return Graph(detail::assemble(std::exchange(*draft_, std::move(next)), std::move(provenance)));
}

}  // namespace fxpart

#include "fxpart/builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "fxpart/error.hpp"
#include "graph/state.hpp"
#include "graph/storage.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

using detail::Draft;
using detail::NamedReference;

/// One spelling for what releases and hand-written graphs spell in several ways. The result may point into
/// `buffer`.
std::string_view function_spelling(std::string_view target, std::string& buffer) {
  if (target == "torch.ops.map_impl" || target.starts_with("torch._higher_order_ops.")) {
    buffer = fmt::format("higher_order.{}", text::last_part(target));
    return buffer;
  }
  if (target.starts_with("_operator.")) target.remove_prefix(1);
  text::consume(target, "torch.ops.");
  const std::size_t colons = target.substr(0, target.find('.')).find("::");
  if (colons == text::npos) return target;
  return buffer.assign(target).replace(colons, 2, ".");
}

bool is_foreign(const Draft& draft, const Argument& reference, NodeId id) {
  const std::uint32_t meant = NamedReference::hash_in(reference);
  const auto index = static_cast<std::size_t>(id);
  return meant != 0 && (index >= draft.slots.size() || draft.slots[index].name_hash != meant);
}

}  // namespace

std::string detail::place_of(std::string_view graph_path, std::string_view node) {
  return fmt::format("node '{}'", node) +
         (graph_path.empty() ? "" : fmt::format(" of graph '{}'", graph_path));
}

GraphBuilder::GraphBuilder() : draft_(std::make_shared<Draft>()) {}

GraphBuilder::GraphBuilder(const Limits& limits, Cancellation cancellation) : GraphBuilder() {
  limits.check();
  draft_->limits = limits;
  draft_->cancellation = std::move(cancellation);
}

GraphBuilder::GraphBuilder(std::shared_ptr<Draft> draft, std::size_t scope)
    : draft_(std::move(draft)), scope_(scope) {}

Argument GraphBuilder::reference(std::string_view name) {
  detail::NodePool& nodes = *draft_->nodes;
  const auto reserve_node = [&](std::uint32_t hash) {
    if (const std::size_t most = draft_->limits.nodes; nodes.size() >= most) {
      throw InputError(
          InputError::Kind::too_large, detail::place_of(draft_->scopes.at(scope_).path, name),
          fmt::format("the graph has more than {} (the limit nodes)", text::counted(most, "node")));
    }
    nodes.reserve_node(name);
    // A name's hash is never 0.
    draft_->slots.push_back({.scope = static_cast<std::uint32_t>(scope_), .name_hash = hash | 1U});
    return nodes.size() - 1;
  };
  const std::uint32_t number =
      draft_->scopes.at(scope_).names.find_or_add(name, nodes.name_of(), reserve_node);
  return NamedReference::make(NodeId{number}, draft_->slots[number].name_hash);
}

bool GraphBuilder::contains(std::string_view name) const {
  const auto number = draft_->scopes.at(scope_).names.find(name, draft_->nodes->name_of());
  return number && draft_->slots[*number].added;
}

Argument GraphBuilder::add(NodeSpec node) {
  draft_->cancellation.poll();
  Draft::Scope& scope = draft_->scopes.at(scope_);
  const auto refuse = [&](const char* cause) {
    return InputError(InputError::Kind::invalid, detail::place_of(scope.path, node.name), cause);
  };
  if (node.name.empty()) throw refuse("a node needs a name");
  // An inner tensor's state follows from its operand's, whatever the spec of a copied node says.
  if (node.op == Op::call_function && node.target == inner_tensor_operator) node.state = {};
  if (node.state.kind != StateKind::none && node.op != Op::placeholder && node.op != Op::get_attr) {
    throw refuse("only a placeholder or a get_attr can be state");
  }
  if (node.arg_names.size() > node.args.size()) throw refuse("it has more argument names than arguments");
  NamedReference::for_each(node.args, node.kwargs, [&](const Argument& input, NodeId input_id) {
    if (is_foreign(*draft_, input, input_id))
      throw refuse("it reads a node of another graph; to copy a node, use GraphBuilder::copy or spec_for");
  });
  Argument added = reference(node.name);
  const auto id = std::get<NodeId>(added.variant());
  const auto index = static_cast<std::size_t>(id);
  if (draft_->slots[index].added) throw refuse("duplicate name: the graph already has a node of that name");

  std::string respelled;
  if (node.op == Op::call_function) node.target = function_spelling(node.target, respelled);
  text::consume(node.value.dtype, "torch.");
  draft_->slots[index].op = node.op;
  draft_->nodes->fill((*draft_->nodes)[index], std::move(node));
  draft_->slots[index].added = true;
  scope.added.push_back(id);
  return added;
}

NodeSpec GraphBuilder::spec_for(Node node, const InputMap& inputs) {
  if (!node) throw QueryError("a null node cannot be copied");
  if (const Subgraph* original = node.nested();
      original != nullptr && !draft_->scopes.at(scope_).children.contains(original->name)) {
    GraphBuilder inner = nested(original->name);
    for (const Node inner_node : original->nodes) inner.copy(inner_node);
  }
  NodeSpec spec = detail::spec_of(node);
  NamedReference::for_each(spec.args, spec.kwargs, [&](Argument& argument, NodeId id) {
    const Node input = node.resolve(id);
    argument = inputs ? inputs(input) : reference(input.name());
  });
  return spec;
}

Argument GraphBuilder::copy(Node node, const InputMap& inputs) { return add(spec_for(node, inputs)); }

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
  if (const std::size_t deepest = draft_->limits.graph_depth; text::split(path, '.').size() > deepest) {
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
  std::ranges::stable_sort(provenance.ranges, {}, &SizeRange::expression);
  scope_ = 0;
  Draft next;
  next.limits = draft_->limits;
  next.cancellation = draft_->cancellation;
  return Graph(detail::assemble(std::exchange(*draft_, std::move(next)), std::move(provenance)));
}

}  // namespace fxpart

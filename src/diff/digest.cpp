// Groups a graph's nodes into elements, and links them.

#include "diff/digest.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "graph/calls.hpp"
#include "graph/module_stack.hpp"
#include "source/call_tree.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// The graph of a `no_grad` or autocast block, which counts as part of the graph around it. Null for other
/// nodes.
const Subgraph* wrapped_by(Node call) {
  if (!call.target().starts_with("higher_order.wrap_with_")) return nullptr;
  const NodeRange inputs = call.inputs();
  const auto graph = std::ranges::find_if(inputs, &Node::nested);
  return graph != inputs.end() && (*graph).nested()->calls.size() == 1 ? (*graph).nested() : nullptr;
}

bool is_wrapped(const Subgraph& subgraph) {
  return !subgraph.calls.empty() && wrapped_by(subgraph.calls.front().node) == &subgraph;
}

/// What a wrapped graph returns for its wrapper, or for a getitem of that. Null for other nodes.
Node wrapped_result(Node node) {
  const Subgraph* wrapped = wrapped_by(node.is_getitem() ? node.inputs().front() : node);
  if (wrapped == nullptr || !wrapped->output || wrapped->output.args().empty()) return {};
  const Argument& returned = wrapped->output.args().front();
  const auto* results = returned.get_if<Argument::List>();
  const auto* index = node.is_getitem() ? node.args().back().get_if<std::int64_t>() : nullptr;
  if (results == nullptr) return wrapped->output.resolve(returned);
  const auto position = static_cast<std::size_t>(index != nullptr ? *index : 0);
  return position < results->size() ? wrapped->output.resolve((*results)[position]) : Node();
}

}  // namespace

Comparable metadata_of(const Graph& graph) {
  const auto any_call = [&](const auto& has) {
    return std::ranges::any_of(graph.nodes(), [&](Node node) { return node.is_call() && has(node); });
  };
  return {any_call([](Node node) { return !own_modules(node).empty(); }), any_call([](Node node) {
            return node.meta_view().torch_fn || !node.meta_view().source_fn_stack.empty();
          }),
          !graph.provenance().predates(2, 4).value_or(false)};
}

Digest::Digest(const Graph& graph, Comparable comparable, KeyTable& keys, const Context& context)
    : cancellation_(context.cancellation),
      operators_(graph, context),
      comparable_(comparable),
      element_of_(graph.size(), no_element),
      origin_(graph.size()),
      is_live_(graph.size()) {
  mark_live(graph);
  trace(graph.top());
  group(graph, context);
  name_symbols(graph);
  for (std::size_t index = 0; index < elements_.size(); ++index) {
    cancellation_.poll();
    Element& element = elements_[index];
    element.key = keys.try_emplace(key_of(index), keys.size()).first->second;
    for (const Node node : element.nodes) {
      const auto note_read = [&](NodeId id) {
        const Port port = port_of(origin_[static_cast<std::size_t>(id)]);
        if (port.element != no_element && port.element != index) element.reads.push_back(port);
      };
      for (const Argument& argument : node.args()) argument.for_each_node(note_read);
      Argument::Dict keywords = node.kwargs();
      std::ranges::sort(keywords, {}, &Argument::Dict::value_type::first);
      for (const auto& keyword : keywords) keyword.second.for_each_node(note_read);
    }
  }
}

void Digest::mark_live(const Graph& graph) {
  for (std::size_t index = graph.size(); index-- > 0;) {
    const Node node = graph.nodes()[index];
    const Operator& op = operators_[node];
    const auto may_write = [&] {
      if (!is_operation(node) || op.role == Role::assertion || op.role == Role::size) return false;
      return op.schema() == nullptr ||
             std::ranges::any_of(op.schema()->arguments, &SchemaArgument::is_written);
    };
    is_live_[index] = node.op() == Op::output || (!node.subgraph().output && node.is_call()) ||
                      std::ranges::any_of(node.users(), [&](Node user) { return is_live_[user.index()]; }) ||
                      may_write();
    if (is_live_[index] && node.is_state()) read_state_.insert(node.state().name);
  }
}

void Digest::trace(const Subgraph& subgraph) {
  const std::span<const Node> operands =
      subgraph.calls.empty() ? std::span<const Node>() : subgraph.calls.front().operands;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i]) origin_[subgraph.placeholders[i].index()] = origin_[operands[i].index()];
  }
  for (const Node node : subgraph.nodes) {
    for (const Node input : node.inputs()) {
      const Subgraph* nested = input.nested();
      if (nested != nullptr && !nested->calls.empty() && nested->calls.front().node == node) trace(*nested);
    }
    const Node earlier = operators_[node].is_qdq() ? first_operand(node) : wrapped_result(node);
    Node& origin = origin_[node.index()];
    if (earlier) origin = origin_[earlier.index()];
    if (!origin) origin = node;
    run_order_.push_back(node);
  }
}

bool Digest::is_compared(Node node) const {
  if (!is_live_[node.index()] || !origin_[node.index()] || wrapped_by(node) != nullptr) return false;
  if (node.is_state()) return false;
  if (node.op() == Op::placeholder) return node.subgraph().parent == nullptr;
  if (!is_operation(node)) return node.op() == Op::output && !is_wrapped(node.subgraph());
  const Operator& op = operators_[node];
  const bool is_on_sizes = op.role == Role::size && node.value().kind != ValueKind::tensor &&
                           (node.value().kind != ValueKind::unknown || op.name.starts_with("aten."));
  return op.role != Role::assertion && !is_on_sizes && !op.is_qdq();
}

void Digest::group(const Graph& graph, const Context& context) {
  std::vector<std::pair<std::vector<Node>, std::string>> groups;
  std::vector<bool> is_taken(graph.size());
  const auto add = [&](std::vector<Node> nodes, std::string_view family) {
    cancellation_.poll();
    std::erase_if(nodes, [&](Node node) { return is_taken[node.index()] || !is_compared(node); });
    for (const Node node : nodes) is_taken[node.index()] = true;
    if (!nodes.empty()) groups.emplace_back(std::move(nodes), family);
  };
  // Strict export gives a higher-order call no function, or a stray one.
  for (const Node node : graph.nodes()) {
    if (runs_nested_graph(node)) add({node}, operators_[node].family);
  }
  if (comparable_.functions) {
    for (SourceCall& call : call_tree_without_totals(graph, context).calls) {
      if (call.kind == SourceKind::family) add(std::move(call.nodes), call.source);
    }
  }
  for (const Node node : graph.nodes()) {
    const std::string_view other = node.op() == Op::output ? "output" : "input";
    add({node}, node.is_call() ? operators_[node].family : other);
  }
  std::vector<std::size_t> position(graph.size());
  for (std::size_t i = 0; i < run_order_.size(); ++i) position[run_order_[i].index()] = i;
  std::ranges::sort(groups, {}, [&](const auto& group) { return position[group.first.back().index()]; });
  for (auto& [nodes, family] : groups) {
    for (const Node node : nodes) element_of_[node.index()] = elements_.size();
    elements_.push_back({std::move(nodes)});
    families_.push_back(std::move(family));
  }
}

std::string Digest::key_of(std::size_t element) const {
  // Non-strict export records no modules inside a branch, so there the outermost call's module counts.
  Node outermost = elements_[element].nodes.front();
  std::string_view graph;
  for (Node node = outermost; !node.subgraph().calls.empty();) {
    const Subgraph& subgraph = node.subgraph();
    node = subgraph.calls.front().node;
    if (is_wrapped(subgraph)) continue;
    if (graph.empty()) graph = subgraph.name;
    outermost = node;
  }
  const std::string_view module = comparable_.modules && outermost.is_call() ? outermost.module_path() : "";
  return fmt::format("{}\n{}\n{}", module, graph.substr(0, graph.find_first_of("0123456789")),
                     families_[element]);
}

Port Digest::port_of(Node node) const {
  std::size_t result = 0;
  for (; node.is_getitem(); node = node.inputs().front()) {
    const auto* index = node.args().back().get_if<std::int64_t>();
    result = (31 * result) + static_cast<std::size_t>(index != nullptr ? *index : 0);
  }
  return {element_of_[node.index()], result};
}

}  // namespace fxpart

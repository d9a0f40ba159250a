// Groups a graph's nodes into units, and links them.

#include "diff/outline.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "graph/calls.hpp"
#include "graph/module_stack.hpp"
#include "graph/text.hpp"
#include "source/call_finder.hpp"

namespace fxpart {

Comparable metadata_of(const Graph& graph) {
  const auto any_call = [&](const auto& has) {
    return std::ranges::any_of(graph.nodes(), [&](Node node) { return node.is_call() && has(node); });
  };
  return {any_call([](Node node) { return !own_modules(node).empty(); }),
          any_call([](Node node) { return node.meta().torch_fn || !node.meta().source_fn_stack.empty(); })};
}

Outline::Outline(const Graph& graph, Comparable comparable, KeyTable& keys, const Context& context)
    : operators_(graph, context),
      comparable_(comparable),
      unit_of_(graph.size(), no_unit),
      origin_(graph.size()) {
  for (const Subgraph& subgraph : graph.subgraphs()) {
    const std::span<const Node> operands =
        subgraph.calls.empty() ? std::span<const Node>() : subgraph.calls.front().operands;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (operands[i]) origin_[subgraph.placeholders[i].index()] = origin_[operands[i].index()];
    }
    for (const Node node : subgraph.nodes) {
      Node& origin = origin_[node.index()];
      if (operators_[node].is_qdq() && first_operand(node)) origin = origin_[first_operand(node).index()];
      if (!origin) origin = node;
    }
  }
  group(graph, context);
  name_symbols(graph);
  for (std::size_t index = 0; index < units_.size(); ++index) {
    Unit& unit = units_[index];
    unit.key = keys.try_emplace(key_of(index), keys.size()).first->second;
    for (const Node node : unit.nodes) {
      const auto note_read = [&](NodeId id) {
        const Port port = port_of(origin_[static_cast<std::size_t>(id)]);
        if (port.unit != no_unit && port.unit != index) unit.reads.push_back(port);
      };
      for (const Argument& argument : node.args()) argument.for_each_node(note_read);
      Argument::Dict keywords = node.kwargs();
      std::ranges::sort(keywords, {}, &Argument::Dict::value_type::first);
      for (const auto& keyword : keywords) keyword.second.for_each_node(note_read);
    }
  }
}

bool Outline::is_compared(Node node) const {
  if (node.op() == Op::placeholder) {
    const bool is_input = node.subgraph().parent == nullptr && !node.is_state();
    return is_input && std::ranges::any_of(
                           node.users(), [&](Node user) { return operators_[user].role != Role::assertion; });
  }
  if (!is_operation(node)) return node.op() == Op::output;
  const Operator& op = operators_[node];
  const bool is_on_sizes = op.role == Role::size && node.value().kind != ValueKind::tensor &&
                           (node.value().kind != ValueKind::unknown || op.name.starts_with("aten."));
  return op.role != Role::assertion && !is_on_sizes && !op.is_qdq();
}

void Outline::group(const Graph& graph, const Context& context) {
  const Context quiet{.rules = context.rules};
  CallFinder finder(graph, operators_, quiet);
  std::vector<std::pair<std::vector<Node>, std::string>> groups;
  std::vector<bool> is_taken(graph.size());
  const auto add = [&](std::vector<Node> nodes, std::string_view family) {
    std::erase_if(nodes, [&](Node node) { return is_taken[node.index()] || !is_compared(node); });
    for (const Node node : nodes) is_taken[node.index()] = true;
    if (!nodes.empty()) groups.emplace_back(std::move(nodes), family);
  };
  // Strict export gives a higher-order call no function, or a stray one.
  for (const Node node : graph.nodes()) {
    if (runs_nested_graph(node)) add({node}, operators_[node].family);
  }
  if (comparable_.functions) {
    for (const auto& [family, nodes] : finder.families()) {
      for (Call& call : finder.find({SourceKind::family, family, family})) add(std::move(call.nodes), family);
    }
  }
  for (const Node node : graph.nodes()) {
    const std::string_view other = node.op() == Op::output ? "output" : "input";
    add({node}, node.is_call() ? operators_[node].family : other);
  }
  std::ranges::sort(groups, {}, [](const auto& group) { return group.first.front(); });
  for (auto& [nodes, family] : groups) {
    for (const Node node : nodes) unit_of_[node.index()] = units_.size();
    units_.push_back({std::move(nodes)});
    families_.push_back(std::move(family));
  }
}

std::string Outline::key_of(std::size_t unit) const {
  // Non-strict export records no modules inside a branch, so there the outermost call's module counts.
  Node outermost = units_[unit].nodes.front();
  const std::string_view graph = text::last_part(outermost.subgraph().path);
  while (!outermost.subgraph().calls.empty()) outermost = outermost.subgraph().calls.front().node;
  const std::string_view module = comparable_.modules && outermost.is_call() ? outermost.module_path() : "";
  return fmt::format("{}\n{}\n{}", module, graph.substr(0, graph.find_first_of("0123456789")),
                     families_[unit]);
}

Port Outline::port_of(Node node) const {
  std::size_t result = 0;
  for (; node.is_getitem(); node = node.inputs().front()) {
    const auto* index = node.args().back().get_if<std::int64_t>();
    result = (31 * result) + static_cast<std::size_t>(index != nullptr ? *index : 0);
  }
  return {unit_of_[node.index()], result};
}

}  // namespace fxpart

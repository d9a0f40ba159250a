#include "view/node_data.hpp"

#include <array>
#include <optional>
#include <unordered_map>

#include "graph/calls.hpp"
#include "graph/state.hpp"
#include "source/vocabulary.hpp"

namespace fxpart::view {
namespace {

/// Appends an argument as pieces of text and, for nodes, positions among the owner's inputs.
void append_pieces(Json& pieces, const Argument& argument, Node owner,
                   const std::unordered_map<Node, std::size_t>& positions) {
  const auto append = [&](std::string_view text) {
    if (std::string* last = pieces.size() > 0 ? pieces.back().if_string() : nullptr) {
      *last += printable(text);
    } else {
      pieces.push_back(printable(text));
    }
  };
  if (const Node node = owner.resolve(argument)) {
    pieces.push_back(positions.at(node));
  } else if (const auto* items = argument.get_if<Argument::List>()) {
    append("[");
    for (const Argument& item : *items) {
      if (&item != items->data()) append(", ");
      append_pieces(pieces, item, owner, positions);
    }
    append("]");
  } else {
    append(to_string(argument, owner));
  }
}

Node predicate_of(Node call) { return call.target() == "higher_order.cond" ? first_operand(call) : Node(); }

/// What feeds each placeholder of the nested graphs, in the call within which they are drawn.
std::unordered_map<Node, Node> operands_of_bodies(const Outline& outline) {
  std::unordered_map<Node, Node> operands;
  for (const Group& group : outline.groups) {
    if (!group.call) continue;
    for (const Node input : group.call.inputs()) {
      const Subgraph* body = input.nested();
      if (body == nullptr || body->calls.empty() || body->calls.front().node != group.call) continue;
      const std::vector<Node>& given = body->calls.front().operands;
      for (std::size_t i = 0; i < given.size(); ++i) {
        if (given[i]) operands.emplace(body->placeholders[i], given[i]);
      }
    }
  }
  return operands;
}

class NodeWriter {
 public:
  NodeWriter(const Outline& outline, const Operators& operators, const NodeIds& ids, Stacks& stacks)
      : outline_(outline),
        operators_(operators),
        ids_(ids),
        stacks_(stacks),
        operands_(operands_of_bodies(outline)) {}

  Json describe(Node node) {
    Json json{{"name", printable(node.name())}, {"traits", traits_.add(traits_of(node))}};
    if (!node.inputs().empty()) json["inputs"] = ids_.list(node.inputs());
    const Node host = outline_.hosts[node.index()];
    if (host && host != node) json["host"] = host.index();
    if (host != node && node.is_call() && !node.is_state())
      json["operand"] = (node.is_getitem() ? node.inputs().front() : first_operand(node)).index();
    if (node.is_state()) describe_state(json, node);
    if (const Node predicate = predicate_of(node)) json["predicate"] = predicate.index();
    if (const auto operand = operands_.find(node); operand != operands_.end())
      json["fedBy"] = operand->second.index();
    return json;
  }

  /// `earlier` are the operators of the graph that had the call.
  Json describe(const RemovedCall& call, const Operators& earlier) {
    const Node node = call.node;
    Json traits = common_traits(node, earlier);
    if (!call.label.empty()) traits["label"] = printable(call.label);
    traits["arguments"] = Json::array();
    describe_value(traits, call.result.value());
    return {{"name", printable(node.name())},
            {"traits", traits_.add(std::move(traits))},
            {"inputs", ids_.list(call.inputs)},
            {"formerReaders", ids_.list(call.readers)}};
  }

  Json take_traits() { return traits_.take(); }

 private:
  void describe_state(Json& json, Node node) {
    set_text(json, "state", node.state().name);
    std::vector<Node> stored = state_origins(node);
    for (Node& origin : stored)
      origin = first_stored_.try_emplace(stored_name(origin.state()), origin).first->second;
    if (stored != std::vector{node}) json["stored"] = ids_.list(stored);
  }

  static std::string_view role_of(Node node, const Operators& operators) {
    constexpr std::array roles{"compute", "assertion", "size",       "view",
                               "cast",    "quantize",  "dequantize", "choose_qparams"};
    if (node.is_getitem()) return "getitem";
    if (node.is_state()) return "state";
    if (node.is_call()) return roles.at(static_cast<std::size_t>(operators[node].role));
    if (node.nested() != nullptr) return "graph";
    return node.op() == Op::output ? "output" : "input";
  }

  static std::string_view label_of(Node node, const Operators& operators) {
    if (node.op() == Op::call_module) return node.target();
    if (node.is_call()) return operators[node].base.empty() ? node.target() : operators[node].base;
    return node.is_state() ? to_string(node.state().kind) : role_of(node, operators);
  }

  [[nodiscard]] Json arguments_of(Node node) const {
    std::unordered_map<Node, std::size_t> positions;
    for (const Node input : node.inputs()) positions.emplace(input, positions.size());
    Json arguments = Json::array();
    const auto add = [&](std::string_view name, const Argument& argument) {
      Json pieces = Json::array();
      append_pieces(pieces, argument, node, positions);
      arguments.push_back(Json::array({printable(name), std::move(pieces)}));
    };
    const Schema* schema = operators_.outer(node).schema();
    for (std::size_t i = 0; i < node.args().size(); ++i) {
      if (i < node.arg_names().size()) {
        add(node.arg_names()[i], node.args()[i]);
      } else {
        add(schema != nullptr && i < schema->arguments.size() ? schema->arguments[i].name : std::to_string(i),
            node.args()[i]);
      }
    }
    for (const auto& [name, argument] : node.kwargs()) add(name, argument);
    return arguments;
  }

  static void describe_value(Json& traits, const Value& value) {
    if (!value.shape) return set_text(traits, "dtype", to_string(value));
    set_text(traits, "dtype", value.dtype.empty() ? to_string(value.kind) : value.dtype);
    Json& shape = traits["shape"] = Json::array();
    for (const auto& [size, expression] : *value.shape) {
      const std::string fixed = size ? std::to_string(*size) : "?";
      shape.push_back(expression.empty() ? fixed : printable(expression));
    }
    if (const std::optional<std::int64_t> bytes = value.known_bytes()) traits["bytes"] = *bytes;
  }

  Json common_traits(Node node, const Operators& operators) {
    Json traits{{"role", role_of(node, operators)}, {"label", printable(label_of(node, operators))}};
    if (node.op() != Op::placeholder && node.op() != Op::output) set_text(traits, "target", node.target());
    set_text(traits, "graph", node.subgraph().path);
    set_text(traits, "custom", node.meta_view().custom == "{}" ? "" : node.meta_view().custom);
    if (!node.meta_view().source_fn_stack.empty())
      set_text(traits, "callable", node.meta_view().source_fn_stack.back().callable);
    if (!node.meta_view().stack_trace.empty()) traits["trace"] = stacks_.add_trace(node);
    return traits;
  }

  Json traits_of(Node node) {
    Json traits = common_traits(node, operators_);
    traits["arguments"] = arguments_of(node);
    describe_value(traits, node.value());
    if (const std::string& family = outline_.families[node.index()]; !family.empty()) {
      set_text(traits, "family", family);
      set_text(traits, "function", function_spelling(family));
    }
    return traits;
  }

  const Outline& outline_;
  const Operators& operators_;
  const NodeIds& ids_;
  Stacks& stacks_;
  std::unordered_map<Node, Node> operands_;
  /// The first node of each stored tensor.
  std::unordered_map<std::string_view, Node> first_stored_;
  Table traits_;
};

}  // namespace

void add_nodes(Json& page, const Graph& graph, const Outline& outline, std::span<const RemovedCall> removed,
               Stacks& stacks, const Context& context) {
  const Operators operators(graph, context);
  const NodeIds ids(graph, removed);
  NodeWriter writer(outline, operators, ids, stacks);
  Json nodes = Json::array();
  for (const Node node : graph.nodes()) {
    context.cancellation.poll();
    nodes.push_back(writer.describe(node));
  }
  if (!removed.empty()) {
    const Graph before = removed.front().node.graph();
    const Operators earlier(before, context);
    for (const RemovedCall& call : removed) nodes.push_back(writer.describe(call, earlier));
  }
  page["nodes"] = std::move(nodes);
  page["traits"] = writer.take_traits();
}

}  // namespace fxpart::view

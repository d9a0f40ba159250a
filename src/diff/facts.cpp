// Describes a unit in words that do not depend on how its graph was exported.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "diff/outline.hpp"
#include "graph/calls.hpp"
#include "graph/module_stack.hpp"
#include "graph/text.hpp"
#include "source/vocabulary.hpp"

namespace fxpart {
namespace {

/// Calls `visit(text, is_symbol)` for each piece of a symbolic size: `2*`, `s0`.
template <class Visit>
void for_each_piece(std::string_view expression, const Visit& visit) {
  while (!expression.empty()) {
    const bool is_word = text::is_word(expression.front());
    const auto* end = std::ranges::find(expression, !is_word, text::is_word);
    const std::string_view piece(expression.begin(), end);
    visit(piece, text::is_lower(piece.front()) && text::is_number(piece.substr(1)));
    expression.remove_prefix(piece.size());
  }
}

std::string_view short_name(std::string_view op) {
  return op.ends_with(".default") ? text::qualifier(op) : op;
}

/// `stride=1` is `stride=[1, 1]` where the schema says `int[2]`.
Argument spread(const Argument& argument, std::string_view type) {
  const std::size_t open = type.find('[');
  const bool is_sized_list = open != text::npos && open + 1 < type.size() && text::is_digit(type[open + 1]);
  if (!is_sized_list || argument.get_if<std::int64_t>() == nullptr) return argument;
  return Argument::list(Argument::List(static_cast<std::size_t>(type[open + 1] - '0'), argument));
}

void append(std::string& list, std::string_view item) { list.append(list.empty() ? "" : ", ").append(item); }

/// The integer type on the far side of a quantize or dequantize node.
std::string_view quantized_type(Node node, Role role) {
  const Node holder = role == Role::dequantize ? first_operand(node) : node;
  return holder && !holder.value().dtype.empty() ? holder.value().dtype : "quantized";
}

}  // namespace

std::size_t Facts::hash() const {
  std::string all = operators;
  for (const Fact& fact : arguments) append(all, fact.value);
  return std::hash<std::string>()(all);
}

void Outline::name_symbols(const Graph& graph) {
  const auto number = [&](std::string_view piece, bool is_symbol) {
    if (is_symbol) symbols_.try_emplace(piece, symbols_.size());
  };
  for (const Node node : graph.nodes()) {
    const std::optional<std::vector<Dim>>& shape = node.value().shape;
    if (!shape || !is_live_[node.index()]) continue;
    for (const Dim& dim : *shape) for_each_piece(dim.expression, number);
  }
}

std::string Outline::shape_of(Node node) const {
  const std::optional<std::vector<Dim>>& shape = node.value().shape;
  if (!shape) return {};
  std::string dims;
  for (const Dim& dim : *shape) {
    append(dims, dim.expression.empty() && dim.size ? std::to_string(*dim.size) : "");
    for_each_piece(dim.expression, [&](std::string_view piece, bool /*is_symbol*/) {
      const auto symbol = symbols_.find(piece);
      dims += symbol == symbols_.end() ? std::string(piece) : fmt::format("s{}", symbol->second);
    });
  }
  return "[" + dims + "]";
}

std::string Outline::text_of(const Argument& argument, Node call) const {
  if (const Node node = call.resolve(argument)) {
    const std::size_t unit = unit_of_[call.index()];
    const Port port = port_of(node);
    if (port.unit != unit) return node.value().kind == ValueKind::size ? "a size" : "a tensor";
    const std::vector<Node>& members = units_[unit].nodes;
    return fmt::format("result {} of its operator {}", port.result,
                       std::ranges::lower_bound(members, producer_of(node)) - members.begin());
  }
  std::string items;
  if (const auto* list = argument.get_if<Argument::List>()) {
    for (const Argument& item : *list) append(items, text_of(item, call));
    return "[" + items + "]";
  }
  if (const auto* entries = argument.get_if<Argument::Dict>()) {
    for (const auto& [key, item] : *entries) append(items, key + ": " + text_of(item, call));
    return "{" + items + "}";
  }
  const auto* real = argument.get_if<double>();
  return real != nullptr && std::trunc(*real) == *real ? fmt::format("{}", *real) : to_string(argument);
}

void Outline::add_argument(Node call, const std::string& name, const Argument& argument, Facts& facts) const {
  facts.arguments.push_back({name, text_of(argument, call)});
  std::size_t count = 0;
  argument.for_each_node([&](NodeId id) {
    const Node input = call.resolve(id);
    const Node origin = origin_[input.index()];
    const std::string subject = call.resolve(argument) ? name : fmt::format("{}[{}]", name, count++);
    const bool is_quantized = operators_[input].role == Role::dequantize;
    if (is_quantized)
      append(facts.quantization, fmt::format("{} {}", subject, quantized_type(input, Role::dequantize)));
    if (!origin.is_state()) return;
    facts.dtypes.push_back({subject, std::string(input.value().dtype)});
    facts.shapes.push_back({subject, shape_of(input)});
    // Constants, and the weights that a quantizer froze, have names that PyTorch made up.
    const bool is_named =
        text::is_one_of(to_string(origin.state().kind), {"parameter", "buffer"}) && !is_quantized;
    facts.params.push_back({subject, std::string(is_named ? origin.state().name : "")});
  });
}

void Outline::add_arguments(Node call, const std::string& prefix, Facts& facts) const {
  const Schema* schema = operators_[call].schema();
  const std::span<const SchemaArgument> known =
      schema != nullptr ? schema->arguments : std::span<const SchemaArgument>();
  for (std::size_t i = 0; i < known.size(); ++i) {
    const Argument* argument = operators_[call].argument(call, i);
    add_argument(call, prefix + known[i].name,
                 argument != nullptr ? spread(*argument, known[i].type) : Argument(), facts);
  }
  std::map<std::string, const Argument*> others;
  const std::vector<std::string_view>& names = call.spec().arg_names;
  for (std::size_t i = known.size(); i < call.args().size(); ++i)
    others[i < names.size() ? std::string(names[i]) : fmt::format("argument {}", i)] = &call.args()[i];
  for (const auto& [name, argument] : call.kwargs()) {
    if (std::ranges::count(known, name, &SchemaArgument::name) == 0) others[name] = &argument;
  }
  for (const auto& [name, argument] : others) add_argument(call, prefix + name, *argument, facts);
}

void Outline::add_results(std::size_t unit, Facts& facts) const {
  std::vector<Node> values;
  for (const Node node : units_[unit].nodes) append_with_getitems(node, values);
  const auto is_outside = [&](Node user) {
    return unit_of_[producer_of(user).index()] != unit && is_live_[user.index()];
  };
  std::size_t count = 0;
  for (const Node value : values) {
    if (std::ranges::none_of(value.users(), is_outside)) continue;
    const std::string subject = count++ == 0 ? "result" : fmt::format("result {}", count - 1);
    facts.dtypes.push_back({subject, std::string(value.value().dtype)});
    facts.shapes.push_back({subject, shape_of(value)});
    const NodeRange users = value.users();
    const auto quantize =
        std::ranges::find(users, Role::quantize, [&](Node user) { return operators_[user].role; });
    if (quantize != users.end())
      append(facts.quantization, fmt::format("{} {}", subject, quantized_type(*quantize, Role::quantize)));
  }
}

Facts Outline::facts(std::size_t unit) const {
  Facts facts;
  const std::vector<Node>& nodes = units_[unit].nodes;
  const std::span<const ModuleFrame> modules = own_modules(nodes.front());
  if (comparable_.modules && !modules.empty() && !modules.back().path.empty())
    facts.module_class = text::last_part(modules.back().class_name);
  std::map<std::string_view, std::size_t> uses;
  for (const Node node : nodes) {
    if (!node.is_call()) continue;
    const Operator& op = operators_[node];
    append(facts.operators, short_name(op.name));
    const std::size_t use = ++uses[op.base];
    const std::string prefix = use == 1 ? op.base + "." : fmt::format("{}#{}.", op.base, use);
    // A higher-order call's operands depend on what the export lifted out of its graphs.
    if (!runs_nested_graph(node)) add_arguments(node, nodes.size() == 1 ? "" : prefix, facts);
  }
  add_results(unit, facts);
  return facts;
}

std::string Outline::source(std::size_t unit) const {
  const std::span<const ModuleFrame> modules = own_modules(units_[unit].nodes.front());
  const bool is_layer = !modules.empty() && is_builtin_layer(modules.back().class_name);
  return is_layer ? fmt::format("nn.{}", text::last_part(modules.back().class_name)) : families_[unit];
}

}  // namespace fxpart

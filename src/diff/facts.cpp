// Describes an element in words that do not depend on how its graph was exported.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "diff/digest.hpp"
#include "graph/calls.hpp"
#include "graph/module_stack.hpp"
#include "source/vocabulary.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// Calls `visit(text, is_symbol)` for each piece of a symbolic size: `2*`, `s0`.
template <class Visit>
void for_each_piece(std::string_view expression, const Visit& visit) {
  while (!expression.empty()) {
    const bool is_word = text::is_word(expression.front());
    const auto* end = std::ranges::find(expression, !is_word, text::is_word);
    const std::string_view piece(expression.begin(), end);
    expression.remove_prefix(piece.size());
    // PyTorch's symbols are a prefix and a number: `s0`, `u3`, `zuf0`.
    const std::string_view number(std::ranges::find_if_not(piece, text::is_lower), piece.end());
    visit(piece, number != piece && text::is_number(number) && !expression.starts_with('('));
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

/// Empty if PyTorch made the name up, as it does for literal tensors and the weights that a quantizer froze.
std::string_view given_name(const State& state, bool is_quantized) {
  const bool is_made_up = is_quantized || state.kind == StateKind::attribute ||
                          state.name.find("lifted_tensor") != text::npos ||
                          state.name.find("_tensor_constant") != text::npos;
  return is_made_up ? std::string_view() : state.name;
}

}  // namespace

std::size_t Facts::hash() const {
  std::string all = operators;
  for (const Fact& fact : arguments) append(all, fact.value);
  return std::hash<std::string>()(all);
}

void Digest::name_symbols(const Graph& graph) {
  std::unordered_map<std::string_view, std::size_t> numbers;
  const auto rename = [&](std::string_view expression) {
    if (expression.empty() || renamed_.contains(expression)) return;
    std::string result;
    for_each_piece(expression, [&](std::string_view piece, bool is_symbol) {
      result += is_symbol ? fmt::format("s{}", numbers.try_emplace(piece, numbers.size()).first->second)
                          : std::string(piece);
    });
    // The order of terms follows the names of their symbols.
    renamed_.emplace(expression, normalize_expression(result));
  };
  for (const Node node : graph.nodes()) {
    const std::optional<std::vector<Dim>>& shape = node.value().shape;
    if (!shape || !is_live_[node.index()]) continue;
    for (const Dim& dim : *shape) rename(dim.expression);
  }
  // These come last, so that a graph that does not record them numbers its shapes alike.
  for (const Node node : graph.nodes()) {
    if (is_live_[node.index()]) rename(node.value().expression);
  }
  for (const SizeRange& range : graph.provenance().ranges) {
    rename(range.expression);
    SizeRange shown{renamed(range.expression), range.min, range.max};
    if (!comparable_.small_sizes) {
      // A derived size's range follows from its symbol's.
      if (!std::ranges::all_of(range.expression, text::is_word)) continue;
      shown.min = std::max<std::int64_t>(range.min.value_or(0), 2);
    }
    ranges_.emplace(shown.expression, to_string(shown));
  }
}

const std::string& Digest::renamed(std::string_view expression) const {
  static const std::string none;
  const auto found = renamed_.find(expression);
  return found != renamed_.end() ? found->second : none;
}

std::string Digest::shape_of(Node node) const {
  const std::optional<std::vector<Dim>>& shape = node.value().shape;
  if (!shape) return {};
  std::string dims;
  for (const Dim& dim : *shape)
    append(dims, dim.expression.empty() && dim.size ? std::to_string(*dim.size) : renamed(dim.expression));
  return "[" + dims + "]";
}

void Digest::add_ranges(const Value& value, Facts& facts) const {
  const auto add = [&](std::string_view expression) {
    if (const auto range = ranges_.find(renamed(expression)); range != ranges_.end())
      facts.ranges.push_back({range->first, range->second});
  };
  if (ranges_.empty()) return;
  add(value.expression);
  if (!value.shape) return;
  for (const Dim& dim : *value.shape) add(dim.expression);
}

std::string Digest::text_of(const Argument& argument, Node call) const {
  if (const Node node = call.resolve(argument)) {
    const std::size_t element = element_of_[call.index()];
    const Port port = port_of(node);
    if (port.element != element) return node.value().kind == ValueKind::size ? "a size" : "a tensor";
    const std::vector<Node>& members = elements_[element].nodes;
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

void Digest::add_argument(Node call, const std::string& name, const Argument& argument, Facts& facts) const {
  facts.arguments.push_back({name, text_of(argument, call)});
  std::size_t count = 0;
  argument.for_each_node([&](NodeId id) {
    const Node input = call.resolve(id);
    const Node origin = origin_[input.index()];
    const std::string subject = call.resolve(argument) ? name : fmt::format("{}[{}]", name, count++);
    const bool is_quantized = operators_[input].role == Role::dequantize;
    if (is_quantized)
      append(facts.quantization, fmt::format("{} {}", subject, quantized_type(input, Role::dequantize)));
    if (!input.value().expression.empty())
      facts.sizes.push_back({subject, renamed(input.value().expression)});
    if (!origin.is_state()) return;
    facts.dtypes.push_back({subject, std::string(input.value().dtype)});
    facts.shapes.push_back({subject, shape_of(input)});
    facts.params.push_back({subject, std::string(given_name(origin.state(), is_quantized))});
  });
}

void Digest::add_arguments(Node call, const std::string& prefix, Facts& facts) const {
  const Schema* schema = operators_[call].schema();
  const std::span<const SchemaArgument> known =
      schema != nullptr ? schema->arguments : std::span<const SchemaArgument>();
  for (std::size_t i = 0; i < known.size(); ++i) {
    const Argument* argument = operators_[call].argument(call, i);
    add_argument(call, prefix + known[i].name,
                 argument != nullptr ? spread(*argument, known[i].type) : Argument(), facts);
  }
  std::map<std::string, const Argument*> others;
  const WrappedArguments* wrapped =
      operators_[call].wrapper ? &operators_[call].wrapped_arguments(call) : nullptr;
  const Argument::List& args = wrapped != nullptr ? wrapped->args : call.args();
  // A wrapper's own arguments come first, and have names too.
  const std::span<const std::string_view> all_names = call.arg_names();
  const auto names = all_names.subspan(std::min(all_names.size(), call.args().size() - args.size()));
  for (std::size_t i = known.size(); i < args.size(); ++i)
    others[i < names.size() ? std::string(names[i]) : fmt::format("argument {}", i)] = &args[i];
  for (const auto& [name, argument] : wrapped != nullptr ? wrapped->kwargs : call.kwargs()) {
    if (std::ranges::count(known, name, &SchemaArgument::name) == 0) others[name] = &argument;
  }
  for (const auto& [name, argument] : others) add_argument(call, prefix + name, *argument, facts);
}

void Digest::add_results(std::size_t element, Facts& facts) const {
  std::vector<Node> values;
  for (const Node node : elements_[element].nodes) append_with_getitems(node, values);
  const auto is_outside = [&](Node user) {
    return element_of_[producer_of(user).index()] != element && is_live_[user.index()];
  };
  std::size_t count = 0;
  for (const Node value : values) {
    if (std::ranges::none_of(value.users(), is_outside)) continue;
    const std::string subject = count++ == 0 ? "result" : fmt::format("result {}", count - 1);
    facts.dtypes.push_back({subject, std::string(value.value().dtype)});
    facts.shapes.push_back({subject, shape_of(value)});
    add_ranges(value.value(), facts);
    const NodeRange users = value.users();
    const auto quantize =
        std::ranges::find(users, Role::quantize, [&](Node user) { return operators_[user].role; });
    if (quantize != users.end())
      append(facts.quantization, fmt::format("{} {}", subject, quantized_type(*quantize, Role::quantize)));
  }
}

Facts Digest::facts(std::size_t element) const {
  cancellation_.poll();
  Facts facts;
  const std::vector<Node>& nodes = elements_[element].nodes;
  const std::span<const ModuleFrame> modules = own_modules(nodes.front());
  if (comparable_.modules && !modules.empty() && !modules.back().path.empty())
    facts.module_class = text::last_part(modules.back().class_name);
  std::map<std::string_view, std::size_t> uses;
  for (const Node node : nodes) {
    if (node.op() == Op::output && !node.args().empty()) {
      Facts returned;
      add_argument(node, "result", node.args().front(), returned);
      facts.params = std::move(returned.params);
    }
    if (!node.is_call()) continue;
    const Operator& op = operators_[node];
    append(facts.operators, short_name(op.name));
    const std::size_t use = ++uses[op.base];
    const std::string prefix = use == 1 ? op.base + "." : fmt::format("{}#{}.", op.base, use);
    // A higher-order call's operands depend on what the export lifted out of its graphs.
    if (!runs_nested_graph(node)) add_arguments(node, nodes.size() == 1 ? "" : prefix, facts);
  }
  add_results(element, facts);
  return facts;
}

std::string Digest::source(std::size_t element) const {
  const std::span<const ModuleFrame> modules = own_modules(elements_[element].nodes.front());
  const bool is_layer = !modules.empty() && is_builtin_layer(modules.back().class_name);
  return is_layer ? fmt::format("nn.{}", text::last_part(modules.back().class_name)) : families_[element];
}

}  // namespace fxpart

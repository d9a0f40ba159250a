#include "cost/operands.hpp"

#include <algorithm>

#include "cost/einsum.hpp"
#include "graph/values.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// 2 for `arg2`, if `prefix` is `arg`.
std::optional<std::size_t> position_after(std::string_view prefix, std::string_view name) {
  return text::consume(name, prefix) ? text::to_integer<std::size_t>(name) : std::nullopt;
}

/// Counts from the end if it is negative, as in Python.
std::optional<std::size_t> index_into(std::size_t count, arithmetic::Number index) {
  const auto length = static_cast<double>(count);
  if (!index || *index < -length || *index >= length) return std::nullopt;
  return static_cast<std::size_t>(*index < 0 ? *index + length : *index);
}

}  // namespace

bool is_operand_function(const arithmetic::Term& call) {
  if (call.operands.size() == 2) return text::is_one_of(call.name, {"size", "[]", "contractions"});
  return call.operands.size() == 1 &&
         text::is_one_of(call.name, {"numel", "rank", "given", "length", "product", "matrices"});
}

bool is_positional_name(std::string_view name) {
  return name == "out" || position_after("out", name) || position_after("arg", name);
}

Node result_at(Node call, std::size_t position) {
  if (call.value().kind != ValueKind::unknown) return position == 0 ? call : Node();
  for (const Node user : call.users()) {
    if (user.is_getitem() && user.args().back() == Argument(position)) return user;
  }
  return position == 0 ? call : Node();
}

std::optional<Argument> Operands::named(std::string_view name) const {
  const auto copy_of = [](const Argument* found) {
    return found != nullptr ? std::optional(*found) : std::nullopt;
  };
  const std::optional<std::size_t> result = name == "out" ? 0 : position_after("out", name);
  if (result) {
    // `with_effects` returns a token first.
    const bool has_token = op_.wrapper && op_.wrapper->base == "with_effects";
    const Node node = result_at(call_, *result + (has_token ? 1 : 0));
    return node ? std::optional<Argument>(node.id()) : std::nullopt;
  }
  std::optional<std::size_t> position = position_after("arg", name);
  if (twin_ == nullptr) return copy_of(position ? op_.argument(call_, *position) : op_.argument(call_, name));
  if (!position) {
    const auto parameter = std::ranges::find(twin_->arguments, name, &SchemaArgument::name);
    position = static_cast<std::size_t>(parameter - twin_->arguments.begin());
  }
  // A layer's other operands are its attributes, which the graph does not show.
  if (*position >= twin_->arguments.size() || (call_.op() == Op::call_module && *position > 0))
    return std::nullopt;
  return copy_of(find_argument(*twin_, call_, *position));
}

std::optional<Argument> Operands::operand(const arithmetic::Term& term) const {
  if (term.kind == arithmetic::Term::Kind::name) return named(term.name);
  const std::optional<Argument> list = term.name == "[]" ? operand(term.operands.front()) : std::nullopt;
  if (!list) return std::nullopt;
  const auto index = index_into(items_of(*list).size(), evaluate(term.operands.back()));
  return index ? std::optional(items_of(*list)[*index]) : std::nullopt;
}

const std::vector<std::int64_t>* Operands::sizes_of(const Argument& tensor) const {
  const Node node = call_.resolve(tensor);
  if (!node) return nullptr;
  const auto& sizes = shapes_[node].sizes;
  return sizes ? &*sizes : nullptr;
}

arithmetic::Number Operands::number_of(const Argument& argument) const {
  if (const auto* whole = argument.get_if<std::int64_t>()) return static_cast<double>(*whole);
  if (const auto* real = argument.get_if<double>()) return *real;
  if (const auto* flag = argument.get_if<bool>()) return *flag ? 1 : 0;
  const Node node = call_.resolve(argument);
  return node ? shapes_.value_of(node.value().expression) : std::nullopt;
}

arithmetic::Number Operands::elements_of(const Argument& tensors, std::optional<std::size_t> rank) const {
  double total = 0;
  for (const Argument& tensor : items_of(tensors)) {
    if (tensor.is_none()) continue;
    const std::vector<std::int64_t>* sizes = sizes_of(tensor);
    if (sizes == nullptr) return std::nullopt;
    if (!rank || sizes->size() == *rank) total += element_count(*sizes);
  }
  return total;
}

arithmetic::Number Operands::size_of(const Argument& tensor, const arithmetic::Term& axes) const {
  const std::vector<std::int64_t>* sizes = sizes_of(tensor);
  if (sizes == nullptr) return std::nullopt;
  const auto size_at = [&](arithmetic::Number axis) {
    const auto index = index_into(sizes->size(), axis);
    return index ? arithmetic::Number(static_cast<double>((*sizes)[*index])) : std::nullopt;
  };
  const std::optional<Argument> list = operand(axes);
  if (!list) return size_at(evaluate(axes));
  double product = 1;
  for (const Argument& axis : items_of(*list)) {
    const arithmetic::Number size = size_at(number_of(axis));
    if (!size) return std::nullopt;
    product *= *size;
  }
  return product;
}

arithmetic::Number Operands::contractions(const Argument& equation, const arithmetic::Term& tensors) const {
  const std::optional<Argument> list = operand(tensors);
  if (!list || equation.get_if<std::string>() == nullptr) return std::nullopt;
  // Python's einsum takes its operands one by one too.
  const bool is_spread = list->get_if<Argument::List>() == nullptr && call_.args().size() > 1;
  std::vector<std::vector<std::int64_t>> shapes;
  for (const Argument& tensor : is_spread ? std::span(call_.args()).subspan(1) : items_of(*list)) {
    const std::vector<std::int64_t>* sizes = sizes_of(tensor);
    if (sizes == nullptr) return std::nullopt;
    shapes.push_back(*sizes);
  }
  std::vector<std::int64_t> path;
  const Argument steps = is_spread ? Argument() : named("path").value_or(Argument());
  for (const Argument& step : items_of(steps)) {
    if (const auto* position = step.get_if<std::int64_t>()) path.push_back(*position);
  }
  return einsum_flops(*equation.get_if<std::string>(), shapes, path);
}

arithmetic::Number Operands::apply(const arithmetic::Term& call) const {
  const std::optional<Argument> first = operand(call.operands.front());
  if (!first) return std::nullopt;
  if (call.name == "numel") return elements_of(*first, std::nullopt);
  if (call.name == "size") return size_of(*first, call.operands.back());
  if (call.name == "given") return first->is_none() ? 0 : 1;
  if (call.name == "matrices") return elements_of(*first, 2);
  if (call.name == "length") return static_cast<double>(items_of(*first).size());
  if (call.name == "contractions") return contractions(*first, call.operands.back());
  if (call.name == "rank") {
    const Node node = call_.resolve(*first);
    if (!node || !node.value().shape) return std::nullopt;
    return static_cast<double>(node.value().shape->size());
  }
  double product = 1;
  for (const Argument& item : items_of(*first)) {
    const arithmetic::Number factor = number_of(item);
    if (!factor) return std::nullopt;
    product *= *factor;
  }
  return product;
}

arithmetic::Number Operands::evaluate(const arithmetic::Term& term) const {
  return arithmetic::evaluate(term, [this](const arithmetic::Term& open) -> arithmetic::Number {
    if (open.kind == arithmetic::Term::Kind::call && open.name != "[]") return apply(open);
    const std::optional<Argument> argument = operand(open);
    return argument ? number_of(*argument) : std::nullopt;
  });
}

}  // namespace fxpart

#include "cost/shapes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "fxpart/error.hpp"
#include "support/saturating.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// Unset for text that is no arithmetic. Such a size is merely unknown.
std::optional<arithmetic::Term> parse_size(std::string_view expression) {
  try {
    return arithmetic::parse(expression);
  } catch (const QueryError&) {
    return std::nullopt;
  }
}

void collect_symbols(const arithmetic::Term& term, std::set<std::string>& symbols) {
  if (term.kind == arithmetic::Term::Kind::name) symbols.insert(term.name);
  for (const arithmetic::Term& operand : term.operands) collect_symbols(operand, symbols);
}

std::set<std::string> symbols_in(std::string_view expression) {
  std::set<std::string> symbols;
  if (const auto term = parse_size(expression)) collect_symbols(*term, symbols);
  return symbols;
}

/// A value's sizes. A symbolic integer has itself as its only one.
std::vector<Dim> dims_of(const Value& value) {
  if (value.kind == ValueKind::size) return {{.expression = value.expression}};
  return value.shape.value_or(std::vector<Dim>());
}

/// The user input of that name, else null.
Node input_named(const Graph& graph, std::string_view name) {
  const Node node = graph.find(name);
  return node && node.op() == Op::placeholder && node.subgraph().parent == nullptr ? node : Node();
}

/// `batch_ids_0` for `['batch']['ids'][0]`, as export names the inputs that it flattens.
std::string placeholder_name(std::string_view path) {
  std::string name;
  for (const char c : path) {
    if (text::is_word(c)) name += text::to_lower(c);
    if ((c == '[' || c == '.') && !name.empty()) name += '_';
  }
  return name;
}

bool has_symbol(const Graph& graph, std::string_view name) {
  const auto mentions = [&](const Dim& dim) {
    return dim.expression.find(name) != text::npos && symbols_in(dim.expression).contains(std::string(name));
  };
  return std::ranges::any_of(graph.nodes(),
                             [&](Node node) { return std::ranges::any_of(dims_of(node.value()), mentions); });
}

[[noreturn]] void refuse_input(const Graph& graph, std::string_view name) {
  std::vector<std::string> inputs;
  for (const Node input : graph.user_inputs())
    inputs.push_back(fmt::format("{} {}", input.name(), to_string(input.value())));
  throw QueryError(
      fmt::format("the graph has no input '{}'; its inputs are: {}", name, fmt::join(inputs, "; ")));
}

}  // namespace

double element_count(std::span<const std::int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), 1.0, [](double product, std::int64_t size) {
    return product * static_cast<double>(size);
  });
}

std::int64_t to_count(double count) {
  return count < static_cast<double>(most_bytes) ? std::llround(count) : most_bytes;
}

Shapes::Shapes(const Graph& graph, const CostOptions& options)
    : graph_(graph), is_resized_(!options.shapes.empty()) {
  take_given(options);
  take_examples();
  if (!is_resized_) return;
  check_given(options);
  check_ranges(options);
  check_guards();
}

arithmetic::Number Shapes::value_of(std::string_view expression) const {
  const auto term = parse_size(expression);
  if (!term) return std::nullopt;
  return arithmetic::evaluate(*term, [&](const arithmetic::Term& open) -> arithmetic::Number {
    const auto found = open.kind == arithmetic::Term::Kind::name ? symbols_.find(open.name) : symbols_.end();
    if (found == symbols_.end()) return std::nullopt;
    return static_cast<double>(found->second);
  });
}

/// Export allows only `a*s + b` as the size of an input.
bool Shapes::solve(std::string_view expression, std::int64_t size) {
  std::set<std::string> open = symbols_in(expression);
  std::erase_if(open, [&](const std::string& symbol) { return symbols_.contains(symbol); });
  if (open.size() != 1) return false;
  std::int64_t& symbol = symbols_[*open.begin()];
  const arithmetic::Number offset = value_of(expression);
  symbol = 1;
  const arithmetic::Number at_one = value_of(expression);
  if (offset && at_one && *at_one > *offset)
    symbol = to_count(std::max(0.0, (static_cast<double>(size) - *offset) / (*at_one - *offset)));
  if (value_of(expression) == static_cast<double>(size)) return true;
  symbols_.erase(*open.begin());
  return false;
}

void Shapes::take_given(const CostOptions& options) {
  for (const auto& [name, sizes] : options.shapes) {
    if (std::ranges::any_of(sizes, [](std::int64_t size) { return size < 0; }))
      throw QueryError(fmt::format("the shape of {} has a size below 0", name));
    const Node input = input_named(graph_, name);
    if (!input) {
      if (!has_symbol(graph_, name)) refuse_input(graph_, name);
      if (sizes.size() != 1) throw QueryError(fmt::format("{} is one size, and takes one number", name));
      if (symbols_.try_emplace(name, sizes.front()).first->second != sizes.front())
        throw QueryError(fmt::format("{} cannot be {}, since another shape makes it {}", name, sizes.front(),
                                     symbols_.at(name)));
      continue;
    }
    if (input.value().kind != ValueKind::size && !input.value().shape)
      throw QueryError(fmt::format("the graph records no shape of {}, so it cannot be resized", name));
    const std::vector<Dim> dims = dims_of(input.value());
    if (dims.size() != sizes.size()) {
      throw QueryError(fmt::format("{} is {}, so its shape takes {}, not {}", name, to_string(input.value()),
                                   text::counted(dims.size(), "number"), sizes.size()));
    }
    for (std::size_t axis = 0; axis < dims.size(); ++axis) solve(dims[axis].expression, sizes[axis]);
  }
}

/// A symbol's example may stand on any node: a piece of a program may have only `2*s0` among its inputs.
void Shapes::take_examples() {
  std::set<const char*> tried;
  for (const Node node : graph_.nodes()) {
    if (!node.value().shape) continue;
    for (const Dim& dim : *node.value().shape) {
      const std::int64_t example = dim.size.value_or(-1);
      if (dim.expression.empty() || example < 0 || !tried.insert(dim.expression.data()).second) continue;
      // With another symbol changed, the example of an expression no longer tells that of this one.
      if (!is_resized_ || symbols_in(dim.expression).size() == 1) solve(dim.expression, example);
    }
  }
}

void Shapes::check_given(const CostOptions& options) const {
  for (const auto& [name, sizes] : options.shapes) {
    const Node input = input_named(graph_, name);
    const std::vector<Dim> dims = input ? dims_of(input.value()) : std::vector<Dim>();
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      const Dim& dim = dims[axis];
      if (dim.expression.empty() ? dim.size == sizes[axis]
                                 : value_of(dim.expression) == static_cast<double>(sizes[axis]))
        continue;
      const std::string reason =
          dim.expression.empty() ? "the export fixed it" : "it must be " + describe(dim.expression, options);
      throw QueryError(fmt::format("{} is {}, and its size {} cannot be {}: {}", name,
                                   to_string(input.value()), axis, sizes[axis], reason));
    }
  }
}

/// Such as `2*s0 (size 1 of x makes s0 = 4)`.
std::string Shapes::describe(std::string_view expression, const CostOptions& options) const {
  std::vector<std::string> parts;
  for (const std::string& symbol : symbols_in(expression)) {
    for (const auto& [name, sizes] : options.shapes) {
      const Node input = input_named(graph_, name);
      const std::vector<Dim> dims = input ? dims_of(input.value()) : std::vector<Dim>();
      const auto dim = std::ranges::find_if(
          dims, [&](const Dim& candidate) { return symbols_in(candidate.expression).contains(symbol); });
      if (dim == dims.end()) continue;
      const auto axis = static_cast<std::size_t>(dim - dims.begin());
      if (value_of(dim->expression) != static_cast<double>(sizes[axis])) continue;
      parts.push_back(fmt::format("size {} of {} makes {} = {}", axis, name, symbol, symbols_.at(symbol)));
      break;
    }
  }
  return parts.empty() ? std::string(expression) : fmt::format("{} ({})", expression, fmt::join(parts, ", "));
}

void Shapes::check_ranges(const CostOptions& options) {
  for (const SizeRange& range : graph_.provenance().ranges) {
    const arithmetic::Number value = value_of(range.expression);
    if (!value) continue;
    const bool is_below = range.min && *value < static_cast<double>(*range.min);
    if (!is_below && (!range.max || *value <= static_cast<double>(*range.max))) continue;
    // Export assumes that a dynamic size is at least 2, and PyTorch does not enforce that.
    if (is_below && *range.min <= 2 && *value == 1) {
      notes_.push_back(fmt::format("{} = 1 is below the range {}, which PyTorch lets pass", range.expression,
                                   to_string(range)));
      continue;
    }
    throw QueryError(fmt::format("{} would be {}, outside the program's range {}",
                                 describe(range.expression, options), *value, to_string(range)));
  }
  for (const Node node : graph_.top().nodes) {
    const Node condition = node.target() == "aten._assert_scalar.default" && !node.inputs().empty()
                               ? node.inputs().front()
                               : Node();
    if (condition && value_of(condition.value().expression) == 0)
      throw QueryError(fmt::format("these sizes fail the program's assertion {}",
                                   describe(condition.value().expression, options)));
  }
}

std::string Shapes::with_sizes(std::string_view guard) const {
  constexpr std::string_view size_call = ".size()[";
  std::string plain;
  for (std::size_t start = 0; (start = guard.find("L[")) != text::npos;) {
    const std::size_t call = guard.find(size_call, start);
    const std::size_t end = guard.find(']', call);
    if (end == text::npos) break;
    const Node input = input_named(graph_, placeholder_name(guard.substr(start + 1, call - start - 1)));
    const arithmetic::Number axis =
        value_of(guard.substr(call + size_call.size(), end - call - size_call.size()));
    const auto sizes = input ? (*this)[input].sizes : std::nullopt;
    if (!sizes || !axis || *axis < 0 || *axis >= static_cast<double>(sizes->size())) break;
    plain.append(guard.substr(0, start)).append(std::to_string((*sizes)[static_cast<std::size_t>(*axis)]));
    guard.remove_prefix(end + 1);
  }
  return plain.append(guard);
}

void Shapes::check_guards() {
  std::vector<std::string_view> unchecked;
  for (const std::string& guard : graph_.provenance().guards) {
    const arithmetic::Number holds = value_of(with_sizes(guard));
    if (holds == 0) throw QueryError(fmt::format("these sizes fail the program's guard {}", guard));
    if (!holds && guard.find(".size()") != text::npos) unchecked.emplace_back(guard);
  }
  if (!unchecked.empty()) {
    notes_.push_back(fmt::format("the program may refuse these sizes: {} could not be checked, such as {}",
                                 text::counted(unchecked.size(), "guard"), unchecked.front()));
  }
}

const Shapes::Tensor& Shapes::operator[](Node node) const {
  const auto [entry, is_new] = tensors_.try_emplace(&node.value());
  Tensor& tensor = entry->second;
  if (!is_new) return tensor;
  Value value = node.value();
  if (value.shape) {
    std::vector<std::int64_t> sizes;
    for (Dim& dim : *value.shape) {
      if (!dim.expression.empty() && (is_resized_ || !dim.size)) {
        const arithmetic::Number size = value_of(dim.expression);
        dim.size = size && *size >= 0 ? std::optional(to_count(*size)) : std::nullopt;
      }
      if (dim.size && *dim.size >= 0) sizes.push_back(*dim.size);
      if (!dim.size && tensor.open_size.empty()) tensor.open_size = dim.expression;
    }
    if (sizes.size() == value.shape->size()) tensor.sizes = std::move(sizes);
  }
  tensor.bytes = value.known_bytes();
  return tensor;
}

}  // namespace fxpart

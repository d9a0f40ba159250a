#include "cost/formulas.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cost/operands.hpp"
#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "graph/values.hpp"
#include "ops/names.hpp"
#include "source/vocabulary.hpp"
#include "support/embedded.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

template <class Visit>
void for_each_term(const arithmetic::Term& term, const Visit& visit) {
  visit(term);
  for (const arithmetic::Term& operand : term.operands) for_each_term(operand, visit);
}

std::optional<CompiledFormula> built_in_formula(std::string_view family) {
  static const std::map<std::string_view, std::vector<std::string_view>> lines = [] {
    std::map<std::string_view, std::vector<std::string_view>> by_name;
    for (const std::string_view line : text::split(embedded_file("formulas.txt"), '\n')) {
      if (line.empty() || line.starts_with('#')) continue;
      const std::vector<std::string_view> parts = text::split(line, ';');
      for (const std::string_view name : text::split(text::trim(parts.front()), ' ')) by_name[name] = parts;
    }
    return by_name;
  }();
  const auto found = lines.find(family);
  if (found == lines.end()) return std::nullopt;
  return CompiledFormula{parse_formula(found->second.at(1)), parse_formula(found->second.at(2))};
}

/// The family of ATen's operators that a callee belongs to. Empty if it is none of PyTorch's own.
std::string aten_family(const Operator& op) {
  if (is_builtin_layer(op.name)) return family_of_layer(op.name).value_or("");
  const std::string_view space = parse_operator_name(op.name).space;
  if (text::is_one_of(space, {"", "aten", "higher_order"})) return op.family;
  return is_framework_callable(op.name) ? family_of_callable(op.name) : "";
}

}  // namespace

arithmetic::Term parse_formula(std::string_view text) {
  arithmetic::Term formula = arithmetic::parse(text);
  for_each_term(formula, [&](const arithmetic::Term& term) {
    if (term.kind != arithmetic::Term::Kind::call || is_built_in(term) || is_operand_function(term)) return;
    throw QueryError(fmt::format(
        "'{}': there is no function '{}' of {}; there are numel(x), size(x, axis), rank(x), given(x), "
        "length(list), product(list), where(c, a, b), min, max, floor, ceil, sqrt and log2",
        text, term.name, text::counted(term.operands.size(), "argument")));
  });
  return formula;
}

WorkCounter::WorkCounter(const Graph& graph, const Shapes& shapes, std::span<const Formula> formulas,
                         const Context& context)
    : shapes_(shapes), context_(context), operators_(graph, context) {
  for (const Operator& op : operators_.all()) rules_.push_back(built_in_rule(op));
  // One overload's formula beats that of all overloads.
  std::vector<const Formula*> widest_first;
  for (const Formula& formula : formulas) widest_first.push_back(&formula);
  std::ranges::stable_sort(widest_first, {}, [](const Formula* formula) { return formula->op.size(); });
  for (const Formula* formula : widest_first) {
    CompiledFormula compiled;
    try {
      compiled = {parse_formula(formula->flops), parse_formula(formula->other)};
    } catch (const QueryError& error) {
      throw QueryError(fmt::format("the formula of {}: {}", formula->op, error.what()));
    }
    const std::vector<std::size_t> indices = operators_.answering_to(formula->op);
    if (indices.empty())
      notes_.push_back(fmt::format("the graph never calls {}, so its formula is unused", formula->op));
    for (const std::size_t index : indices) {
      check_parameters(graph, compiled, index);
      rules_[index].formula = compiled;
    }
  }
}

/// A misspelled parameter would make every call unknown. Without a schema, it may also be one that is left
/// out.
void WorkCounter::check_parameters(const Graph& graph, const CompiledFormula& formula, std::size_t index) {
  const Operator& op = operators_.all()[index];
  const std::optional<Schema>& twin = rules_[index].twin;
  const Schema* schema = twin ? &*twin : op.schema();
  std::vector<std::string_view> names;
  const auto add = [&](std::string_view name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  for (const SchemaArgument& parameter :
       schema != nullptr ? std::span(schema->arguments) : std::span<const SchemaArgument>())
    add(parameter.name);
  for (const Node call : schema != nullptr ? NodeRange() : graph.nodes()) {
    if (operators_.index(call) != index) continue;
    std::ranges::for_each(call.arg_names(), add);
    for (const auto& keyword : op.wrapper ? op.wrapped_arguments(call).kwargs : call.kwargs())
      add(keyword.first);
  }
  const auto check = [&](const arithmetic::Term& term) {
    if (term.kind != arithmetic::Term::Kind::name || is_positional_name(term.name) ||
        std::ranges::count(names, term.name) > 0)
      return;
    const std::string known =
        names.empty() ? "known only as arg0, arg1 and so on" : fmt::format("{}", fmt::join(names, ", "));
    std::string message =
        fmt::format("the formula of {} names '{}', and its parameters are {}", op.name, term.name, known);
    if (schema != nullptr) throw QueryError(message);
    if (std::ranges::count(notes_, message) == 0) notes_.push_back(std::move(message));
  };
  for_each_term(formula.flops, check);
  for_each_term(formula.other, check);
}

WorkCounter::Rule WorkCounter::built_in_rule(const Operator& op) const {
  if (op.role != Role::compute) return {.kind = op.is_qdq() ? Kind::arithmetic : Kind::moves};
  const std::string family = aten_family(op);
  if (family.empty()) return {};
  // Python's own ways to pick a part or an attribute of a tensor.
  if (text::is_one_of(family, {"getitem", "setitem", "getattr", "size", "dim"})) return {.kind = Kind::moves};
  Rule rule{.formula = built_in_formula(family)};
  if (op.schema() == nullptr) rule.twin = context_.schemas.find("aten." + family);
  std::string_view line = first_line_from(embedded_file("work_kinds.txt"), family + ' ');
  if (text::consume(line, family + ' ')) rule.kind = line == "moves" ? Kind::moves : Kind::arithmetic;
  return rule;
}

bool WorkCounter::knows(Node call) const {
  const Rule& rule = rules_[operators_.index(call)];
  return rule.formula || rule.kind != Kind::unknown || call.is_state() || is_scalar_arithmetic(call);
}

Work WorkCounter::operator()(Node call) const {
  const Rule& rule = rules_[operators_.index(call)];
  if (rule.formula) {
    const Operands operands(call, operators_[call], rule.twin ? &*rule.twin : nullptr, shapes_);
    const auto count = [&](const arithmetic::Term& term) {
      const arithmetic::Number value = operands.evaluate(term);
      return value >= 0.0 ? value : std::nullopt;
    };
    return {count(rule.formula->flops), count(rule.formula->other)};
  }
  if (!knows(call)) return {};
  if (rule.kind != Kind::arithmetic || is_size_or_scalar(call.value())) return {0, 0};
  // An elementwise call computes each element of its result, and a reduction reads each of its operand's.
  Work work{0, 0};
  for (const Node tensor : {result_at(call, 0), first_operand(call)}) {
    if (!tensor || is_size_or_scalar(tensor.value())) continue;
    const auto& sizes = shapes_[tensor].sizes;
    if (!sizes) return {0, std::nullopt};
    work.other = std::max(*work.other, element_count(*sizes));
  }
  return work;
}

}  // namespace fxpart

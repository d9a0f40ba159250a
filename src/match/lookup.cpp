#include "match/lookup.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "ops/names.hpp"
#include "source/vocabulary.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

void warn_once(std::vector<std::string>& warnings, std::string message) {
  if (std::ranges::count(warnings, message) == 0) warnings.push_back(std::move(message));
}

bool is_known_operator(const Wanted& wanted, const Operators& operators, const Schemas& schemas) {
  if (!operators.answering_to(wanted.name).empty()) return true;
  if (wanted.kind != SourceKind::family) return schemas.find(wanted.name).has_value();
  return is_cast_family(wanted.family) || schemas.find("aten." + wanted.family) ||
         schemas.find("quantized_decomposed." + wanted.family);
}

std::string unknown_operator(std::string_view name, const Operators& operators) {
  std::vector<std::string> spellings;
  for (const Operator& op : operators.all())
    spellings.push_back(name.find('.') == text::npos ? op.family : op.packet);
  return fmt::format("'{}' is no operator of this graph, nor any that has a schema{}", name,
                     text::did_you_mean(name, spellings));
}

/// The parameters of the graph's operators that `wanted` names.
void append_parameters(const Wanted& wanted, const Operators& operators, std::vector<std::string>& names) {
  for (const std::size_t index : operators.answering_to(wanted.name)) {
    const Schema* schema = operators.all()[index].schema();
    if (schema == nullptr) continue;
    for (const SchemaArgument& parameter : schema->arguments) names.push_back(parameter.name);
  }
}

/// Warns if a pattern gives arguments by position, and the graph does not record the order of the arguments.
void check_order(const Wanted& wanted, const Operators& operators, std::vector<std::string>& warnings) {
  for (const std::size_t index : operators.answering_to(wanted.name)) {
    const Operator& op = operators.all()[index];
    if (!op.wrapper || op.schema() != nullptr || op.wrapper->answers_to(wanted.name)) continue;
    const WrappedArguments& passed = op.wrapped_arguments(op.first_wrapped_call);
    if (!passed.is_order_assumed) continue;
    warn_once(warnings,
              fmt::format("the graph does not record the order of the arguments of {}, so it is taken to "
                          "be {}; write them as keywords, or give the operator's schema",
                          op.packet, fmt::join(std::views::keys(passed.kwargs), ", ")));
  }
}

void check_call(const detail::PatternNode& call, const Operators& operators, const Context& context,
                std::vector<std::string>& warnings, std::span<const std::string> custom_operators) {
  std::vector<std::string> parameters;
  for (const std::string& source : call.sources) {
    for (const Wanted& wanted : resolve(source, operators, context.rules)) {
      const bool must_be_operator = wanted.kind == SourceKind::op ||
                                    (wanted.kind == SourceKind::family && !is_torch_function(wanted.family));
      if (must_be_operator && std::ranges::count(custom_operators, source) == 0 &&
          !is_known_operator(wanted, operators, context.schemas))
        warn_once(warnings, unknown_operator(wanted.name, operators));
      if (!call.keywords.empty()) append_parameters(wanted, operators, parameters);
    }
  }
  for (const auto& [keyword, value] : call.keywords) {
    // A keyword that resembles no parameter gets no warning. It may belong to an overload that this graph
    // lacks.
    const std::string hint = text::did_you_mean(keyword, parameters);
    if (std::ranges::count(parameters, keyword) == 0 && !hint.empty())
      warn_once(warnings,
                fmt::format("{} has no argument '{}'{}", fmt::join(call.sources, "|"), keyword, hint));
  }
}

}  // namespace

std::vector<bool> select_operators(std::span<const std::string> names, const Operators& operators,
                                   const Context& context, std::vector<std::string>& warnings) {
  std::vector<bool> is_selected(operators.all().size());
  for (const std::string& name : names) {
    const bool tells_its_kind = name.find('.') == text::npos || name.find(':') != text::npos;
    bool is_known = false;
    for (const Wanted& wanted :
         resolve(tells_its_kind ? Source(name) : Source::op(name), operators, context.rules)) {
      is_known = is_known || is_known_operator(wanted, operators, context.schemas);
      for (const std::size_t index : operators.answering_to(wanted.name)) is_selected[index] = true;
    }
    if (!is_known) warn_once(warnings, unknown_operator(name, operators));
  }
  return is_selected;
}

std::vector<const detail::PatternNode*> parts_of(const Pattern& pattern) {
  std::vector<const detail::PatternNode*> parts;
  std::unordered_set<const detail::PatternNode*> seen;
  const auto add = [&](const Pattern& part) {
    if (seen.insert(&part.node()).second) parts.push_back(&part.node());
  };
  add(pattern);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows as it is read.
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const detail::PatternNode& part = *parts[i];
    for (const Pattern& child : part.children) add(child);
    for (const auto& [keyword, value] : part.keywords) add(value);
  }
  return parts;
}

std::vector<std::string> captures_of(const Pattern& pattern) {
  std::vector<std::string> names;
  for (const detail::PatternNode* part : parts_of(pattern)) {
    if (part->kind == detail::PatternNode::Kind::named && !part->name.starts_with('#'))
      names.push_back(part->name);
  }
  sort_unique(names);
  return names;
}

void check_names(const Pattern& pattern, const Operators& operators, const Context& context,
                 std::vector<std::string>& warnings, std::span<const std::string> custom_operators) {
  for (const detail::PatternNode* part : parts_of(pattern)) {
    if (part->kind == detail::PatternNode::Kind::call)
      check_call(*part, operators, context, warnings, custom_operators);
  }
  check_positions(pattern, operators, context, warnings);
}

void check_positions(const Pattern& pattern, const Operators& operators, const Context& context,
                     std::vector<std::string>& warnings) {
  for (const detail::PatternNode* part : parts_of(pattern)) {
    if (part->kind != detail::PatternNode::Kind::call || part->children.empty()) continue;
    for (const std::string& source : part->sources) {
      for (const Wanted& wanted : resolve(source, operators, context.rules))
        check_order(wanted, operators, warnings);
    }
  }
}

}  // namespace fxpart

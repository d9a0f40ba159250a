#include "match/lookup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "graph/text.hpp"
#include "ops/names.hpp"
#include "source/vocabulary.hpp"

namespace fxpart {
namespace {

void warn_once(std::vector<std::string>& warnings, std::string message) {
  if (std::ranges::count(warnings, message) == 0) warnings.push_back(std::move(message));
}

bool is_known_operator(const Wanted& wanted, const Operators& operators, const Schemas& schemas) {
  if (std::ranges::any_of(operators.all(), [&](const Operator& op) { return op.answers_to(wanted.name); }))
    return true;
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
  for (const Operator& op : operators.all()) {
    if (!op.answers_to(wanted.name) || op.schema() == nullptr) continue;
    for (const SchemaArgument& parameter : op.schema()->arguments) names.push_back(parameter.name);
  }
}

void check_call(const detail::PatternNode& call, const Operators& operators, const Context& context,
                std::vector<std::string>& warnings) {
  std::vector<std::string> parameters;
  for (const std::string& source : call.sources) {
    for (const Wanted& wanted : resolve(source, operators, context.rules)) {
      const bool must_be_operator = wanted.kind == SourceKind::op ||
                                    (wanted.kind == SourceKind::family && !is_torch_function(wanted.family));
      if (must_be_operator && !is_known_operator(wanted, operators, context.schemas))
        warn_once(warnings, unknown_operator(wanted.name, operators));
      if (!call.keywords.empty()) append_parameters(wanted, operators, parameters);
    }
  }
  for (const auto& [keyword, value] : call.keywords) {
    // One that resembles none may belong to an overload that this graph lacks.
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
      for (std::size_t i = 0; i < is_selected.size(); ++i) {
        if (operators.all()[i].answers_to(wanted.name)) is_selected[i] = true;
      }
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

void check_names(const Pattern& pattern, const Operators& operators, const Context& context,
                 std::vector<std::string>& warnings) {
  for (const detail::PatternNode* part : parts_of(pattern)) {
    if (part->kind == detail::PatternNode::Kind::call) check_call(*part, operators, context, warnings);
  }
}

}  // namespace fxpart

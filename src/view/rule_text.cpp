#include "view/rule_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "match/operand.hpp"
#include "match/pattern_node.hpp"
#include "support/text.hpp"

namespace fxpart::view {
namespace {

using Part = detail::PatternNode;

std::vector<std::string> texts_of(std::span<const Pattern> patterns) {
  std::vector<std::string> texts;
  std::ranges::transform(patterns, std::back_inserter(texts), pattern_text);
  return texts;
}

/// In brackets if what follows would otherwise bind to only a part of it.
std::string bracketed_text(const Pattern& pattern) {
  const Part& part = pattern.node();
  const bool is_loose =
      part.kind == Part::Kind::either || (part.kind == Part::Kind::named && !part.children.empty());
  return is_loose ? "(" + pattern_text(pattern) + ")" : pattern_text(pattern);
}

std::string name_text(const std::string& name) {
  const bool is_plain = std::ranges::all_of(name, [](char c) { return text::is_word(c) || c == '.'; });
  return is_plain ? name : '"' + name + '"';
}

std::string call_text(const Part& call) {
  constexpr std::array counts{"", "?", "*"};
  std::vector<std::string> sources;
  std::ranges::transform(call.sources, std::back_inserter(sources), name_text);
  std::vector<std::string> arguments = texts_of(call.children);
  for (const auto& [name, argument] : call.keywords)
    arguments.push_back(name + "=" + bracketed_text(argument));
  return fmt::format("{}{}({})", fmt::join(sources, "|"), counts.at(static_cast<std::size_t>(call.count)),
                     fmt::join(arguments, ", "));
}

std::string tested_text(const Part& part) {
  const Pattern& tested = part.children.front();
  if (!part.condition) return fmt::format("{}{{{}}}", bracketed_text(tested), part.name);
  Condition condition = *part.condition;
  if (tested.node().kind == Part::Kind::any && condition.subject == Condition::Subject::value &&
      condition.comparison == Comparison::equal && condition.values.size() == 1)
    return to_string(condition.values.front());
  for (Argument& value : condition.values) {
    if (detail::takes_names(condition.subject)) value = name_text(*value.get_if<std::string>());
  }
  return fmt::format("{}{{{}}}", bracketed_text(tested), describe_condition(condition));
}

std::string choice_text(const Part& choice) {
  std::vector<std::string> alternatives;
  for (const Pattern& alternative : choice.children) {
    // A bare name before `|` would be read as a source.
    const bool is_name = alternative.node().kind == Part::Kind::named;
    alternatives.push_back(is_name ? "(" + pattern_text(alternative) + ")" : pattern_text(alternative));
  }
  return fmt::format("{}", fmt::join(alternatives, " | "));
}

std::string selector_text(const CallSelector& selector) {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view before, const auto& values) {
    if (!values.empty()) parts.push_back(fmt::format("{}{}", before, fmt::join(values, ", ")));
  };
  add("", selector.operators);
  if (selector.pattern) parts.push_back(pattern_text(*selector.pattern));
  add("dtype ", selector.dtypes);
  add("rank ", selector.ranks);
  add("in ", selector.modules);
  for (const Condition& condition : selector.conditions) parts.push_back(describe_condition(condition));
  return parts.empty() ? "every call" : fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace

std::string pattern_text(const Pattern& pattern) {
  const Part& part = pattern.node();
  switch (part.kind) {
    case Part::Kind::any:
      break;
    case Part::Kind::named:
      if (part.children.empty()) return part.name;
      // Each use of a definition's argument is the same node, which only a name can say.
      return fmt::format("{}: {}", part.name.starts_with('#') ? "_" + part.name.substr(1) : part.name,
                         bracketed_text(part.children.front()));
    case Part::Kind::call:
      return call_text(part);
    case Part::Kind::list:
      return fmt::format("[{}{}]", fmt::join(texts_of(part.children), ", "), part.is_open ? "..." : "");
    case Part::Kind::either:
      return choice_text(part);
    case Part::Kind::or_none:
      return bracketed_text(part.children.front()) + "?";
    case Part::Kind::tested:
      return tested_text(part);
    case Part::Kind::outputs:
      return fmt::format("{}", fmt::join(texts_of(part.children), "; "));
  }
  return "_";
}

Facts support_facts(const SupportRules& rules) {
  Facts facts;
  if (!rules.supported) {
    facts.emplace_back("Supported", rules.unsupported.empty() ? "every call" : "every other call");
  } else if (rules.supported->empty()) {
    facts.emplace_back("Supported", "nothing");
  } else {
    for (const CallSelector& entry : *rules.supported) facts.emplace_back("Supported", selector_text(entry));
  }
  for (const CallSelector& entry : rules.unsupported) facts.emplace_back("Unsupported", selector_text(entry));
  for (const Source& source : rules.keep_sources) facts.emplace_back("Kept whole", source.text());
  for (const Pattern& pattern : rules.keep_patterns) facts.emplace_back("Kept whole", pattern_text(pattern));
  if (rules.keep_qdq) facts.emplace_back("Kept whole", "Q/DQ clusters");
  if (rules.min_size > 0)
    facts.emplace_back("Partitions", fmt::format("have {} or more", text::counted(rules.min_size, "node")));
  if (rules.connected) facts.emplace_back("Partitions", "are connected");
  if (rules.must_compute) facts.emplace_back("Partitions", "must compute");
  if (rules.tensor_boundaries) facts.emplace_back("Partitions", "take and return only tensors");
  if (rules.edge_names) facts.emplace_back("Names", "also select the edge dialect's operators");
  return facts;
}

}  // namespace fxpart::view

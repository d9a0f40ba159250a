#include "fxpart/pattern.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "fxpart/error.hpp"
#include "fxpart/source.hpp"
#include "match/pattern_node.hpp"
#include "ops/names.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

using detail::PatternNode;
using PartKind = PatternNode::Kind;
using Count = PatternNode::Count;

constexpr std::size_t deepest_pattern = 256;
constexpr std::size_t largest_pattern = 100'000;

PatternNode with_count(PatternNode call, Count count) {
  if (call.kind != PartKind::call || call.children.empty()) {
    throw QueryError("only a call with a first argument, which stands in for it, can be optional or repeat");
  }
  call.count = count;
  return call;
}

}  // namespace

void detail::normalize(Condition& condition) {
  const std::string_view subject = detail::subject_names.at(static_cast<std::size_t>(condition.subject));
  const auto require = [&](bool holds, std::string_view what) {
    if (!holds) throw QueryError(fmt::format("the condition {} {}", subject, what));
  };
  require(detail::takes_values(condition.subject) != condition.values.empty(),
          condition.values.empty() ? "needs a value" : "takes no value");
  const bool is_ordered = condition.comparison > Comparison::not_equal;
  const bool has_numbers = detail::takes_values(condition.subject) && !detail::takes_names(condition.subject);
  require(!is_ordered || has_numbers, "has no order; use = or !=");
  require(condition.subject != Condition::Subject::shared || condition.comparison == Comparison::equal,
          "cannot be negated");
  require(!condition.axis || condition.subject == Condition::Subject::size, "takes no axis");
  require(condition.modulus == 0 || detail::takes_sizes(condition.subject), "takes no '%'");
  require(condition.modulus >= 0, "needs a positive number after '%'");
  for (Argument& value : condition.values) {
    const auto* name = value.get_if<std::string>();
    const bool is_number = value.get_if<std::int64_t>() != nullptr || value.get_if<double>() != nullptr;
    if (detail::takes_names(condition.subject)) {
      require(name != nullptr, "needs a name");
    } else if (detail::takes_sizes(condition.subject)) {
      require(value.get_if<std::int64_t>() != nullptr, "needs a whole number");
    } else if (is_ordered || condition.subject != Condition::Subject::value) {
      require(is_number, "needs a number");
    }
    if (condition.subject != Condition::Subject::dtype) continue;
    std::string_view dtype = *name;
    text::consume(dtype, "torch.");
    require(is_dtype_name(dtype), fmt::format("needs a dtype such as float32 or int8, not '{}'", dtype));
    value = std::string(dtype);
  }
}

Pattern::Pattern(PatternNode node) {
  node.depth = node.size = 1;
  const auto count = [&](const Pattern& child) {
    if (child.node().kind == PartKind::outputs)
      throw QueryError("a pattern with several outputs cannot be part of another");
    node.depth = std::max(node.depth, child.node().depth + 1);
    node.size += child.node().size;
  };
  for (const Pattern& child : node.children) count(child);
  for (const auto& keyword : node.keywords) count(keyword.second);
  if (node.depth > deepest_pattern || node.size > largest_pattern) {
    throw QueryError(fmt::format("the pattern is too large: the limits are {} levels and {} parts",
                                 deepest_pattern, largest_pattern));
  }
  node_ = std::make_shared<const PatternNode>(std::move(node));
}

Pattern Pattern::any() { return Pattern(PatternNode{}); }

Pattern Pattern::capture(std::string name) {
  if (name.empty()) throw QueryError("a capture needs a name");
  return Pattern({.kind = PartKind::named, .name = std::move(name)});
}

Pattern Pattern::literal(Argument value) {
  return any().where({Condition::Subject::value, Comparison::equal, {std::move(value)}});
}

Pattern Pattern::call(std::vector<std::string> sources, std::vector<Pattern> args, Keywords keywords) {
  if (sources.empty()) throw QueryError("a call needs a source");
  for (const std::string& source : sources) static_cast<void>(Source(source));
  return Pattern({.kind = PartKind::call,
                  .children = std::move(args),
                  .sources = std::move(sources),
                  .keywords = std::move(keywords)});
}

Pattern Pattern::list(std::vector<Pattern> items) {
  return Pattern({.kind = PartKind::list, .children = std::move(items)});
}

Pattern Pattern::list(std::vector<Pattern> items, Pattern rest) {
  items.push_back(std::move(rest));
  return Pattern({.kind = PartKind::list, .children = std::move(items), .is_open = true});
}

Pattern Pattern::either(std::vector<Pattern> alternatives) {
  if (alternatives.empty()) throw QueryError("a choice needs an alternative");
  return alternatives.size() == 1 ? alternatives.front()
                                  : Pattern({.kind = PartKind::either, .children = std::move(alternatives)});
}

Pattern Pattern::outputs(std::vector<Pattern> roots) {
  if (roots.empty()) throw QueryError("a pattern needs an output");
  return roots.size() == 1 ? roots.front()
                           : Pattern({.kind = PartKind::outputs, .children = std::move(roots)});
}

Pattern Pattern::named(std::string name) const {
  if (name.empty()) throw QueryError("a capture needs a name");
  return Pattern({.kind = PartKind::named, .children = {*this}, .name = std::move(name)});
}

Pattern Pattern::or_none() const { return Pattern({.kind = PartKind::or_none, .children = {*this}}); }
Pattern Pattern::optional() const { return Pattern(with_count(*node_, Count::optional)); }
Pattern Pattern::repeated() const { return Pattern(with_count(*node_, Count::repeated)); }

Pattern Pattern::where(Condition condition) const {
  detail::normalize(condition);
  return Pattern({.kind = PartKind::tested, .children = {*this}, .condition = std::move(condition)});
}

Pattern Pattern::where(NodeFilter test, std::string description) const {
  if (!test) return *this;
  return Pattern({.kind = PartKind::tested,
                  .children = {*this},
                  .name = std::move(description),
                  .test = std::move(test)});
}

}  // namespace fxpart

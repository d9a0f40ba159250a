#include "backend/entry.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "graph/calls.hpp"
#include "match/operand.hpp"
#include "match/weights.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {
namespace {

/// A call's results, and its inputs other than state, dequantized or not.
std::vector<Node> values_of(Node call, const Operators& operators) {
  std::vector<Node> tensors;
  append_with_getitems(call, tensors);
  tensors.insert(tensors.end(), call.inputs().begin(), call.inputs().end());
  std::erase_if(tensors, [&](Node node) {
    return node.is_state() ||
           (node != call && operators[node].role == Role::dequantize && trace_to_state(node, operators));
  });
  return tensors;
}

std::vector<Node> tensors_of(Node call, const Operators& operators) {
  std::vector<Node> tensors = values_of(call, operators);
  std::erase_if(tensors, [](Node node) { return node.value().kind != ValueKind::tensor; });
  return tensors;
}

/// The tensors, and the values of which nothing is recorded and which may be tensors too.
std::vector<Node> possible_tensors_of(Node call, const Operators& operators) {
  std::vector<Node> tensors = values_of(call, operators);
  std::erase_if(tensors, [](Node node) {
    if (node.value().kind != ValueKind::unknown) return node.value().kind != ValueKind::tensor;
    return node.nested() != nullptr || node.users().empty() ||
           std::ranges::any_of(node.users(), &Node::is_getitem);
  });
  return tensors;
}

std::string describe_tensor(Node tensor) {
  const std::string value = to_string(tensor.value());
  return value.empty() ? "a value of unknown type" : value;
}

}  // namespace

SupportEntry::SupportEntry(const CallSelector& selector, CallIndex& index)
    : selector_(&selector), index_(&index) {
  std::ranges::transform(selector.conditions, std::back_inserter(conditions_), checked_tensor_condition);
  for (const std::string& name : selector.operators) {
    const CallIndex::Named named = index.named(name);
    std::ranges::copy(named.operators, std::back_inserter(operators_));
    std::ranges::copy(named.families, std::back_inserter(families_));
  }
  sort_unique(operators_);
  sort_unique(families_);
  std::ranges::merge(operators_, families_, std::back_inserter(names_));
  for (const std::string& glob : selector.modules) globs_.emplace(index.in_module(glob), glob);
  for (const auto& [tag, glob] : globs_) modules_.push_back(tag);
  if (!selector.pattern) return;
  matches_ = find_matches(index.graph(), *selector.pattern, index.match_options(), index.context()).matches;
  std::vector<Node> matched;
  for (const Match& match : matches_) matched.insert(matched.end(), match.nodes.begin(), match.nodes.end());
  matched_.push_back(index.add(std::move(matched)));
}

std::vector<Node> SupportEntry::calls_in_scope() const {
  std::vector<const Tags*> conditions;
  if (!selector_->operators.empty()) conditions.push_back(&names_);
  if (!modules_.empty()) conditions.push_back(&modules_);
  if (!matched_.empty()) conditions.push_back(&matched_);
  std::vector<Node> calls;
  if (conditions.empty()) {
    std::ranges::copy_if(index_->graph().nodes(), std::back_inserter(calls), is_operation);
  } else {
    const Tags* narrowest =
        std::ranges::min(conditions, {}, [&](const Tags* tags) { return index_->count(*tags); });
    for (const Tag tag : *narrowest) std::ranges::copy(index_->calls(tag), std::back_inserter(calls));
    sort_unique(calls);
  }
  std::erase_if(calls, [&](Node call) {
    return !is_named(call) || (!modules_.empty() && !index_->find(call, modules_));
  });
  return calls;
}

bool SupportEntry::is_named(Node call) const {
  if (!matched_.empty() && !index_->find(call, matched_)) return false;
  if (!selector_->operators.empty()) return index_->find(call, names_).has_value();
  return !matched_.empty() || !index_->is_assertion(call);
}

bool SupportEntry::is_named_by_origin(Node call) const {
  return !families_.empty() && !index_->find(call, operators_);
}

bool SupportEntry::spells_out(Node call) const {
  if (selector_->operators.empty()) return !matched_.empty();
  return std::ranges::any_of(index_->tags_of(call), [&](Tag tag) {
    return !index_->is_core_aten_tag(tag) && std::ranges::binary_search(operators_, tag);
  });
}

std::string SupportEntry::why_not_covered(Node call) const {
  for (const Condition& condition : conditions_) {
    for (const Node tensor : possible_tensors_of(call, index_->operators())) {
      if (!judge_tensor(tensor, condition, index_->operators()).value_or(false))
        return fmt::format("only for {}, and {} is {}", describe_condition(condition), tensor.name(),
                           describe_tensor(tensor));
    }
  }
  if (selector_->dtypes.empty() && selector_->ranks.empty()) return {};
  for (const Node tensor : tensors_of(call, index_->operators())) {
    if (!has_dtype(tensor))
      return fmt::format("only for {}, and {} is {}", fmt::join(selector_->dtypes, " or "), tensor.name(),
                         to_string(tensor.value()));
    if (!has_rank(tensor))
      return fmt::format("only for rank {}, and {} is {}", fmt::join(selector_->ranks, " or "), tensor.name(),
                         to_string(tensor.value()));
  }
  return {};
}

std::string SupportEntry::why_refused(Node call) const {
  std::string reason = fmt::format("{} is unsupported", index_->operators()[call].name);
  if (!selector_->dtypes.empty() || !selector_->ranks.empty() || !conditions_.empty()) {
    const std::vector<Node> tensors = possible_tensors_of(call, index_->operators());
    const auto culprit = std::ranges::find_if(tensors, [&](Node tensor) {
      return has_dtype(tensor) && has_rank(tensor) && may_meet_conditions(tensor);
    });
    if (culprit == tensors.end()) return {};
    reason += fmt::format(" for {}", describe_tensor(*culprit));
  }
  if (const auto module = index_->find(call, modules_)) reason += fmt::format(" in {}", globs_.at(*module));
  if (selector_->pattern) {
    reason += " as part of a pattern";
  } else if (const auto family = index_->find(call, families_); family && is_named_by_origin(call)) {
    reason += " as part of " + index_->families().at(*family).name;
  }
  return selector_->reason.empty() ? reason : selector_->reason;
}

bool SupportEntry::has_dtype(Node tensor) const {
  return selector_->dtypes.empty() || std::ranges::count(selector_->dtypes, tensor.value().dtype) > 0;
}

bool SupportEntry::has_rank(Node tensor) const {
  const auto& shape = tensor.value().shape;
  return selector_->ranks.empty() || (shape && std::ranges::count(selector_->ranks, std::ssize(*shape)) > 0);
}

bool SupportEntry::may_meet_conditions(Node tensor) const {
  return std::ranges::all_of(conditions_, [&](const Condition& condition) {
    return judge_tensor(tensor, condition, index_->operators()).value_or(true);
  });
}

std::string abridge_list(std::span<const std::string> items, std::string_view conjunction) {
  constexpr std::size_t most_items = 4;
  if (items.size() < 2) return items.empty() ? "" : items.front();
  const std::size_t leading = std::min(items.size(), most_items) - 1;
  return fmt::format(
      "{} {} {}", fmt::join(items.first(leading), ", "), conjunction,
      items.size() <= most_items ? items.back() : fmt::format("{} more", items.size() - leading));
}

}  // namespace fxpart

// Finds the layers that a model repeats.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "support/text.hpp"
#include "view/outline.hpp"

namespace fxpart::view {
namespace {

constexpr std::size_t fewest_repeats = 3;
/// The most items from one repeated module to the next, as when a loop also adds or activates.
constexpr std::size_t longest_period = 8;

/// Gives items equal numbers if they are alike: modules of one class, whose names differ only in digits, that
/// run the same operators and end in the same shape.
class Likeness {
 public:
  Likeness(const Outline& outline, const Operators& operators)
      : operators_(operators), structures_(outline.groups.size()), results_(outline.groups.size()) {
    // A group comes after the one that holds it.
    for (std::size_t index = outline.groups.size(); index-- > 0;) {
      const Group& group = outline.groups[index];
      std::vector<std::size_t> parts;
      for (const Item& item : group.items) {
        if (item.node && is_bookkeeping(item.node)) continue;
        parts.push_back(structure_of(item));
        results_[index] = item.node ? item.node : results_[item.group];
      }
      std::string stem = group.label;
      std::erase_if(stem, text::is_digit);
      structures_[index] = number(fmt::format("{} {} {}", stem, group.class_name, fmt::join(parts, ",")));
    }
  }

  std::size_t of(const Item& item) {
    const Node result = item.node ? Node() : results_[item.group];
    return number(fmt::format("{} {}", structure_of(item), result ? to_string(result.value()) : ""));
  }

 private:
  /// Export leaves these only in the first layer that needs them.
  [[nodiscard]] bool is_bookkeeping(Node node) const {
    return operators_[node].role == Role::assertion || operators_[node].role == Role::size;
  }

  std::size_t structure_of(const Item& item) {
    return item.node ? number(std::string(item.node.is_call() ? item.node.target() : ""))
                     : structures_[item.group];
  }

  std::size_t number(std::string description) {
    return numbers_.try_emplace(std::move(description), numbers_.size()).first->second;
  }

  const Operators& operators_;
  std::map<std::string, std::size_t> numbers_;
  std::vector<std::size_t> structures_;
  std::vector<Node> results_;
};

struct Run {
  std::size_t repeats = 1;
  /// From the first repeated item to the last.
  std::size_t length = 1;
};

Run run_at_start(std::span<const std::size_t> likenesses) {
  const auto window = likenesses.subspan(1, std::min(longest_period, likenesses.size() - 1));
  const auto next = std::ranges::find(window, likenesses.front());
  if (next == window.end()) return {};
  const auto period = static_cast<std::size_t>(next - window.begin()) + 1;
  std::size_t end = period;
  while (end < likenesses.size() && likenesses[end] == likenesses[end - period]) ++end;
  const std::size_t repeats = ((end - 1) / period) + 1;
  return {repeats, ((repeats - 1) * period) + 1};
}

/// `layers.0–31`, or `block` for the calls of one module.
std::string range_label(std::string_view first, std::string_view last) {
  if (first == last) return std::string(first);
  auto shared = static_cast<std::size_t>(std::ranges::mismatch(first, last).in1 - first.begin());
  while (shared > 0 && text::is_digit(first[shared - 1])) --shared;
  return fmt::format("{}–{}", first, last.substr(shared));
}

}  // namespace

void fold_repeats(Outline& outline, const Operators& operators) {
  Likeness likeness(outline, operators);
  std::vector<Group>& groups = outline.groups;
  for (std::size_t index = 0, count = groups.size(); index < count; ++index) {
    const std::vector<Item> items = std::exchange(groups[index].items, {});
    std::vector<std::size_t> likenesses;
    likenesses.reserve(items.size());
    for (const Item& item : items) likenesses.push_back(likeness.of(item));
    for (std::size_t at = 0; at < items.size();) {
      const bool is_module = !items[at].node && groups[items[at].group].kind == Group::Kind::module;
      const Run run = is_module ? run_at_start(std::span(likenesses).subspan(at)) : Run();
      if (run.repeats < fewest_repeats) {
        groups[index].items.push_back(items[at++]);
        continue;
      }
      const std::span<const Item> members = std::span(items).subspan(at, run.length);
      const Group& first = groups[members.front().group];
      Group repeat{.kind = Group::Kind::repeat,
                   .label = range_label(first.label, groups[members.back().group].label),
                   .path = groups[index].path,
                   .class_name = first.class_name,
                   .repeats = run.repeats,
                   .items = {members.begin(), members.end()}};
      groups[index].items.push_back({.group = groups.size()});
      groups.push_back(std::move(repeat));
      at += run.length;
    }
  }
}

}  // namespace fxpart::view

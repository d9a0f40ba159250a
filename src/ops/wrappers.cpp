#include "ops/wrappers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <string>
#include <unordered_map>
#include <utility>

#include "support/text.hpp"

namespace fxpart {
namespace {

constexpr std::string_view with_effects = "higher_order.with_effects";
constexpr std::string_view functionalized_v1 = "higher_order.auto_functionalized";
constexpr std::string_view functionalized_v2 = "higher_order.auto_functionalized_v2";

constexpr std::string_view base_index_suffix = "_base_index";
constexpr std::string_view length_suffix = "_length";

/// Whether a keyword of `auto_functionalized_v2` is the wrapper's own rather than its operator's.
bool is_wrapper_keyword(std::string_view keyword) {
  constexpr auto suffixes =
      std::to_array<std::string_view>({base_index_suffix, length_suffix, "_alias", "_size", "_stride",
                                       "_storage_offset", "_slice_dim", "_slice_start", "_slice_end"});
  if (!text::consume(keyword, "_")) return false;
  return text::is_one_of(keyword, {"all_bases", "op_schema"}) ||
         std::ranges::any_of(suffixes, [&](std::string_view suffix) { return keyword.ends_with(suffix); });
}

/// The written arguments of `auto_functionalized_v2`. `_x_base_index` is the place of `x` in `_all_bases`. A
/// list has `_x_length`, and then `_x_0_base_index` and so on.
Argument::Dict written_arguments(Node call) {
  std::unordered_map<std::string_view, const Argument*> unread;
  for (const auto& [keyword, value] : call.kwargs()) unread.emplace(keyword, &value);
  const auto all_bases = unread.find("_all_bases");
  const auto* bases = all_bases != unread.end() ? all_bases->second->get_if<Argument::List>() : nullptr;
  const auto base_at = [&](const Argument& position) {
    const auto* index = position.get_if<std::int64_t>();
    const bool is_there = bases != nullptr && index != nullptr && *index >= 0 && *index < std::ssize(*bases);
    return is_there ? (*bases)[static_cast<std::size_t>(*index)] : Argument();
  };
  const auto take_list = [&](const std::string& name) {
    Argument::List items;
    while (const auto item = unread.extract(fmt::format("_{}_{}{}", name, items.size(), base_index_suffix)))
      items.push_back(base_at(*item.mapped()));
    return Argument::list(std::move(items));
  };

  Argument::Dict written;
  for (const auto& [keyword, value] : call.kwargs()) {
    if (!is_wrapper_keyword(keyword) || !unread.contains(keyword)) continue;
    if (keyword.ends_with(length_suffix)) {
      const std::string name = keyword.substr(1, keyword.size() - 1 - length_suffix.size());
      written.emplace_back(name, value.is_none() ? Argument() : take_list(name));
    } else if (keyword.ends_with(base_index_suffix)) {
      written.emplace_back(keyword.substr(1, keyword.size() - 1 - base_index_suffix.size()), base_at(value));
    }
  }
  return written;
}

}  // namespace

bool is_wrapper_target(std::string_view target) {
  return target == with_effects || target == functionalized_v1 || target == functionalized_v2;
}

std::string_view wrapped_target(Node call) {
  if (call.op() != Op::call_function || !is_wrapper_target(call.target())) return {};
  const std::size_t position = call.target() == with_effects ? 1 : 0;
  if (position >= call.args().size()) return {};
  std::string_view name;
  if (const auto* literal = call.args()[position].get_if<Literal>()) name = literal->text;
  if (const auto* string = call.args()[position].get_if<std::string>()) name = *string;
  text::consume(name, "torch.ops.");
  return name;
}

WrappedArguments::WrappedArguments(Node call) : are_all_named(call.target() != with_effects) {
  if (call.target() == functionalized_v2) {
    kwargs = written_arguments(call);
    const std::size_t written = kwargs.size();
    std::ranges::copy_if(call.kwargs(), std::back_inserter(kwargs),
                         [](const auto& entry) { return !is_wrapper_keyword(entry.first); });
    is_order_assumed = written > 0 && written < kwargs.size();
    return;
  }
  kwargs = call.kwargs();
  if (call.target() == with_effects) args.assign(call.args().begin() + 2, call.args().end());
}

}  // namespace fxpart

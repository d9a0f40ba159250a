#include "io/export_text.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace fxpart {
namespace {

bool is_class_name(std::string_view name) {
  const auto fits = [](char c) { return text::is_word(c) || c == '.' || c == '<' || c == '>' || c == '-'; };
  return name.starts_with("_empty_nn_module_stack") ||
         (name.find('.') != text::npos && std::ranges::all_of(name, fits));
}

/// Splits `key,path`. Strict export's keys hold no comma, and non-strict export's repeat the path.
std::size_t key_length(std::string_view both) {
  const std::size_t first = both.find(',');
  if (!both.starts_with("L__self__") || both.find(',', first + 1) == text::npos) return first;
  const auto commas = std::ranges::count(both, ',');
  std::size_t middle = first;
  for (auto skipped = commas / 2; skipped > 0; --skipped) middle = both.find(',', middle + 1);
  const bool repeats_path = both.substr(0, middle).find(both.substr(middle + 1)) != text::npos;
  return commas % 2 == 1 && repeats_path ? middle : first;
}

/// Unset if `entry` is not a whole entry, which means that the `;` after it belongs to a name.
std::optional<ModuleFrame> parse_module_frame(std::string_view entry, bool is_last) {
  const std::size_t comma = entry.rfind(',');
  if (comma == text::npos) return std::nullopt;
  const std::string_view class_name = entry.substr(comma + 1);
  const std::string_view both = entry.substr(0, comma);
  if (class_name.ends_with(')')) {
    const std::size_t open = both.find(":(");
    if (open == text::npos) return std::nullopt;
    return ModuleFrame{both.substr(0, open), both.substr(open + 2),
                       class_name.substr(0, class_name.size() - 1)};
  }
  const std::size_t key = key_length(both);
  if (key == text::npos) return std::nullopt;
  const bool has_extra_commas = both.find(',', key + 1) != text::npos || both.find(',') != key;
  const bool is_doubtful =
      has_extra_commas || both.find(';') != text::npos || class_name.find('.') == text::npos;
  const ModuleFrame frame{both.substr(0, key), both.substr(key + 1), class_name};
  if (!is_doubtful || is_last) return frame;
  const bool should_repeat_path = frame.key.starts_with("L__self__") && !frame.key.starts_with("L__self___");
  const bool is_whole =
      is_class_name(class_name) && (!should_repeat_path || frame.key.find(frame.path) != text::npos);
  return is_whole ? std::optional(frame) : std::nullopt;
}

}  // namespace

std::vector<SourceFrame> parse_source_fn_stack(std::string_view text) {
  std::vector<SourceFrame> stack;
  if (text.empty()) return stack;
  for (const std::string_view entry : text::split(text, ';')) {
    const std::size_t comma = entry.find(',');
    if (comma != text::npos) stack.push_back({entry.substr(0, comma), entry.substr(comma + 1)});
  }
  return stack;
}

std::optional<SourceFrame> parse_torch_fn(std::string_view text) {
  const std::size_t semicolon = text.find(';');
  if (semicolon == text::npos) return std::nullopt;
  return SourceFrame{text.substr(0, semicolon), text.substr(semicolon + 1)};
}

std::vector<ModuleFrame> parse_module_stack(std::string_view text) {
  constexpr std::size_t usual_depth = 4;
  constexpr std::size_t most_semicolons_in_a_name = 64;
  std::vector<ModuleFrame> stack;
  if (!text.empty()) stack.reserve(usual_depth);
  for (std::size_t from = 0, skipped = 0; !text.empty();) {
    const std::size_t end = skipped < most_semicolons_in_a_name ? text.find(';', from) : text::npos;
    const std::optional<ModuleFrame> frame = parse_module_frame(text.substr(0, end), end == text::npos);
    if (frame) stack.push_back(*frame);
    if (end == text::npos) break;
    if (frame) text.remove_prefix(end + 1);
    from = frame ? 0 : end + 1;
    skipped = frame ? 0 : skipped + 1;
  }
  return stack;
}

}  // namespace fxpart

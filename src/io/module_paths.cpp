#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "fxpart/io.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

bool is_plain(std::string_view path) {
  return std::ranges::none_of(path, [](char c) { return c == '[' || c == '('; }) &&
         !path.starts_with("_export_root") && path.find("_modules.") == text::npos;
}

/// Takes `rest` up to `end`, and drops `end` too.
std::string_view take_until(std::string_view& rest, std::string_view end) {
  const std::string_view taken = rest.substr(0, rest.find(end));
  rest.remove_prefix(std::min(rest.size(), taken.size() + end.size()));
  return taken;
}

/// The attribute names, keys, indices and slices of an expression. 2.1 writes indices in brackets; later
/// releases leave brackets only around keys, so any others there belong to a module's name.
std::vector<std::string_view> steps_of(std::string_view rest) {
  while (text::consume(rest, "getattr(")) {
  }
  const bool is_expression = text::consume(rest, "L['");
  if (is_expression) take_until(rest, "']");
  std::vector<std::string_view> steps;
  while (!rest.empty()) {
    if (text::consume(rest, "['")) {
      steps.push_back(take_until(rest, "']"));
    } else if (is_expression && text::consume(rest, ", '")) {
      steps.push_back(take_until(rest, "')"));
    } else if (is_expression && text::consume(rest, "[")) {
      steps.push_back(take_until(rest, "]"));
    } else {
      text::consume(rest, ".");
      steps.push_back(
          rest.substr(0, std::min(rest.find_first_of(is_expression ? ".[," : ".", 1), rest.find("['"))));
      rest.remove_prefix(steps.back().size());
    }
  }
  return steps;
}

struct Slice {
  unsigned start = 0;
  unsigned step = 1;
};

/// Unset for any other text, and for a slice that counts from an end that we cannot know.
std::optional<Slice> parse_slice(std::string_view step) {
  if (!text::consume(step, "slice(")) return std::nullopt;
  const std::string_view first = take_until(step, ", ");
  take_until(step, ", ");
  const std::string_view third = take_until(step, ")");
  const auto start = first == "None" ? 0 : text::to_integer<unsigned>(first);
  const auto stride = third == "None" ? 1 : text::to_integer<unsigned>(third);
  return start && stride ? std::optional<Slice>({*start, *stride}) : std::nullopt;
}

/// A slice of a ModuleList renumbers its items. A slice of a Sequential, which shows by being called
/// itself, keeps their names in `_modules`.
std::string plain_path(std::string_view raw, bool slice_was_called) {
  std::vector<std::string> parts;
  std::optional<Slice> slice;
  for (const std::string_view step : steps_of(raw)) {
    if (step == "_modules") {
      if (slice_was_called) slice.reset();
    } else if (const auto sliced = parse_slice(step)) {
      slice = sliced;
    } else if (!step.empty() && !(step == "_export_root" && parts.empty())) {
      const auto index = text::to_integer<unsigned>(step);
      parts.push_back(slice && index ? std::to_string(slice->start + (*index * slice->step))
                                     : std::string(step));
      slice.reset();
    }
  }
  return fmt::format("{}", fmt::join(parts, "."));
}

}  // namespace

void ModulePaths::normalize(std::vector<ModuleFrame>& stack) {
  bool slice_was_called = false;
  std::size_t kept = 0;
  for (ModuleFrame frame : stack) {
    if (!is_plain(frame.path)) {
      const std::string_view raw = frame.path;
      frame.path = *paths_.insert(plain_path(raw, slice_was_called)).first;
      slice_was_called = slice_was_called || text::last_part(raw).starts_with("slice(");
      // In a branch, strict export enters the root a second time.
      if (raw == "_export_root" && kept > 0) continue;
    }
    stack[kept++] = frame;
  }
  stack.resize(kept);
}

}  // namespace fxpart

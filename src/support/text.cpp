#include "support/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "support/sort_unique.hpp"

#include "support/system/memory.hpp"

namespace fxpart::text {
namespace {

/// Lower case and no underscores, so that `BatchNorm` is as near to `batch_norm` as can be.
std::string folded(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (c != '_') result += to_lower(c);
  }
  return result;
}

/// Insertions, deletions, replacements and swaps of neighbours, each counting one.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> previous(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

bool is_number(std::string_view text) { return !text.empty() && std::ranges::all_of(text, is_digit); }

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = text.find(separator); end != npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::optional<double> consume_real(std::string_view& text) {
  std::string_view rest = text;
  const auto skip_digits = [](std::string_view& from) {
    const std::size_t count = std::min(from.find_first_not_of("0123456789"), from.size());
    from.remove_prefix(count);
    return count;
  };
  const auto skip_word = [&](std::string_view word) {
    const bool is_there = std::ranges::equal(rest.substr(0, word.size()), word, {}, to_lower);
    if (is_there) rest.remove_prefix(word.size());
    return is_there;
  };
  consume(rest, "-");
  if (!skip_word("infinity") && !skip_word("inf") && !skip_word("nan")) {
    std::size_t digits = skip_digits(rest);
    if (consume(rest, ".")) digits += skip_digits(rest);
    if (digits == 0) return std::nullopt;
    if (std::string_view exponent = rest; consume(exponent, "e") || consume(exponent, "E")) {
      if (!consume(exponent, "-")) consume(exponent, "+");
      if (skip_digits(exponent) > 0) rest = exponent;
    }
  }
  const std::string number(text.substr(0, text.size() - rest.size()));
  text = rest;
  return system::to_double(number);
}

std::optional<double> to_real(std::string_view text) {
  const bool has_digits = std::ranges::any_of(text, is_digit);
  const std::optional<double> number = consume_real(text);
  return number && text.empty() && (!has_digits || std::isfinite(*number)) ? number : std::nullopt;
}

std::size_t width(std::string_view text) {
  const auto starts_character = [](char c) { return (static_cast<unsigned char>(c) & 0xC0U) != 0x80U; };
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_character));
}

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('.') + 1); }

std::string_view qualifier(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  return name.substr(0, dot == npos ? 0 : dot);
}

bool has_dotted_prefix(std::string_view name, std::string_view prefix) {
  return consume(name, prefix) && (name.empty() || name.front() == '.');
}

std::vector<std::string> near_spellings(std::string_view wanted, std::span<const std::string> candidates,
                                        std::size_t limit) {
  const std::string whole = folded(wanted);
  const std::string stem = folded(last_part(wanted));
  const std::size_t allowed = 1 + (stem.size() / 5);
  std::vector<std::pair<std::size_t, std::string>> ranked;
  for (const std::string& candidate : candidates) {
    const std::string other = folded(last_part(candidate));
    const bool holds =
        std::min(stem.size(), other.size()) >= 3 && (other.find(stem) != npos || stem.starts_with(other));
    const std::size_t distance = edit_distance(stem, other);
    if (candidate != wanted && (holds || distance <= allowed)) {
      ranked.emplace_back((distance * 100) + edit_distance(whole, folded(candidate)), candidate);
    }
  }
  sort_unique(ranked);
  ranked.resize(std::min(ranked.size(), limit));
  std::vector<std::string> nearest;
  nearest.reserve(ranked.size());
  for (auto& entry : ranked) nearest.push_back(std::move(entry.second));
  return nearest;
}

std::string did_you_mean(std::string_view wanted, std::span<const std::string> candidates) {
  const auto nearest = near_spellings(wanted, candidates);
  return nearest.empty() ? "" : fmt::format("; did you mean {}?", fmt::join(nearest, " or "));
}

std::string counted(std::size_t count, std::string_view noun) {
  const bool sibilant = noun.ends_with("ch") || noun.ends_with("s");
  const std::string_view plural = sibilant ? "es" : "s";
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : plural);
}

}  // namespace fxpart::text

#pragma once

// Small text helpers that every layer uses.

#include <charconv>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace fxpart::text {

constexpr auto npos = std::string_view::npos;

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
constexpr bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr char to_lower(char c) { return is_upper(c) ? static_cast<char>(c - 'A' + 'a') : c; }
/// A letter, digit or underscore. Bytes outside ASCII count as letters, as they do in Python's names.
constexpr bool is_word(char c) {
  return is_digit(c) || is_upper(c) || is_lower(c) || c == '_' || static_cast<unsigned char>(c) >= 0x80;
}

bool is_number(std::string_view text);
bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
/// Drops `prefix` from `text` if it is there, and says whether it was.
bool consume(std::string_view& text, std::string_view prefix);
/// Drops a leading number from `text`, in Python's syntax or as `inf`, `infinity` or `nan`, and returns it.
/// One that is too large is infinite.
std::optional<double> consume_real(std::string_view& text);
/// Unset unless all of `text` is such a number, and a double can hold it.
std::optional<double> to_real(std::string_view text);
/// Unset unless all of `text` is a decimal integer that an `Integer` can hold.
template <class Integer>
std::optional<Integer> to_integer(std::string_view text) {
  Integer number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  return error == std::errc{} && stop == end ? std::optional(number) : std::nullopt;
}

/// The number of UTF-8 characters.
std::size_t width(std::string_view text);

/// What follows the last dot, or all of `name`.
std::string_view last_part(std::string_view name);
/// What precedes the last dot, or nothing.
std::string_view qualifier(std::string_view name);
/// Whether `name` is `prefix`, or continues it with a dot: `torch` does not catch `torchvision`.
bool has_dotted_prefix(std::string_view name, std::string_view prefix);

/// Up to `limit` candidates that are spelled nearly as `wanted` is, the nearest first.
std::vector<std::string> near_spellings(std::string_view wanted, std::span<const std::string> candidates,
                                        std::size_t limit = 3);
/// "; did you mean a or b?", or nothing if no candidate is near.
std::string did_you_mean(std::string_view wanted, std::span<const std::string> candidates);

/// "1 node", "2 nodes".
std::string counted(std::size_t count, std::string_view noun);

}  // namespace fxpart::text

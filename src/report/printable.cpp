// Makes text from a file safe to show on a terminal and in a drawing.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>

#include "fxpart/report.hpp"

namespace fxpart {
namespace {

/// The length and the code point of the UTF-8 character that starts `bytes`. The length is 0 if it is broken.
std::pair<std::size_t, std::uint32_t> decode(std::string_view bytes) {
  const auto byte = [&](std::size_t i) {
    return static_cast<std::uint32_t>(static_cast<unsigned char>(bytes[i]));
  };
  if (byte(0) < 0x80) return {1, byte(0)};
  const auto length = static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(bytes[0])));
  if (length < 2 || length > 4 || length > bytes.size()) return {0, byte(0)};
  std::uint32_t point = byte(0) & (0xFFU >> (length + 1));
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0U) != 0x80U) return {0, byte(0)};
    point = (point << 6U) | (byte(i) & 0x3FU);
  }
  constexpr std::array<std::uint32_t, 3> least_by_length{0x80, 0x800, 0x10000};
  const bool is_surrogate = point >= 0xD800 && point <= 0xDFFF;
  if (point < least_by_length.at(length - 2) || is_surrogate || point > 0x10FFFF) return {0, byte(0)};
  return {length, point};
}

/// Control characters, line separators, and those that change the direction of text.
bool acts_on_terminal(std::uint32_t point) {
  return point < 0x20 || (point >= 0x7F && point <= 0x9F) || (point >= 0x2028 && point <= 0x202E) ||
         (point >= 0x2066 && point <= 0x2069);
}

/// XML allows neither, so a drawing could not hold them.
bool is_noncharacter(std::uint32_t point) { return point == 0xFFFE || point == 0xFFFF; }

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [length, point] = decode(text);
    if (length > 0 && !acts_on_terminal(point) && !is_noncharacter(point)) {
      result.append(text.substr(0, length));
    } else {
      result += point <= 0xFF ? fmt::format("\\x{:02x}", point) : fmt::format("\\u{:04x}", point);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

}  // namespace fxpart

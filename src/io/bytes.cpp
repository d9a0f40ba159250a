#include "io/bytes.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "fxpart/error.hpp"

namespace fxpart {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;
using Kind = InputError::Kind;

struct Encoding {
  std::size_t unit = 1;
  bool big_endian = false;
};

/// JSON and schemas start with an ASCII character, so the zeros around it tell the encoding if no mark does.
Encoding detect_encoding(std::string_view bytes) {
  if (bytes.size() < 4) return {bytes == "\xFF\xFE" || bytes == "\xFE\xFF" ? 2U : 1U, bytes == "\xFE\xFF"};
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) return {4, false};
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) return {4, true};
  if (bytes.starts_with("\xFF\xFE")) return {2, false};
  if (bytes.starts_with("\xFE\xFF")) return {2, true};
  const auto opens = [](char c) { return c == '{' || c == '[' || c == ' ' || c == '\r' || c == '\n'; };
  if (opens(bytes[0]) && bytes[1] == 0 && bytes[2] != 0 && bytes[3] == 0) return {2, false};
  if (opens(bytes[1]) && bytes[0] == 0 && bytes[2] == 0 && bytes[3] != 0) return {2, true};
  return {};
}

void append_utf8(std::string& text, std::uint32_t point) {
  constexpr std::array<std::uint32_t, 3> limits{0x80, 0x800, 0x10000};
  constexpr std::array<std::uint32_t, 4> leads{0x00, 0xC0, 0xE0, 0xF0};
  auto more = static_cast<std::size_t>(std::ranges::upper_bound(limits, point) - limits.begin());
  text += static_cast<char>(leads.at(more) | (point >> (6 * more)));
  while (more-- > 0) text += static_cast<char>(0x80U | ((point >> (6 * more)) & 0x3FU));
}

std::string transcode(std::string_view bytes, Encoding encoding) {
  if (bytes.size() % encoding.unit != 0) {
    throw InputError(Kind::truncated, fmt::format("byte {}", bytes.size()),
                     fmt::format("truncated: the UTF-{} text ends inside a character", 8 * encoding.unit));
  }
  const auto unit_at = [&](std::size_t at) {
    std::uint32_t unit = 0;
    for (std::size_t i = 0; i < encoding.unit && at < bytes.size(); ++i) {
      unit = (unit << 8U) |
             static_cast<unsigned char>(bytes[at + (encoding.big_endian ? i : encoding.unit - 1 - i)]);
    }
    return unit;
  };
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += encoding.unit) {
    std::uint32_t point = unit_at(at);
    if (point >> 10U == 0x36 && unit_at(at + encoding.unit) >> 10U == 0x37) {
      at += encoding.unit;
      point = 0x10000 + ((point & 0x3FFU) << 10U) + (unit_at(at) & 0x3FFU);
    }
    append_utf8(text, point >> 11U == 0x1B || point > 0x10FFFF ? 0xFFFD : point);
  }
  return text;
}

/// Faulting in tens of megabytes by small pages takes longer than parsing them.
void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t size) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  if (std::align(huge_page, huge_page, start, size) != nullptr)
    ::madvise(start, size - (size % huge_page), MADV_HUGEPAGE);
#endif
}

}  // namespace

PaddedText::PaddedText(std::size_t size)
    // NOLINTNEXTLINE(*-avoid-c-arrays)
    : bytes_(std::make_unique_for_overwrite<char[]>(size + padding)), size_(size) {
  prefer_huge_pages(data(), size);
  std::fill_n(data() + size, padding, ' ');
}

PaddedText::PaddedText(std::string_view text) : PaddedText(text.size()) { text.copy(data(), text.size()); }

std::ifstream open_file(const fs::path& file) {
  if (std::error_code ignored; fs::is_directory(file, ignored)) {
    throw InputError(Kind::unreadable, "", "this is a folder, not a file");
  }
  std::ifstream stream(file, std::ios::binary);
  if (!stream)
    throw InputError(Kind::unreadable, "", "cannot open: " + std::generic_category().message(errno));
  return stream;
}

void check_unpacked_size(std::uintmax_t size, const Limits& limits, const std::string& place) {
  constexpr std::uintmax_t most_for_simdjson = 0xFFFFFFFF;
  const std::uintmax_t most = std::min<std::uintmax_t>(limits.unpacked_bytes, most_for_simdjson);
  if (size > most)
    throw InputError(Kind::too_large, place,
                     fmt::format("it holds more than {} bytes (the limit unpacked_bytes)", most));
}

std::string read_all(std::istream& stream, const Limits& limits) {
  std::string bytes;
  std::string block(std::size_t{1} << 16U, '\0');
  while (stream.read(block.data(), static_cast<std::streamsize>(block.size())).gcount() > 0) {
    bytes.append(block, 0, static_cast<std::size_t>(stream.gcount()));
    if (!bytes.starts_with("PK")) check_unpacked_size(bytes.size(), limits);
  }
  if (stream.bad())
    throw InputError(Kind::unreadable, fmt::format("byte {}", bytes.size()), "reading failed");
  return bytes;
}

PaddedText to_utf8(PaddedText bytes) {
  if (const Encoding encoding = detect_encoding(bytes.view()); encoding.unit > 1) {
    bytes = PaddedText(transcode(bytes.view(), encoding));
  }
  return bytes.view().starts_with("\xEF\xBB\xBF") ? PaddedText(bytes.view().substr(3)) : std::move(bytes);
}

}  // namespace fxpart

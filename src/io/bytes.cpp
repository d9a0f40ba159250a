#include "io/bytes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <fstream>
#include <optional>
#include <system_error>

#include "fxpart/error.hpp"
#include "support/system/memory.hpp"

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

/// A code unit that stands for no character becomes U+FFFD.
std::string transcode(PaddedText& bytes, Encoding encoding) {
  if (bytes.size() % encoding.unit != 0) {
    throw InputError(Kind::truncated, fmt::format("byte {}", bytes.size()),
                     fmt::format("truncated: the UTF-{} text ends inside a character", 8 * encoding.unit));
  }
  const std::string name = fmt::format("UTF-{}{}", 8 * encoding.unit, encoding.big_endian ? "BE" : "LE");
  std::optional<std::string> text = system::to_utf8({bytes.data(), bytes.size()}, name, encoding.unit);
  if (!text)
    throw InputError(Kind::unreadable, "",
                     fmt::format("this system cannot read {}; save the file as UTF-8", name));
  return std::move(*text);
}

}  // namespace

PaddedText::PaddedText(std::size_t size)
    // NOLINTNEXTLINE(*-avoid-c-arrays)
    : bytes_(std::make_unique_for_overwrite<char[]>(size + padding)), size_(size) {
  system::prefer_huge_pages(data(), size);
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

std::string read_all(std::istream& stream, const Context& context) {
  std::string bytes;
  std::string block(std::size_t{1} << 16U, '\0');
  while (stream.read(block.data(), static_cast<std::streamsize>(block.size())).gcount() > 0) {
    context.cancellation.poll();
    bytes.append(block, 0, static_cast<std::size_t>(stream.gcount()));
    if (!bytes.starts_with("PK")) check_unpacked_size(bytes.size(), context.limits);
  }
  if (stream.bad())
    throw InputError(Kind::unreadable, fmt::format("byte {}", bytes.size()), "reading failed");
  return bytes;
}

PaddedText to_utf8(PaddedText bytes) {
  if (const Encoding encoding = detect_encoding(bytes.view()); encoding.unit > 1) {
    bytes = PaddedText(transcode(bytes, encoding));
  }
  return bytes.view().starts_with("\xEF\xBB\xBF") ? PaddedText(bytes.view().substr(3)) : std::move(bytes);
}

}  // namespace fxpart

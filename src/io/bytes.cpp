#include "io/bytes.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>

#include "fxpart/error.hpp"
#include "fxpart/io.hpp"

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

/// Returns 0, or the error number.
int write_and_close(int descriptor, std::string_view content, bool sync) {
  int error = 0;
  while (!content.empty() && error == 0) {
    const ssize_t written = ::write(descriptor, content.data(), content.size());
    if (written >= 0) {
      content.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno != EINTR) {
      error = errno;
    }
  }
  if (error == 0 && sync && ::fsync(descriptor) != 0) error = errno;
  if (::close(descriptor) != 0 && error == 0) error = errno;
  return error;
}

int replace_file(const fs::path& file, std::string_view content) {
  const fs::path temporary = file.parent_path() / fmt::format(".fxpart-{:08x}.tmp", std::random_device()());
  const int descriptor = ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) return errno;
  if (struct stat old{}; ::stat(file.c_str(), &old) == 0) ::fchmod(descriptor, old.st_mode & 0777U);
  int error = write_and_close(descriptor, content, /*sync=*/true);
  if (error == 0 && ::rename(temporary.c_str(), file.c_str()) != 0) error = errno;
  if (error != 0) ::unlink(temporary.c_str());
  return error;
}

}  // namespace

PaddedText::PaddedText(std::size_t size)
    : bytes_(std::make_unique_for_overwrite<char[]>(size + padding)),
      size_(size) {  // NOLINT(*-avoid-c-arrays)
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

std::string read_all(std::istream& stream) {
  std::string bytes;
  std::string block(std::size_t{1} << 16U, '\0');
  while (stream.read(block.data(), static_cast<std::streamsize>(block.size())).gcount() > 0) {
    bytes.append(block, 0, static_cast<std::size_t>(stream.gcount()));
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

void write_file(const fs::path& file, std::string_view content) {
  std::error_code unresolved;
  int error = 0;
  if (fs::is_other(file, unresolved)) {
    // A device or a pipe must be written to, not replaced.
    const int descriptor = ::open(file.c_str(), O_WRONLY | O_CLOEXEC);
    error = descriptor < 0 ? errno : write_and_close(descriptor, content, /*sync=*/false);
  } else {
    const fs::path real = fs::canonical(file, unresolved);
    error = replace_file(unresolved ? file : real, content);
  }
  if (error != 0) {
    throw OutputError(
        fmt::format("{}: cannot write: {}", file.string(), std::generic_category().message(error)));
  }
}

}  // namespace fxpart

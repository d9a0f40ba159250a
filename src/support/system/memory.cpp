#include "support/system/memory.hpp"

#include <iconv.h>
#include <locale.h>  // NOLINT(modernize-deprecated-headers): <clocale> need not have POSIX's part.
#include <sys/mman.h>
#if __has_include(<xlocale.h>)
#include <xlocale.h>
#endif

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>

namespace fxpart::system {

std::size_t find_marker(std::string_view text, std::string_view marker, std::size_t from) {
  if (from >= text.size()) return std::string_view::npos;
  const void* found = ::memmem(text.data() + from, text.size() - from, marker.data(), marker.size());
  return found != nullptr ? static_cast<std::size_t>(static_cast<const char*>(found) - text.data())
                          : std::string_view::npos;
}

void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t size) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  if (std::align(huge_page, huge_page, start, size) != nullptr)
    ::madvise(start, size - (size % huge_page), MADV_HUGEPAGE);
#endif
}

std::optional<std::string> to_utf8(std::span<char> bytes, const std::string& encoding, std::size_t unit) {
  // No code unit takes more than twice its size in UTF-8.
  std::string text(2 * bytes.size(), '\0');
  iconv_t converter = ::iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {  // NOLINT(*-reinterpret-cast)
    if (errno == ENOMEM) throw std::bad_alloc();
    return std::nullopt;
  }
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  while (::iconv(converter, &from, &unread, &to, &room) == static_cast<std::size_t>(-1)) {
    const std::size_t written = std::string_view("\uFFFD").copy(to, room);
    to += written;
    room -= written;
    from += unit;
    unread -= unit;
  }
  ::iconv_close(converter);
  text.resize(text.size() - room);
  return text;
}

double to_double(const std::string& number) {
  static auto* const plain = ::newlocale(LC_ALL_MASK, "C", nullptr);
  return ::strtod_l(number.c_str(), nullptr, plain);
}

}  // namespace fxpart::system

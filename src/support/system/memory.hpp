#pragma once

// Calls of the C library on bytes in memory, where standard C++ has nothing that every compiler offers.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace fxpart::system {

/// As `text.find`, which stops at each occurrence of the marker's first character and is far slower on JSON.
std::size_t find_marker(std::string_view text, std::string_view marker, std::size_t from);

/// Faulting in tens of megabytes by small pages takes longer than parsing them.
void prefer_huge_pages(void* start, std::size_t size);

/// Converts text in an encoding such as `UTF-16LE`, whose code units have `unit` bytes. A unit that stands
/// for no character becomes U+FFFD. Unset if the system lacks the encoding.
std::optional<std::string> to_utf8(std::span<char> bytes, const std::string& encoding, std::size_t unit);

/// The nearest double to a decimal number, `inf` or `nan`, in any locale. It is infinite if the number is too
/// large. libc++ has no `from_chars` for this.
double to_double(const std::string& number);

}  // namespace fxpart::system

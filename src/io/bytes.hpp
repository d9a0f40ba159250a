#pragma once

#include <cstddef>
#include <filesystem>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>

#include "fxpart/context.hpp"

namespace fxpart {

/// A block of text with the spare room behind it that simdjson reads into.
class PaddedText {
 public:
  static constexpr std::size_t padding = 64;

  /// The content is left for the caller to fill.
  explicit PaddedText(std::size_t size);
  explicit PaddedText(std::string_view text);

  char* data() { return bytes_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::string_view view() const { return {bytes_.get(), size_}; }

 private:
  std::unique_ptr<char[]> bytes_;  // NOLINT(*-avoid-c-arrays): a vector would clear many megabytes first.
  std::size_t size_;
};

/// These throw InputError, without the file's name.
std::ifstream open_file(const std::filesystem::path& file);
/// The limit does not apply to an archive, whose weights are never unpacked.
std::string read_all(std::istream& stream, const Context& context = {});
void check_unpacked_size(std::uintmax_t size, const Limits& limits, const std::string& place = {});

/// UTF-8 without a byte order mark, from UTF-8, UTF-16 or UTF-32 with or without one.
PaddedText to_utf8(PaddedText bytes);

}  // namespace fxpart

#pragma once

#include <zip.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "fxpart/context.hpp"
#include "io/archive_layout.hpp"
#include "io/bytes.hpp"

namespace fxpart {

class ZipError {
 public:
  ZipError() { zip_error_init(&error_); }
  ~ZipError() { zip_error_fini(&error_); }
  ZipError(const ZipError&) = delete;
  ZipError& operator=(const ZipError&) = delete;
  zip_error_t* get() { return &error_; }

 private:
  zip_error_t error_{};
};

/// A lack of memory must not be reported as damage to a file.
void throw_if_out_of_memory(const zip_error_t* error);

/// An open zip archive, for one thread at a time. Everything here throws InputError.
class ZipReader {
 public:
  static ZipReader open_file(const std::filesystem::path& file);
  /// The bytes must outlive the reader.
  static ZipReader open_buffer(std::string_view bytes);

  [[nodiscard]] const ArchiveLayout& layout() const { return layout_; }
  /// Once unpacked.
  [[nodiscard]] std::uint64_t size_of(const ArchiveEntry& entry) const { return stat(entry).size; }
  /// The whole entry, if the limits allow.
  [[nodiscard]] PaddedText read(const ArchiveEntry& entry, const Context& context) const;

 private:
  friend class EntryStream;

  /// Takes `source`, which is null if `error` is set.
  ZipReader(zip_source_t* source, zip_error_t* error, std::uintmax_t size);
  [[nodiscard]] zip_stat_t stat(const ArchiveEntry& entry) const;

  std::uintmax_t size_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip_;
  ArchiveLayout layout_;
};

using Checksum = std::uint32_t (*)(std::uint32_t, const void*, std::size_t);

/// Reads an entry from start to end. The read that reaches the end verifies its size and checksum.
class EntryStream {
 public:
  /// A block of this size is summed while it is still in the processor's cache.
  static constexpr std::size_t block_size = std::size_t{128} << 10U;

  EntryStream(const ZipReader& archive, const ArchiveEntry& entry);

  /// Puts the next bytes, up to `block_size`, at `block`, and returns their number: 0 at the end.
  std::size_t read(char* block);

 private:
  using File = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

  [[nodiscard]] File open(zip_t* zip) const;
  std::size_t take(char* block, std::size_t size);
  void verify();

  const ArchiveEntry& entry_;
  zip_stat_t stat_;
  File file_;
  std::uint64_t done_ = 0;
  /// Null if libzip computes the sum. Otherwise the first byte has been read apart from the rest.
  Checksum checksum_ = nullptr;
  char first_byte_ = 0;
  std::uint32_t sum_ = 0;
};

}  // namespace fxpart

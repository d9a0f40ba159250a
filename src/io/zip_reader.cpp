#include "io/zip_reader.hpp"

#include <fmt/format.h>

#ifdef FXPART_HAS_LIBDEFLATE
#include <libdeflate.h>
#endif

#include <algorithm>
#include <cstdio>
#include <new>
#include <utility>
#include <vector>

#include "fxpart/error.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// A CRC-32 that is several times faster than the one that libzip takes from zlib. Null if the build has
/// none.
#ifdef FXPART_HAS_LIBDEFLATE
constexpr Checksum fast_checksum = &libdeflate_crc32;
#else
constexpr Checksum fast_checksum = nullptr;
#endif

[[noreturn]] void refuse_damaged(const ArchiveEntry& entry, std::string_view sign) {
  throw InputError(InputError::Kind::corrupt, entry.path, fmt::format("{}, so the file is damaged", sign));
}

[[noreturn]] void refuse_checksum(const ArchiveEntry& entry) {
  refuse_damaged(entry, "the CRC checksum is wrong");
}

[[noreturn]] void refuse_size(const ArchiveEntry& entry) {
  refuse_damaged(entry, "its size differs from the zip directory's");
}

[[noreturn]] void refuse_unpacking(const ArchiveEntry& entry, zip_error_t* error) {
  throw_if_out_of_memory(error);
  if (zip_error_code_zip(error) == ZIP_ER_CRC) refuse_checksum(entry);
  throw InputError(InputError::Kind::corrupt, entry.path,
                   fmt::format("cannot unpack: {}", zip_error_strerror(error)));
}

void check_inflation(const ArchiveEntry& entry, const zip_stat_t& stat, const Limits& limits) {
  constexpr zip_uint64_t harmless = 16U << 20U;
  const zip_uint64_t inflation = stat.size / std::max<zip_uint64_t>(stat.comp_size, 1);
  if (stat.size < harmless || inflation <= limits.inflation) return;
  throw InputError(InputError::Kind::too_large, entry.path,
                   fmt::format("it unpacks to {} times its size, and {} is the most (the limit inflation)",
                               inflation, limits.inflation));
}

}  // namespace

void throw_if_out_of_memory(const zip_error_t* error) {
  constexpr int zlib_memory_error = -4;
  const int code = zip_error_code_zip(error);
  if (code == ZIP_ER_MEMORY || (code == ZIP_ER_ZLIB && zip_error_code_system(error) == zlib_memory_error))
    throw std::bad_alloc();
}

ZipReader ZipReader::open_file(const std::filesystem::path& file) {
  ZipError error;
  std::error_code ignored;
  return {zip_source_file_create(file.c_str(), 0, -1, error.get()), error.get(),
          std::filesystem::file_size(file, ignored)};
}

ZipReader ZipReader::open_buffer(std::string_view bytes) {
  ZipError error;
  return {zip_source_buffer_create(bytes.data(), bytes.size(), 0, error.get()), error.get(), bytes.size()};
}

ZipReader::ZipReader(zip_source_t* source, zip_error_t* error, std::uintmax_t size)
    : size_(size),
      zip_(source != nullptr ? zip_open_from_source(source, ZIP_RDONLY, error) : nullptr, &zip_discard) {
  if (!zip_) {
    zip_source_free(source);
    throw_if_out_of_memory(error);
    if (zip_error_code_zip(error) == ZIP_ER_NOZIP ||
        std::string_view(zip_error_strerror(error)).find("truncated") != text::npos) {
      throw InputError(InputError::Kind::truncated, "end of the archive",
                       "truncated: the zip directory is missing, as after an incomplete download or copy");
    }
    throw InputError(InputError::Kind::corrupt, "zip directory", zip_error_strerror(error));
  }
  std::vector<std::string_view> names(static_cast<std::size_t>(zip_get_num_entries(zip_.get(), 0)));
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (const char* name = zip_get_name(zip_.get(), index, 0)) names[index] = name;
  }
  layout_ = ArchiveLayout(names);
}

zip_stat_t ZipReader::stat(const ArchiveEntry& entry) const {
  zip_stat_t stat;
  if (zip_stat_index(zip_.get(), entry.index, 0, &stat) != 0)
    refuse_unpacking(entry, zip_get_error(zip_.get()));
  if (stat.comp_size > size_ || (stat.comp_method == ZIP_CM_STORE && stat.size > stat.comp_size))
    refuse_damaged(entry, "the zip directory gives it a size that the file cannot hold");
  return stat;
}

PaddedText ZipReader::read(const ArchiveEntry& entry, const Context& context) const {
  // Before any memory is set aside for what the directory claims.
  const zip_stat_t claimed = stat(entry);
  check_unpacked_size(claimed.size, context.limits, entry.path);
  check_inflation(entry, claimed, context.limits);
  EntryStream stream(*this, entry);
  PaddedText content(claimed.size);
  for (std::size_t filled = 0; filled < content.size(); filled += stream.read(content.data() + filled))
    context.cancellation.poll();
  return content;
}

EntryStream::EntryStream(const ZipReader& archive, const ArchiveEntry& entry)
    : entry_(entry), stat_(archive.stat(entry)), file_(open(archive.zip_.get())) {
  if (stat_.size == 0) verify();
  // libzip sums an entry unless it is read from past its start. Only a stored entry can be read that way.
  const Checksum checksum =
      stat_.comp_method == ZIP_CM_STORE && stat_.size > block_size ? fast_checksum : nullptr;
  if (checksum == nullptr) return;
  File rest = open(archive.zip_.get());
  if (zip_fseek(rest.get(), 1, SEEK_SET) == 0 && take(&first_byte_, 1) == 1) {
    file_ = std::move(rest);
    checksum_ = checksum;
  }
}

EntryStream::File EntryStream::open(zip_t* zip) const {
  File file(zip_fopen_index(zip, entry_.index, 0), &zip_fclose);
  if (!file) refuse_unpacking(entry_, zip_get_error(zip));
  return file;
}

std::size_t EntryStream::take(char* block, std::size_t size) {
  const zip_int64_t count = zip_fread(file_.get(), block, size);
  if (count < 0) refuse_unpacking(entry_, zip_file_get_error(file_.get()));
  return static_cast<std::size_t>(count);
}

std::size_t EntryStream::read(char* block) {
  const auto wanted = static_cast<std::size_t>(std::min<std::uint64_t>(stat_.size - done_, block_size));
  if (wanted == 0) return 0;
  std::size_t count = 0;
  if (checksum_ != nullptr && done_ == 0) block[count++] = first_byte_;
  count += take(block + count, wanted - count);
  if (count == 0) refuse_size(entry_);
  if (checksum_ != nullptr) sum_ = checksum_(sum_, block, count);
  done_ += count;
  if (done_ == stat_.size) verify();
  return count;
}

/// libzip compares its sum only once a read meets the end.
void EntryStream::verify() {
  if (char beyond = 0; take(&beyond, 1) != 0) refuse_size(entry_);
  if (checksum_ != nullptr && sum_ != stat_.crc) refuse_checksum(entry_);
}

}  // namespace fxpart

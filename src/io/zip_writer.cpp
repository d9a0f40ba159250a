// libzip lays the archive out. It pulls each entry's bytes from one callback and pushes the file's to
// another.

#include "io/zip_writer.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>
#include <deque>
#include <exception>
#include <memory>
#include <system_error>

#include "io/write_behind.hpp"
#include "support/background.hpp"

namespace fxpart {
namespace {

/// A zip file records local time, so this is the same date in every time zone.
std::time_t fixed_time() {
  std::tm noon{};
  noon.tm_year = 80;
  noon.tm_mday = 1;
  noon.tm_hour = 12;
  noon.tm_isdst = -1;
  return std::mktime(&noon);
}

/// What all callbacks of one archive share. No exception may pass through libzip, so the first waits here.
struct Transfer {
  const ZipReader& source;
  const Cancellation& cancellation;
  std::time_t time = fixed_time();
  std::array<std::string, 2> buffers{};
  std::exception_ptr failure{};
};

template <class Handler>
zip_int64_t dispatch(void* state, void* data, zip_uint64_t size, zip_source_cmd_t command) noexcept {
  auto& handler = *static_cast<Handler*>(state);
  if (command == ZIP_SOURCE_FREE) return 0;
  if (command == ZIP_SOURCE_ERROR) {
    ZipError error;
    zip_error_set(error.get(), ZIP_ER_INTERNAL, 0);
    return zip_error_to_data(error.get(), data, size);
  }
  try {
    return handler.answer(data, static_cast<std::size_t>(size), command);
  } catch (...) {
    if (!handler.transfer.failure) handler.transfer.failure = std::current_exception();
    return -1;
  }
}

/// Hands an entry out in batches. While one of a large entry is written, a second thread reads the next.
class BatchReader {
 public:
  BatchReader(const ZipReader& archive, const ArchiveEntry& entry, std::array<std::string, 2>& buffers)
      : stream_(archive, entry), buffers_(buffers) {}

  /// Valid until the next call. Empty at the end.
  std::string_view next() {
    const std::string_view batch = ahead_.is_pending() ? ahead_.get() : read();
    if (batch.size() + EntryStream::block_size > batch_size) ahead_.start([this] { return read(); });
    return batch;
  }

 private:
  static constexpr std::size_t batch_size = 16 * EntryStream::block_size;

  std::string_view read() {
    std::string& buffer = buffers_.at(batches_++ % 2);
    std::size_t filled = 0;
    for (std::size_t count = 1; count > 0 && filled + EntryStream::block_size <= batch_size;
         filled += count) {
      buffer.resize(std::max(buffer.size(), filled + EntryStream::block_size));
      count = stream_.read(&buffer[filled]);
    }
    return {buffer.data(), filled};
  }

  EntryStream stream_;
  std::array<std::string, 2>& buffers_;
  std::size_t batches_ = 0;
  /// Last, so that the thread is joined first.
  Background<std::string_view> ahead_;
};

struct EntrySource {
  Transfer& transfer;
  const NewEntry& entry;
  std::uint64_t total_size;
  std::unique_ptr<BatchReader> original{};
  std::size_t parts_taken = 0;
  std::string_view unread{};

  zip_int64_t answer(void* data, std::size_t size, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_STAT:
        return describe(*static_cast<zip_stat_t*>(data));
      case ZIP_SOURCE_OPEN:
        if (entry.original != nullptr)
          original = std::make_unique<BatchReader>(transfer.source, *entry.original, transfer.buffers);
        return 0;
      case ZIP_SOURCE_READ:
        return read(static_cast<char*>(data), size);
      default:
        original.reset();
        return 0;
    }
  }

  zip_int64_t describe(zip_stat_t& stat) const {
    zip_stat_init(&stat);
    stat.size = total_size;
    stat.mtime = transfer.time;
    stat.valid = ZIP_STAT_SIZE | ZIP_STAT_MTIME;
    return sizeof stat;
  }

  zip_int64_t read(char* data, std::size_t size) {
    if (unread.empty()) transfer.cancellation.poll();
    if (unread.empty() && original) unread = original->next();
    std::size_t count = 0;
    do {
      while (unread.empty() && parts_taken < entry.parts.size()) unread = entry.parts[parts_taken++];
      const std::size_t copied = unread.copy(data + count, size - count);
      unread.remove_prefix(copied);
      count += copied;
    } while (count < size && parts_taken < entry.parts.size());
    return static_cast<zip_int64_t>(count);
  }
};

struct FileSink {
  Transfer& transfer;
  WriteBehind file;

  zip_int64_t answer(void* data, std::size_t size, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:
        zip_stat_init(static_cast<zip_stat_t*>(data));
        static_cast<zip_stat_t*>(data)->valid = ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_WRITE:
        file.write({static_cast<const char*>(data), size});
        return static_cast<zip_int64_t>(size);
      case ZIP_SOURCE_TELL_WRITE:
        return static_cast<zip_int64_t>(file.position());
      case ZIP_SOURCE_SEEK_WRITE: {
        const zip_int64_t position =
            zip_source_seek_compute_offset(file.position(), file.size(), data, size, nullptr);
        if (position >= 0) file.seek(static_cast<std::uint64_t>(position));
        return std::min<zip_int64_t>(position, 0);
      }
      case ZIP_SOURCE_COMMIT_WRITE:
        file.finish();
        return 0;
      default:
        return 0;
    }
  }
};

}  // namespace

void write_zip(int descriptor, std::span<const NewEntry> entries, const ZipReader& source,
               const Cancellation& cancellation) {
  Transfer transfer{source, cancellation};
  const auto require = [&](bool succeeded, zip_error_t* error) {
    if (succeeded) return;
    if (transfer.failure) std::rethrow_exception(transfer.failure);
    throw_if_out_of_memory(error);
    throw std::system_error(EIO, std::generic_category());
  };

  FileSink sink{transfer, WriteBehind(descriptor)};
  std::deque<EntrySource> sources;
  ZipError error;
  zip_source_t* const file = zip_source_function_create(&dispatch<FileSink>, &sink, error.get());
  require(file != nullptr, error.get());
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip(
      zip_open_from_source(file, ZIP_CREATE | ZIP_TRUNCATE, error.get()), &zip_discard);
  if (!zip) zip_source_free(file);
  require(zip != nullptr, error.get());

  for (const NewEntry& entry : entries) {
    std::uint64_t size = entry.original != nullptr ? source.size_of(*entry.original) : 0;
    for (const std::string_view part : entry.parts) size += part.size();
    sources.push_back({transfer, entry, size});
    zip_source_t* const bytes = zip_source_function(zip.get(), &dispatch<EntrySource>, &sources.back());
    require(bytes != nullptr, zip_get_error(zip.get()));
    const zip_int64_t index = zip_file_add(zip.get(), entry.path.c_str(), bytes, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(bytes);
    require(index >= 0 &&
                zip_set_file_compression(zip.get(), static_cast<zip_uint64_t>(index), ZIP_CM_STORE, 0) == 0,
            zip_get_error(zip.get()));
  }
  // Closing does the writing, and frees the archive only if it succeeds.
  zip_t* const closing = zip.release();
  if (zip_close(closing) == 0) return;
  zip.reset(closing);
  require(false, zip_get_error(closing));
}

}  // namespace fxpart

#include "io/archive.hpp"

#include <fmt/format.h>
#include <zip.h>

#ifdef FXPART_HAS_LIBDEFLATE
#include <libdeflate.h>
#endif

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <new>
#include <optional>
#include <utility>
#include <vector>

#include "fxpart/error.hpp"
#include "io/archive_layout.hpp"
#include "ops/log.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

using Kind = InputError::Kind;

using Entry = ArchiveEntry;

using ZipFile = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

/// A CRC-32 that is several times faster than the one that libzip takes from zlib. Null if the build has
/// none.
using Checksum = std::uint32_t (*)(std::uint32_t, const void*, std::size_t);
#ifdef FXPART_HAS_LIBDEFLATE
constexpr Checksum fast_checksum = &libdeflate_crc32;
#else
constexpr Checksum fast_checksum = nullptr;
#endif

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

/// A lack of memory must not be reported as damage to the file.
void throw_if_out_of_memory(const zip_error_t* error) {
  constexpr int zlib_memory_error = -4;
  const int code = zip_error_code_zip(error);
  if (code == ZIP_ER_MEMORY || (code == ZIP_ER_ZLIB && zip_error_code_system(error) == zlib_memory_error))
    throw std::bad_alloc();
}

class Archive {
 public:
  /// Takes `source`, which is null if `error` is set.
  Archive(zip_source_t* source, zip_error_t* error, std::uintmax_t size, const Context& context)
      : size_(size),
        context_(context),
        zip_(source != nullptr ? zip_open_from_source(source, ZIP_RDONLY, error) : nullptr, &zip_discard) {
    if (zip_) {
      list_entries();
      return;
    }
    zip_source_free(source);
    throw_if_out_of_memory(error);
    if (zip_error_code_zip(error) == ZIP_ER_NOZIP ||
        std::string_view(zip_error_strerror(error)).find("truncated") != text::npos) {
      throw InputError(Kind::truncated, "end of the archive",
                       "truncated: the zip directory is missing, as after an incomplete download or copy");
    }
    throw InputError(Kind::corrupt, "zip directory", zip_error_strerror(error));
  }

  GraphEntry graph(const std::string& model, bool look_inside) {
    if (const Entry* entry = layout_.choose(model)) return read_graph(*entry, look_inside);
    const std::vector<Entry>& entries = layout_.entries();
    // Someone zipped the saved file itself, or its bare JSON.
    const auto is_archive = [](const Entry& entry) { return entry.path.ends_with(".pt2"); };
    if (look_inside && std::ranges::count_if(entries, is_archive) == 1) {
      const Entry& inner = *std::ranges::find_if(entries, is_archive);
      return graph_within(inner, read(inner), model);
    }
    if (!look_inside || entries.size() != 1 || !entries.front().path.ends_with(".json"))
      throw InputError(Kind::wrong_format, "", layout_.what_else());
    const Entry& only = entries.front();
    const std::string name(text::qualifier(std::string_view(only.path).substr(only.path.rfind('/') + 1)));
    if (model.empty() || model == name || model == only.path) return {only.path, name, read(only)};
    throw InputError(Kind::unknown_model, "",
                     fmt::format("the archive has no graph named '{}'; its only one is {}", model, name));
  }

 private:
  void list_entries() {
    std::vector<std::string_view> names(static_cast<std::size_t>(zip_get_num_entries(zip_.get(), 0)));
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (const char* name = zip_get_name(zip_.get(), index, 0)) names[index] = name;
    }
    layout_ = ArchiveLayout(names);
  }

  GraphEntry read_graph(const Entry& entry, bool look_inside) {
    GraphEntry graph{entry.path, entry.model, read(entry)};
    if (!layout_.is_etrecord()) {
      read_weights(entry, "weights", graph.weights);
      read_weights(entry, "constants", graph.weights);
      return graph;
    }
    if (look_inside && starts_like_zip(graph.text.view()))
      graph.text = graph_within(entry, graph.text, "").text;
    graph.format = "etrecord";
    return graph;
  }

  /// The graph does not need a config, so a damaged one only leaves ties unknown.
  void read_weights(const Entry& graph, std::string_view kind, exported::StoredWeights& weights) {
    const std::string folder = fmt::format("{}data/{}/", graph.root, kind);
    const Entry* config = layout_.find(fmt::format("{}{}_{}_config.json", folder, graph.model, kind));
    if (config == nullptr) return;
    const auto has_data = [&](std::string_view payload) {
      const Entry* entry = layout_.find(folder + std::string(payload));
      zip_stat_t stat;
      return entry != nullptr && zip_stat_index(zip_.get(), entry->index, 0, &stat) == 0 && stat.size > 0;
    };
    try {
      weights.read(to_utf8(read(*config)), has_data, context_);
    } catch (const InputError& error) {
      write_log(context_.log, LogLevel::info, "skipping the entry {}: {}", config->path, error.what());
    }
  }

  /// Before any memory is set aside for what the directory claims.
  void check_size(const Entry& entry, const zip_stat_t& stat) const {
    constexpr zip_uint64_t harmless = 16U << 20U;
    const std::string& place = entry.path;
    if (stat.comp_size > size_ || (stat.comp_method == ZIP_CM_STORE && stat.size > stat.comp_size))
      throw InputError(Kind::corrupt, place,
                       "the zip directory gives it a size that the file cannot hold, so the file is damaged");
    check_unpacked_size(stat.size, context_.limits, place);
    const zip_uint64_t inflation = stat.size / std::max<zip_uint64_t>(stat.comp_size, 1);
    if (stat.size >= harmless && inflation > context_.limits.inflation) {
      throw InputError(
          Kind::too_large, place,
          fmt::format("it unpacks to {} times its size, and {} is the most (the limit inflation)", inflation,
                      context_.limits.inflation));
    }
  }

  [[noreturn]] static void refuse_checksum(const Entry& entry) {
    throw InputError(Kind::corrupt, entry.path, "the CRC checksum is wrong, so the file is damaged");
  }

  [[noreturn]] static void refuse_unpacking(const Entry& entry, zip_error_t* error) {
    throw_if_out_of_memory(error);
    if (zip_error_code_zip(error) == ZIP_ER_CRC) refuse_checksum(entry);
    throw InputError(Kind::corrupt, entry.path, fmt::format("cannot unpack: {}", zip_error_strerror(error)));
  }

  ZipFile open(const Entry& entry) {
    ZipFile file(zip_fopen_index(zip_.get(), entry.index, 0), &zip_fclose);
    if (!file) refuse_unpacking(entry, zip_get_error(zip_.get()));
    return file;
  }

  PaddedText read(const Entry& entry) {
    zip_stat_t stat;
    if (zip_stat_index(zip_.get(), entry.index, 0, &stat) != 0)
      refuse_unpacking(entry, zip_get_error(zip_.get()));
    check_size(entry, stat);
    ZipFile file = open(entry);
    PaddedText text(stat.size);
    constexpr zip_uint64_t block = 128U << 10U;
    zip_uint64_t filled = 0;

    // libzip sums an entry unless it is read from past its start. Only a stored entry can be read that way.
    std::optional<std::uint32_t> own_sum;
    const Checksum checksum = stat.comp_method == ZIP_CM_STORE && stat.size > block ? fast_checksum : nullptr;
    if (checksum != nullptr) {
      ZipFile rest = open(entry);
      if (zip_fseek(rest.get(), 1, SEEK_SET) == 0 && zip_fread(file.get(), text.data(), 1) == 1) {
        file = std::move(rest);
        filled = 1;
        own_sum = checksum(0, text.data(), 1);
      }
    }

    // Each block is summed while it is still in the cache. libzip compares the sum only once a read meets the
    // end, so the last read asks for one byte more, for which the padding has room.
    while (filled <= stat.size) {
      context_.cancellation.poll();
      char* const start = text.data() + filled;
      const zip_int64_t count =
          zip_fread(file.get(), start, std::clamp<zip_uint64_t>(stat.size - filled, 1, block));
      if (count < 0) refuse_unpacking(entry, zip_file_get_error(file.get()));
      if (count == 0) break;
      if (own_sum) own_sum = checksum(*own_sum, start, static_cast<std::size_t>(count));
      filled += static_cast<zip_uint64_t>(count);
    }
    if (filled != stat.size) {
      throw InputError(Kind::corrupt, entry.path,
                       "its size differs from the zip directory's, so the file is damaged");
    }
    if (own_sum && *own_sum != stat.crc) refuse_checksum(entry);
    return text;
  }

  GraphEntry graph_within(const Entry& entry, const PaddedText& bytes, const std::string& model) {
    try {
      ZipError error;
      return Archive(zip_source_buffer_create(bytes.view().data(), bytes.size(), 0, error.get()), error.get(),
                     bytes.size(), context_)
          .graph(model, /*look_inside=*/false);
    } catch (const InputError& error) {
      throw error.within(entry.path);
    }
  }

  std::uintmax_t size_;
  const Context& context_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip_;
  ArchiveLayout layout_;
};

}  // namespace

bool starts_like_zip(std::string_view bytes) {
  return bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6");
}

GraphEntry read_archive_file(const std::filesystem::path& file, const std::string& model,
                             const Context& context) {
  ZipError error;
  std::error_code ignored;
  return Archive(zip_source_file_create(file.c_str(), 0, -1, error.get()), error.get(),
                 std::filesystem::file_size(file, ignored), context)
      .graph(model, true);
}

GraphEntry read_archive_buffer(std::string_view bytes, const std::string& model, const Context& context) {
  ZipError error;
  return Archive(zip_source_buffer_create(bytes.data(), bytes.size(), 0, error.get()), error.get(),
                 bytes.size(), context)
      .graph(model, true);
}

}  // namespace fxpart

#include "io/archive.hpp"

#include <fmt/format.h>
#include <zip.h>

#include <algorithm>
#include <map>
#include <memory>
#include <vector>

#include "fxpart/error.hpp"
#include "graph/text.hpp"

namespace fxpart {
namespace {

using Kind = InputError::Kind;

struct Entry {
  zip_uint64_t index;
  std::string_view path;
  std::string_view folder;
  std::string_view file;

  [[nodiscard]] bool is_flat_graph() const { return file == "serialized_exported_program.json"; }
  [[nodiscard]] bool is_graph() const {
    return is_flat_graph() || (folder == "models" && file.ends_with(".json"));
  }
  [[nodiscard]] std::string_view model() const { return is_flat_graph() ? "model" : text::qualifier(file); }
};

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

class Archive {
 public:
  /// Takes `source`, which is null if `error` is set.
  Archive(zip_source_t* source, zip_error_t* error, std::uintmax_t size, const Limits& limits)
      : size_(size),
        limits_(limits),
        zip_(source != nullptr ? zip_open_from_source(source, ZIP_RDONLY, error) : nullptr, &zip_discard) {
    if (zip_) {
      list_entries();
      return;
    }
    zip_source_free(source);
    if (zip_error_code_zip(error) == ZIP_ER_NOZIP ||
        std::string_view(zip_error_strerror(error)).find("truncated") != text::npos) {
      throw InputError(Kind::truncated, "end of the archive",
                       "truncated: the zip directory is missing, as after an incomplete download or copy");
    }
    throw InputError(Kind::corrupt, "zip directory", zip_error_strerror(error));
  }

  GraphEntry graph(const std::string& model, bool look_inside) {
    std::vector<Entry> graphs = select(&Entry::is_graph);
    if (graphs.empty() && look_inside) {
      // Someone zipped the saved file itself.
      const auto inner = select([](const Entry& entry) { return entry.file.ends_with(".pt2"); });
      if (inner.size() == 1) return graph_within(inner.front(), model);
      if (entries_.size() == 1 && entries_.front().file.ends_with(".json")) graphs = entries_;
    }
    if (graphs.empty()) throw InputError(Kind::wrong_format, "", what_else());
    const Entry entry = choose(graphs, model);
    return {std::string(entry.path), std::string(entry.model()), read(entry)};
  }

 private:
  void list_entries() {
    const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(zip_.get(), 0));
    for (zip_uint64_t index = 0; index < count; ++index) {
      const char* name = zip_get_name(zip_.get(), index, 0);
      const std::string_view path = name != nullptr ? name : "";
      // Some Windows tools separate folders with backslashes.
      const std::size_t slash = path.find_last_of("/\\");
      const std::string_view parent = path.substr(0, slash == text::npos ? 0 : slash);
      const std::string_view file = path.substr(slash + 1);
      if (file.empty() || file.starts_with("._") || file == ".DS_Store" || path.starts_with("__MACOSX"))
        continue;
      entries_.push_back({index, path, parent.substr(parent.find_last_of("/\\") + 1), file});
    }
    // A user's extra files may have any name, so they count only if nothing else is a graph.
    const auto is_extra = [](const Entry& entry) {
      return entry.path.starts_with("extra_files/") || entry.path.find("/extra/") != text::npos;
    };
    if (std::ranges::any_of(entries_,
                            [&](const Entry& entry) { return entry.is_graph() && !is_extra(entry); })) {
      std::erase_if(entries_, is_extra);
    }
  }

  template <class Predicate>
  [[nodiscard]] std::vector<Entry> select(const Predicate& predicate) const {
    std::vector<Entry> selected;
    std::ranges::copy_if(entries_, std::back_inserter(selected), predicate);
    return selected;
  }

  [[nodiscard]] std::string what_else() const {
    const auto has = [&](std::string_view part) {
      return std::ranges::any_of(entries_,
                                 [&](const Entry& entry) { return entry.path.find(part) != text::npos; });
    };
    if (has("data/aotinductor/")) {
      return "this is an AOTInductor package, which holds compiled code and no graph; "
             "save the exported program itself with torch.export.save";
    }
    constexpr std::string_view advice = "export the model with torch.export.export and torch.export.save";
    if (has("constants.pkl"))
      return fmt::format("this is a TorchScript file, which holds no FX graph; {}", advice);
    if (has("data.pkl"))
      return fmt::format("this is a torch.save checkpoint, which holds no graph; {}", advice);
    return "this zip archive holds no graph: it has no models/NAME.json and no "
           "serialized_exported_program.json";
  }

  static Entry choose(const std::vector<Entry>& graphs, const std::string& model) {
    std::vector<Entry> chosen;
    std::map<std::string_view, std::size_t> uses;
    for (const Entry& entry : graphs) {
      if (model.empty() || entry.model() == model || entry.path == model) chosen.push_back(entry);
      ++uses[entry.model()];
    }
    if (chosen.size() == 1) return chosen.front();
    std::vector<std::string_view> names;
    names.reserve(graphs.size());
    for (const Entry& entry : graphs) names.push_back(uses[entry.model()] == 1 ? entry.model() : entry.path);
    const std::string problem = chosen.empty() ? fmt::format("the archive has no graph named '{}'", model)
                                               : "the archive holds several graphs";
    throw InputError(Kind::unknown_model, "",
                     fmt::format("{}; name one of these as the model: {}", problem, fmt::join(names, ", ")));
  }

  /// Before any memory is set aside for what the directory claims.
  void check_size(const Entry& entry, const zip_stat_t& stat) const {
    constexpr zip_uint64_t harmless = 16U << 20U;
    const std::string place(entry.path);
    if (stat.comp_size > size_ || (stat.comp_method == ZIP_CM_STORE && stat.size > stat.comp_size))
      throw InputError(Kind::corrupt, place,
                       "the zip directory gives it a size that the file cannot hold, so the file is damaged");
    check_unpacked_size(stat.size, limits_, place);
    const zip_uint64_t inflation = stat.size / std::max<zip_uint64_t>(stat.comp_size, 1);
    if (stat.size >= harmless && inflation > limits_.inflation) {
      throw InputError(
          Kind::too_large, place,
          fmt::format("it unpacks to {} times its size, and {} is the most (the limit inflation)", inflation,
                      limits_.inflation));
    }
  }

  PaddedText read(const Entry& entry) {
    const auto failure = [&](zip_error_t* error) {
      const bool is_checksum = zip_error_code_zip(error) == ZIP_ER_CRC;
      return InputError(Kind::corrupt, std::string(entry.path),
                        is_checksum ? "the CRC checksum is wrong, so the file is damaged"
                                    : fmt::format("cannot unpack: {}", zip_error_strerror(error)));
    };
    zip_stat_t stat;
    if (zip_stat_index(zip_.get(), entry.index, 0, &stat) != 0) throw failure(zip_get_error(zip_.get()));
    check_size(entry, stat);
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(zip_.get(), entry.index, 0),
                                                                  &zip_fclose);
    if (!file) throw failure(zip_get_error(zip_.get()));

    PaddedText text(stat.size);
    // Each block is summed while it is still in the cache. libzip compares the sum only once a read meets the
    // end, so the last read asks for one byte more, for which the padding has room.
    constexpr zip_uint64_t block = 128U << 10U;
    zip_uint64_t filled = 0;
    for (zip_int64_t count = 1; count > 0 && filled <= stat.size;
         filled += static_cast<zip_uint64_t>(count)) {
      count =
          zip_fread(file.get(), text.data() + filled, std::clamp<zip_uint64_t>(stat.size - filled, 1, block));
      if (count < 0) throw failure(zip_file_get_error(file.get()));
    }
    if (filled != stat.size) {
      throw InputError(Kind::corrupt, std::string(entry.path),
                       "its size differs from the zip directory's, so the file is damaged");
    }
    return text;
  }

  GraphEntry graph_within(const Entry& entry, const std::string& model) {
    const PaddedText bytes = read(entry);
    try {
      ZipError error;
      return Archive(zip_source_buffer_create(bytes.view().data(), bytes.size(), 0, error.get()), error.get(),
                     bytes.size(), limits_)
          .graph(model, /*look_inside=*/false);
    } catch (const InputError& error) {
      throw error.within(std::string(entry.path));
    }
  }

  std::uintmax_t size_;
  Limits limits_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip_;
  std::vector<Entry> entries_;
};

}  // namespace

bool starts_like_zip(std::string_view bytes) {
  return bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6");
}

GraphEntry read_archive_file(const std::filesystem::path& file, const std::string& model,
                             const Limits& limits) {
  ZipError error;
  std::error_code ignored;
  return Archive(zip_source_file_create(file.c_str(), 0, -1, error.get()), error.get(),
                 std::filesystem::file_size(file, ignored), limits)
      .graph(model, true);
}

GraphEntry read_archive_buffer(std::string_view bytes, const std::string& model, const Limits& limits) {
  ZipError error;
  return Archive(zip_source_buffer_create(bytes.data(), bytes.size(), 0, error.get()), error.get(),
                 bytes.size(), limits)
      .graph(model, true);
}

}  // namespace fxpart

#pragma once

// Which entries of a zip archive are graphs, told from the entries' names alone.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace fxpart {

struct ArchiveEntry {
  /// Its position in the zip directory.
  std::size_t index = 0;
  /// With forward slashes.
  std::string path;
  /// The name of the graph that it holds. Empty if it holds none.
  std::string model{};
  /// For a graph at `ROOT/models/NAME.json`, the path up to `models/`.
  std::string root{};
};

class ArchiveLayout {
 public:
  ArchiveLayout() = default;
  /// Leaves out folders and macOS's extra files. Of entries with the same name, the last one counts.
  explicit ArchiveLayout(std::span<const std::string_view> names);

  [[nodiscard]] const std::vector<ArchiveEntry>& entries() const { return entries_; }
  /// Null if absent.
  [[nodiscard]] const ArchiveEntry* find(const std::string& path) const;
  [[nodiscard]] bool is_etrecord() const { return is_etrecord_; }

  /// The graph called `model`. If that is empty, the only graph, or an ETRecord's only edge program. Null if
  /// the archive has no graph at all. Throws InputError if the name picks none or several.
  [[nodiscard]] const ArchiveEntry* choose(const std::string& model) const;
  /// What an archive without a graph seems to be.
  [[nodiscard]] std::string what_else() const;

 private:
  void name_exported_graphs();
  void name_etrecord_graphs(std::string_view folder);

  std::vector<ArchiveEntry> entries_;
  std::unordered_map<std::string, std::size_t> positions_;
  bool is_etrecord_ = false;
};

}  // namespace fxpart

#include "io/archive_layout.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_set>

#include "fxpart/error.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

constexpr std::string_view edge_program = "edge_dialect_exported_program";

/// With its last slash. Empty at the top.
std::string_view folder_part(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }
std::string_view file_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// The outermost of `roots` that holds `path`.
std::optional<std::string_view> root_of(std::string_view path,
                                        const std::unordered_set<std::string_view>& roots) {
  std::size_t length = 0;
  do {
    if (roots.contains(path.substr(0, length))) return path.substr(0, length);
    length = path.find('/', length) + 1;
  } while (length != 0);
  return std::nullopt;
}

/// For an archive that has no `archive_format` entry to mark its root.
void name_by_folder(ArchiveEntry& entry) {
  const std::string_view file = file_part(entry.path);
  const std::string_view folder = folder_part(entry.path);
  if (file == "serialized_exported_program.json") {
    entry.model = "model";
  } else if ((folder == "models/" || folder.ends_with("/models/")) && file.ends_with(".json")) {
    entry.model = text::qualifier(file);
    entry.root = folder_part(folder.substr(0, folder.size() - 1));
  }
}

}  // namespace

ArchiveLayout::ArchiveLayout(std::span<const std::string_view> names) {
  for (std::size_t index = 0; index < names.size(); ++index) {
    // Some Windows tools separate folders with backslashes.
    std::string path(names[index]);
    std::ranges::replace(path, '\\', '/');
    const std::string_view file = file_part(path);
    if (file.empty() || file.starts_with("._") || file == ".DS_Store" || path.starts_with("__MACOSX"))
      continue;
    // Python's zipfile replaces an entry by appending another of the same name.
    const auto [position, is_new] = positions_.try_emplace(path, entries_.size());
    if (is_new) entries_.push_back({.path = std::move(path)});
    entries_[position->second].index = index;
  }
  name_exported_graphs();
  const auto marker = std::ranges::find_if(
      entries_, [](const ArchiveEntry& entry) { return file_part(entry.path).starts_with("ETRECORD_V"); });
  is_etrecord_ = marker != entries_.end() &&
                 std::ranges::all_of(entries_, [](const ArchiveEntry& entry) { return entry.model.empty(); });
  if (is_etrecord_) name_etrecord_graphs(folder_part(marker->path));
}

void ArchiveLayout::name_exported_graphs() {
  std::unordered_set<std::string_view> roots;
  for (const ArchiveEntry& entry : entries_) {
    if (file_part(entry.path) == "archive_format") roots.insert(folder_part(entry.path));
  }
  bool has_graph = false;
  std::vector<ArchiveEntry*> extras;
  for (ArchiveEntry& entry : entries_) {
    const std::optional<std::string_view> root = root_of(entry.path, roots);
    std::string_view rest = std::string_view(entry.path).substr(root.value_or("").size());
    if (root && rest.starts_with("data/")) continue;
    if (root && rest.ends_with(".json") && text::consume(rest, "models/")) {
      entry.model = text::qualifier(rest);
      entry.root = *root;
    } else if (rest.starts_with("extra_files/") || entry.path.find("/extra/") != text::npos) {
      extras.push_back(&entry);
    } else {
      name_by_folder(entry);
    }
    has_graph = has_graph || !entry.model.empty();
  }
  // A user's extra files may have any name, so they count only if nothing else is a graph.
  if (has_graph) return;
  for (ArchiveEntry* entry : extras) name_by_folder(*entry);
}

/// A program's entry has no extension, and its weights lie beside it in `NAME_state_dict`.
void ArchiveLayout::name_etrecord_graphs(std::string_view folder) {
  for (ArchiveEntry& entry : entries_) {
    std::string_view name = entry.path;
    if (!text::consume(name, folder)) continue;
    if (find(entry.path + "_state_dict") != nullptr || name == edge_program || name == "exported_program")
      entry.model = name;
  }
}

const ArchiveEntry* ArchiveLayout::find(const std::string& path) const {
  const auto found = positions_.find(path);
  return found != positions_.end() ? &entries_[found->second] : nullptr;
}

const ArchiveEntry* ArchiveLayout::choose(const std::string& model) const {
  std::string wanted = model;
  std::ranges::replace(wanted, '\\', '/');
  std::vector<const ArchiveEntry*> graphs;
  std::vector<const ArchiveEntry*> chosen;
  std::vector<const ArchiveEntry*> edge_programs;
  std::map<std::string_view, std::size_t> uses;
  for (const ArchiveEntry& entry : entries_) {
    if (entry.model.empty()) continue;
    graphs.push_back(&entry);
    ++uses[entry.model];
    if (wanted.empty() || entry.model == wanted || entry.path == wanted) chosen.push_back(&entry);
    if (is_etrecord_ && entry.model.starts_with(edge_program)) edge_programs.push_back(&entry);
  }
  if (graphs.empty()) return nullptr;
  if (chosen.size() == 1) return chosen.front();
  if (wanted.empty() && edge_programs.size() == 1) return edge_programs.front();

  std::vector<std::string_view> names;
  names.reserve(graphs.size());
  for (const ArchiveEntry* entry : graphs)
    names.emplace_back(uses[entry->model] == 1 ? entry->model : entry->path);
  const std::string problem = chosen.empty() ? fmt::format("the archive has no graph named '{}'", model)
                                             : "the archive holds several graphs";
  throw InputError(InputError::Kind::unknown_model, "",
                   fmt::format("{}; name one of these as the model: {}", problem, fmt::join(names, ", ")));
}

std::string ArchiveLayout::what_else() const {
  const auto has = [&](std::string_view part) {
    return std::ranges::any_of(
        entries_, [&](const ArchiveEntry& entry) { return entry.path.find(part) != text::npos; });
  };
  if (is_etrecord_) return "this ETRecord holds no program";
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

}  // namespace fxpart

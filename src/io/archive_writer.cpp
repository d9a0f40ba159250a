// Which entries a written program has: those of its source, less the weights that it no longer reads.

#include "io/archive_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "fxpart/error.hpp"
#include "io/document_writer.hpp"
#include "io/stored_program.hpp"
#include "io/zip_writer.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

using detail::ProgramAccess;

class ArchiveContents {
 public:
  ArchiveContents(const Program& program, std::vector<std::string>& notes, const Context& context)
      : program_(program),
        stored_(ProgramAccess::stored(program)),
        layout_(stored_.zip.layout()),
        graph_entry_(*layout_.find(stored_.entry.entry)),
        is_piece_(ProgramAccess::piece(program) != nullptr),
        notes_(notes),
        context_(context) {
    // Someone may have zipped the unpacked archive again, in a folder of its own.
    old_root_ = is_flat_ ? graph_entry_.path.substr(0, graph_entry_.path.rfind('/') + 1) : graph_entry_.root;
    if (is_flat_) return;
    const std::string_view folder = std::string_view(old_root_).substr(0, old_root_.size() - 1);
    new_root_ = fmt::format("{}/", old_root_.size() > 1 ? folder.substr(folder.rfind('/') + 1) : "archive");
  }

  /// Valid while this object lives.
  std::vector<NewEntry> list() {
    const bool is_unchanged = program_.graph().nodes().ids().data() == stored_.graph.nodes().ids().data();
    if (!is_unchanged) {
      document_ = exported::write_document(program_, notes_, context_);
      find_state();
      is_flat_ ? replace_flat_entries() : replace_rooted_entries();
    }
    for (const ArchiveEntry& entry : layout_.entries()) {
      std::string_view path = entry.path;
      if (!text::consume(path, old_root_) || settled_.contains(entry.path)) continue;
      if (is_piece_ && !is_about_format(path)) continue;
      if (!is_unchanged && path.starts_with("data/aotinductor/"))
        note("the archive's AOTInductor code is copied as it is, and does not have the edit");
      entries_.push_back({new_root_ + std::string(path), &entry});
    }
    return std::move(entries_);
  }

 private:
  static bool is_about_format(std::string_view path) {
    return text::is_one_of(path,
                           {"version", "archive_format", "archive_version", "byteorder", ".data/version"});
  }

  void note(std::string message) {
    if (std::ranges::count(notes_, message) == 0) notes_.push_back(std::move(message));
  }

  /// `torch.export.load` takes only the program called `model`, and a piece is alone in its archive.
  [[nodiscard]] std::string new_path(std::string_view before, std::string_view after) const {
    return fmt::format("{}{}{}{}", new_root_, before, is_piece_ ? "model" : graph_entry_.model, after);
  }

  [[nodiscard]] std::string old_path(std::string_view before, std::string_view after) const {
    return fmt::format("{}{}{}{}", old_root_, before, graph_entry_.model, after);
  }

  const ArchiveEntry& required(const std::string& path) const {
    const ArchiveEntry* entry = layout_.find(path);
    if (entry == nullptr) throw InputError(InputError::Kind::corrupt, path, "the archive lacks this entry");
    return *entry;
  }

  void copy(const std::string& from, std::string to) {
    if (settled_.insert(from).second) entries_.push_back({std::move(to), &required(from)});
  }

  void replace(const std::string& from, std::string to, JsonOutput content) {
    settled_.insert(from);
    entries_.push_back({std::move(to), nullptr, written_.emplace_back(std::move(content)).parts()});
  }

  /// The name under which the archive holds what a placeholder stands for. Empty if the caller passes it.
  [[nodiscard]] std::string held_name(Node placeholder) const {
    if (placeholder.value().kind != ValueKind::object) return std::string(placeholder.state().name);
    const exported::StoredNode* stored = stored_.document().body("").find(placeholder.name());
    return RawJson::cut(stored->spec, 2).choice()["custom_obj_name"].string();
  }

  void find_state() {
    for (const Node placeholder : program_.graph().top().placeholders) read_.insert(held_name(placeholder));
    for (const Node placeholder : stored_.graph.top().placeholders) {
      if (is_piece_) break;
      if (std::string name = held_name(placeholder); !read_.contains(name)) dropped_.insert(std::move(name));
    }
  }

  [[nodiscard]] bool is_kept(const std::string& name) const {
    if (!is_piece_) return !dropped_.contains(name);
    // An object that is a constant argument has no placeholder.
    return read_.contains(name) ||
           (name.starts_with("_custom_obj_") && document_.text().find('"' + name + '"') != text::npos);
  }

  void copy_pickle(const std::string& from, std::string to) {
    copy(from, std::move(to));
    if (is_piece_ || !dropped_.empty()) {
      note(
          "PyTorch up to 2.8 stores all weights in one pickle, which is copied whole; "
          "a file from a later release keeps only the weights that are read");
    }
  }

  void replace_flat_entries() {
    for (const std::string name : {"serialized_state_dict.pt", "serialized_constants.pt"})
      copy_pickle(old_root_ + name, name);
    if (const std::string name = "serialized_example_inputs.pt"; is_piece_)
      replace(old_root_ + name, name, {});
    replace(graph_entry_.path, "serialized_exported_program.json", std::move(document_));
  }

  void replace_rooted_entries() {
    replace_payloads("weights");
    replace_payloads("constants");
    if (const std::string_view folder = "data/sample_inputs/"; is_piece_)
      replace(old_path(folder, ".pt"), new_path(folder, ".pt"), {});
    replace(graph_entry_.path, new_path("models/", ".json"), std::move(document_));
  }

  void replace_payloads(std::string_view kind) {
    const std::string folder = fmt::format("data/{}/", kind);
    if (layout_.find(old_path(folder, ".pt")) != nullptr)
      return copy_pickle(old_path(folder, ".pt"), new_path(folder, ".pt"));

    const std::string ending = fmt::format("_{}_config.json", kind);
    const RawJson& config = stored_.config(required(old_path(folder, ending)), context_);
    std::vector<std::string> unread;
    JsonOutput out;
    const auto write_kept = [&] {
      out.raw("{");
      for (const RawJson& weight : config["config"].parts) {
        const std::string payload = folder + weight["path_name"].string();
        if (is_kept(weight.key)) {
          out.member(weight.key).raw(weight.text);
          copy(old_root_ + payload, new_root_ + payload);
        } else if (!is_piece_) {
          unread.push_back(old_root_ + payload);
        }
      }
      out.raw("}");
    };
    out.patched(config, {{"config", write_kept}});
    replace(old_path(folder, ending), new_path(folder, ending), std::move(out));
    // Another program of the archive may read a payload that this one no longer does.
    const auto is_graph = [](const ArchiveEntry& entry) { return !entry.model.empty(); };
    if (!unread.empty() && std::ranges::count_if(layout_.entries(), is_graph) == 1)
      settled_.insert(unread.begin(), unread.end());
  }

  const Program& program_;
  const detail::StoredProgram& stored_;
  const ArchiveLayout& layout_;
  const ArchiveEntry& graph_entry_;
  bool is_piece_;
  bool is_flat_ = graph_entry_.path.ends_with("serialized_exported_program.json");
  std::vector<std::string>& notes_;
  const Context& context_;
  std::string old_root_;
  std::string new_root_;
  JsonOutput document_;
  /// What the new entries point into.
  std::deque<JsonOutput> written_;
  /// Names in the model: those that the graph reads, and those that only the original did.
  std::unordered_set<std::string> read_;
  std::unordered_set<std::string> dropped_;
  /// The source's entries that have been copied, replaced or left out.
  std::unordered_set<std::string> settled_;
  std::vector<NewEntry> entries_;
};

}  // namespace

void write_program(int descriptor, const Program& program, std::vector<std::string>& notes,
                   const Context& context) {
  const detail::StoredProgram& stored = ProgramAccess::stored(program);
  const std::scoped_lock lock(stored.zip_mutex);
  try {
    write_zip(descriptor, ArchiveContents(program, notes, context).list(), stored.zip, context.cancellation);
  } catch (const InputError& error) {
    throw error.in_file(stored.name);
  }
}

}  // namespace fxpart

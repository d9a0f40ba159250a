#include "io/archive.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "fxpart/error.hpp"
#include "ops/log.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

class GraphFinder {
 public:
  GraphFinder(const ZipReader& zip, const Context& context) : zip_(zip), context_(context) {}

  GraphEntry graph(const std::string& model, bool look_inside) {
    if (const ArchiveEntry* entry = zip_.layout().choose(model)) return read_graph(*entry, look_inside);
    const std::vector<ArchiveEntry>& entries = zip_.layout().entries();
    // Someone zipped the saved file itself, or its bare JSON.
    const auto is_archive = [](const ArchiveEntry& entry) { return entry.path.ends_with(".pt2"); };
    if (look_inside && std::ranges::count_if(entries, is_archive) == 1) {
      const ArchiveEntry& inner = *std::ranges::find_if(entries, is_archive);
      return graph_within(inner, zip_.read(inner, context_), model);
    }
    if (!look_inside || entries.size() != 1 || !entries.front().path.ends_with(".json"))
      throw InputError(InputError::Kind::wrong_format, "", zip_.layout().what_else());
    const ArchiveEntry& only = entries.front();
    const std::string name(text::qualifier(std::string_view(only.path).substr(only.path.rfind('/') + 1)));
    if (model.empty() || model == name || model == only.path)
      return {only.path, name, zip_.read(only, context_)};
    throw InputError(InputError::Kind::unknown_model, "",
                     fmt::format("the archive has no graph named '{}'; its only one is {}", model, name));
  }

 private:
  GraphEntry read_graph(const ArchiveEntry& entry, bool look_inside) {
    GraphEntry graph{entry.path, entry.model, zip_.read(entry, context_)};
    if (!zip_.layout().is_etrecord()) {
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
  void read_weights(const ArchiveEntry& graph, std::string_view kind, exported::StoredWeights& weights) {
    const std::string folder = fmt::format("{}data/{}/", graph.root, kind);
    const ArchiveEntry* config =
        zip_.layout().find(fmt::format("{}{}_{}_config.json", folder, graph.model, kind));
    if (config == nullptr) return;
    const auto has_data = [&](std::string_view payload) {
      const ArchiveEntry* entry = zip_.layout().find(folder + std::string(payload));
      return entry != nullptr && zip_.size_of(*entry) > 0;
    };
    try {
      weights.read(to_utf8(zip_.read(*config, context_)), has_data, context_);
    } catch (const InputError& error) {
      write_log(context_.log, LogLevel::info, "skipping the entry {}: {}", config->path, error.what());
    }
  }

  GraphEntry graph_within(const ArchiveEntry& entry, const PaddedText& bytes, const std::string& model) {
    try {
      return GraphFinder(ZipReader::open_buffer(bytes.view()), context_).graph(model, /*look_inside=*/false);
    } catch (const InputError& error) {
      throw error.within(entry.path);
    }
  }

  const ZipReader& zip_;
  const Context& context_;
};

}  // namespace

bool starts_like_zip(std::string_view bytes) {
  return bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6");
}

GraphEntry read_graph_entry(const ZipReader& archive, const std::string& model, const Context& context) {
  return GraphFinder(archive, context).graph(model, /*look_inside=*/true);
}

}  // namespace fxpart

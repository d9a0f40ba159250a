#pragma once

#include <filesystem>
#include <iosfwd>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"

namespace FXPART_EXPORT fxpart {

struct LoadOptions {
  /// Which graph to take from an archive. Needed only if it holds several.
  std::string model{};
  /// What errors call a buffer or a stream.
  std::string name{};
};

/// Reads a `.pt2` archive, bare export JSON or graph JSON, told apart by content. Of an archive it reads
/// the graph's entry alone, and checks its checksum. Throws InputError.
Graph load(const std::filesystem::path& file, const LoadOptions& options = {}, const Context& context = {});
Graph load_buffer(std::string_view bytes, const LoadOptions& options = {}, const Context& context = {});
Graph load_stream(std::istream& stream, const LoadOptions& options = {}, const Context& context = {});

/// The graph as graph JSON, one node a line. Loading it gives the same graph.
std::string to_graph_json(const Graph& graph, const Context& context = {});

struct WriteOptions {
  /// Replace even a file that holds a model: a zip archive, a checkpoint or export JSON.
  bool force = false;
};

/// The file holds its old content or all of the new, whatever happens, and keeps its owner and permissions.
/// (Another user's file can keep its owner only by being overwritten in place, which is not atomic.) Links
/// are followed. A device, a pipe or a descriptor such as `/dev/stdout` is written to, and not replaced.
/// Throws OutputError, also for a read-only file and for one that holds a model.
void write_file(const std::filesystem::path& file, std::string_view content,
                const WriteOptions& options = {});

/// Writes graph JSON, as `write_file` does.
void save(const Graph& graph, const std::filesystem::path& file, const WriteOptions& options = {},
          const Context& context = {});

/// For readers of other formats. Strict export records a module's path as the Python expression that reached
/// it: `L['self'].b[0]`, `d._modules['a']`, `layers.slice(1, 2, None).0`, `_export_root.fc`. This turns each
/// into the path that `named_modules()` gives, and owns the new text.
class ModulePaths {
 public:
  void normalize(std::vector<ModuleFrame>& stack);

 private:
  std::unordered_set<std::string> paths_;
};

}  // namespace FXPART_EXPORT fxpart

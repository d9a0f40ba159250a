#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "fxpart/io.hpp"
#include "fxpart/region.hpp"

namespace FXPART_EXPORT fxpart {

namespace detail {
class StoredProgram;
struct PieceFacts;
struct ProgramAccess;
}  // namespace detail

/// A graph together with the archive that it came from, so that it can be written as a `.pt2` that PyTorch
/// runs. It keeps the archive open and holds none of its weights. It is read-only, and copies are cheap.
class Program {
 public:
  [[nodiscard]] const Graph& graph() const& { return graph_; }
  [[nodiscard]] Graph graph() const&& { return graph_; }

  /// The same program with an edited graph. Nodes are told apart by name, and what is equal is written as it
  /// was read. State may be left out, and its weights then go too. Throws QueryError if `edited` adds state,
  /// or is called differently: with other inputs, or with another number of outputs.
  [[nodiscard]] Program with_graph(Graph edited) const;

 private:
  friend struct detail::ProgramAccess;

  Program() = default;

  Graph graph_;
  std::shared_ptr<const detail::StoredProgram> stored_;
  /// Null unless it is a piece.
  std::shared_ptr<const detail::PieceFacts> piece_;
};

/// As `load`, for a file that `torch.export.save` wrote in PyTorch 2.7 or later. Throws InputError with the
/// reason for any other.
Program load_program(const std::filesystem::path& file, const LoadOptions& options = {},
                     const Context& context = {});

/// Writes a `.pt2`, whole or not at all, and never over the file that the program came from. Weights are
/// streamed across, and their checksums are verified. Returns notes on what the user might not expect. Throws
/// InputError for a damaged entry, QueryError for a node that the format cannot hold, and OutputError.
std::vector<std::string> save(const Program& program, const std::filesystem::path& file,
                              const WriteOptions& options = {}, const Context& context = {});

/// A piece: a region of `program.graph()` as a program of its own. It takes the region's inputs by position,
/// returns a tuple, and holds only the state that it reads. A mutation that the signature declares stays with
/// the piece that computes the new value.
Program extract(const Program& program, const Region& region, const Context& context = {});

}  // namespace FXPART_EXPORT fxpart

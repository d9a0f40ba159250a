#pragma once

// What a Program keeps of its file.

#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "fxpart/program.hpp"
#include "io/archive.hpp"
#include "io/raw_json.hpp"
#include "io/stored_document.hpp"
#include "support/once.hpp"

namespace fxpart::detail {

class StoredProgram {
 public:
  /// Throws InputError, without the file's name.
  StoredProgram(const std::filesystem::path& path, const std::string& model, const Context& context);

  /// It is made on first use, since a plain copy does not need it.
  [[nodiscard]] const exported::StoredDocument& document() const;
  /// A list of weights or constants, cut down to the fields of each. It is read once. Hold `zip_mutex`.
  [[nodiscard]] const RawJson& config(const ArchiveEntry& config_entry, const Context& context) const;

  /// As the user gave it, and made absolute.
  std::string name;
  std::filesystem::path file;
  ZipReader zip;
  /// Guards `zip`.
  mutable std::mutex zip_mutex;
  GraphEntry entry;
  Graph graph;

 private:
  Once<exported::StoredDocument> document_;
  mutable std::map<std::string, std::pair<PaddedText, RawJson>> configs_;
};

/// What a graph does not say about the signature of a piece.
struct PieceFacts {
  /// The path, in the original graph, of the subgraph that it was cut from.
  std::string home{};
  /// The placeholders that are effect tokens. As many tokens lead its outputs, and the new values of declared
  /// mutations follow them.
  std::vector<std::string> tokens{};
  /// The placeholders for TorchBind objects that the archive holds.
  std::vector<std::string> objects{};
};

/// How a whole program is called: members of its export JSON, as they stand there. A piece has none.
struct CallingConvention {
  /// `in_spec`, `out_spec` and `forward_arg_names`.
  RawJson signature{};
  /// Python expressions that the arguments must satisfy.
  RawJson guards{};
};

/// The library's own access to a Program.
struct ProgramAccess {
  static Program load(const std::filesystem::path& file, const LoadOptions& options, const Context& context);
  static const StoredProgram& stored(const Program& program) { return *program.stored_; }
  /// Null for a whole program.
  static const PieceFacts* piece(const Program& program) { return program.piece_.get(); }
  /// A whole program's are those that it would have as a piece of itself.
  static PieceFacts facts(const Program& program);
  static CallingConvention calling_convention(const Program& program);
  static Program make_piece(const Program& whole, Graph graph, PieceFacts facts);
};

}  // namespace fxpart::detail

#pragma once

// What a Program keeps of its file, and where each node of the original graph stands in the export JSON.

#include <cstddef>
#include <deque>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "fxpart/program.hpp"
#include "io/archive.hpp"
#include "io/raw_json.hpp"
#include "support/once.hpp"

namespace fxpart::exported {

/// Export JSON has no entry for a getitem. Its value is among the outputs of its producer.
inline bool is_stored_as_result(Node node) { return node.is_call() && node.target() == "operator.getitem"; }

/// What export JSON holds under one name in one graph.
struct StoredNode {
  Node node{};
  /// For a call, its item of `nodes`, and for a placeholder, of `inputs`.
  std::string_view entry{};
  /// Such as `tensor_values`, and the member there. Empty if no table describes it.
  std::string_view table{};
  std::string_view value{};
  /// For a placeholder of the top graph, its item of `input_specs`.
  std::string_view spec{};
};

struct StoredBody {
  /// Null if the graph has no node of that name.
  [[nodiscard]] const StoredNode* find(std::string_view name) const;

  /// Cut down to the items of its lists and tables.
  const RawJson* json = nullptr;
  std::unordered_map<std::string_view, StoredNode> nodes{};
};

class StoredDocument {
 public:
  /// `graph` was read from `text`. Throws InputError.
  StoredDocument(const PaddedText& text, const Graph& graph);

  [[nodiscard]] const RawJson& json() const { return trees_.front(); }
  [[nodiscard]] const RawJson& signature() const { return json()["graph_module"]["signature"]; }
  /// Whether the items of `nodes` have a `name`, as they do from PyTorch 2.12.
  [[nodiscard]] bool stores_call_names() const { return stores_call_names_; }
  /// For a path that the original graph lacks, a body without nodes.
  [[nodiscard]] const StoredBody& body(const std::string& path) const;
  /// The top graph's placeholder for the state of that name in the model, else null.
  [[nodiscard]] const StoredNode* state(std::string_view name) const;
  /// A size or a symbolic scalar of the original that equals `value`, else null.
  [[nodiscard]] const StoredNode* number_like(const Value& value) const;
  /// How the file writes a symbolic size. Empty if no value has it.
  [[nodiscard]] std::string spelling(std::string_view expression) const;

 private:
  void index(const Subgraph& subgraph, const RawJson& graph);
  void index_expressions(const StoredNode& stored);
  void index_nested(Node call, std::string_view entry);
  void index_signature(const Subgraph& top);

  bool stores_call_names_;
  std::deque<RawJson> trees_;
  std::map<std::string, StoredBody> bodies_;
  StoredBody no_body_;
  std::unordered_map<std::string_view, const StoredNode*> state_;
  std::unordered_map<std::string_view, const StoredNode*> numbers_;
  /// A value that has the expression, and along which axis if it is a tensor.
  std::unordered_map<std::string_view, std::pair<const StoredNode*, std::size_t>> expressions_;
};

}  // namespace fxpart::exported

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

#pragma once

// Where each node of a program's original graph stands in its export JSON.

#include <cstddef>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "fxpart/graph.hpp"
#include "io/bytes.hpp"
#include "io/raw_json.hpp"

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

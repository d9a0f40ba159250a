#pragma once

// Export JSON for what an edit made. Whatever the format cannot hold throws QueryError with the node's name.

#include <string>
#include <string_view>
#include <unordered_map>

#include "io/stored_program.hpp"

namespace fxpart::exported {

[[noreturn]] void refuse_node(Node node, std::string_view cause);

/// With `torch.ops.` or `_` in front, where PyTorch puts them.
std::string stored_target(std::string_view target);
void encode_metadata(JsonOutput& out, const MetadataView& meta);

/// For one graph, top or nested.
class Encoder {
 public:
  /// `home` is the original of that graph.
  Encoder(const StoredDocument& document, const StoredBody& home) : document_(document), home_(home) {}

  /// The original of a node, if it has the same value. Else null.
  [[nodiscard]] const StoredNode* same_value(Node node) const;
  /// The table that describes the node's value. Empty if it has none.
  [[nodiscard]] std::string_view table_of(Node node) const;
  /// The node's member of that table. A new tensor is described as contiguous, and on its inputs' device.
  void value(JsonOutput& out, Node node);
  /// An argument that names the node's value.
  void reference(JsonOutput& out, Node node) const;
  /// Any argument of `owner` but a nested graph.
  void argument(JsonOutput& out, const Argument& given, Node owner) const;

 private:
  void items(JsonOutput& out, const Argument::List& list, Node owner) const;
  void size(JsonOutput& out, const Dim& dim, Node node) const;
  void tensor(JsonOutput& out, Node node);
  std::string device_of(Node node);

  const StoredDocument& document_;
  const StoredBody& home_;
  /// Of the new tensors so far.
  std::unordered_map<Node, std::string> devices_;
};

}  // namespace fxpart::exported

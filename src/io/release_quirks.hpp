#pragma once

// Where the meaning of source metadata depends on the release of PyTorch that wrote it. A graph keeps its
// metadata as it was written, and may come from a builder, so later layers ask these questions of it.

#include <optional>
#include <span>
#include <string_view>

#include "fxpart/graph.hpp"
#include "graph/calls.hpp"
#include "support/text.hpp"

namespace fxpart {

/// Whether `source_fn_stack` names the node's own source. Before 2.5 a branch's nodes name only the
/// higher-order call.
inline bool has_source(const MetadataView& meta) {
  return !meta.source_fn_stack.empty() &&
         !meta.source_fn_stack.back().callable.starts_with("torch.ops.higher_order.");
}

/// Whether the node has a `torch_fn` that some releases leave on a higher-order call.
inline bool has_stray_torch_fn(Node node) {
  return source_metadata(node).torch_fn && runs_nested_graph(node.producer());
}

/// Whether the node's `torch_fn` names no call of the model. PyTorch counts calls from 1, and gives 0 to
/// every node that one of its passes inserts.
inline bool has_unnumbered_torch_fn(Node node) {
  const std::optional<SourceFrame> torch_fn = source_metadata(node).torch_fn;
  return torch_fn && (torch_fn->name.ends_with("_0") || has_stray_torch_fn(node));
}

/// Whether each call of a module has its own key in `nn_module_stack`, as it does from 2.6.
inline bool keys_count_calls(const Provenance& provenance) {
  return !provenance.predates(2, 6).value_or(false);
}

/// Up to 2.9 a `source_fn_stack` entry names one call of a layer; later, one function call inside it.
class LayerEntries {
 public:
  explicit LayerEntries(const Provenance& provenance) : predates_2_10_(provenance.predates(2, 10)) {}

  /// Whether the last entry of a node with this module stack names a call of a layer.
  [[nodiscard]] bool names_layer_call(std::span<const ModuleFrame> modules) const {
    if (modules.empty()) return true;
    if (predates_2_10_) return *predates_2_10_;
    // A graph that names no release shows the later style by using addresses as module keys.
    const std::string_view key = modules.back().key;
    return !text::is_number(key.substr(0, key.find('@')));
  }

 private:
  std::optional<bool> predates_2_10_;
};

}  // namespace fxpart

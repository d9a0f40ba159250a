#pragma once

#include <cstddef>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "fxpart/quant.hpp"
#include "graph/node_sets.hpp"
#include "match/quant_edges.hpp"

namespace fxpart {

/// The tensors that are quantized as results, and those of them whose parameters are fixed.
struct QuantizedResults {
  /// With the index of the configuration that decides their type.
  std::unordered_map<Node, std::size_t> all;
  std::unordered_set<Node> fixed;
};

/// Links the edges of matches and pass-through calls to each other, and groups the tensors that share
/// quantization parameters. Matches and calls must be linked in graph order.
class EdgeLinker {
 public:
  /// Borrows `results`, and adds to its fixed tensors.
  EdgeLinker(const Graph& graph, QuantizedResults& results) : results_(results), qparams_(graph) {}

  void share(Node tensor, Node other);

  [[nodiscard]] std::vector<QuantizedEdge> link_match(std::vector<DraftEdge> drafts,
                                                      const QuantPattern& pattern, std::size_t config);
  /// Appends nothing unless the call's input is planned as a quantized result.
  void link_passed(Node call, std::size_t config, std::vector<QuantizedEdge>& edges);

  /// The groups of two or more tensors, in graph order.
  [[nodiscard]] std::vector<std::vector<Node>> shared_groups();

 private:
  [[nodiscard]] bool requantizes(const QuantEdge& edge, std::size_t config) const;
  void note_sharing(const std::vector<QuantizedEdge>& edges);

  QuantizedResults& results_;
  NodeSets qparams_;
  std::vector<Node> sharing_;
};

}  // namespace fxpart

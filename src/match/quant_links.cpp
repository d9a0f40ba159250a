#include "match/quant_links.hpp"

#include <unordered_map>
#include <utility>

#include "graph/calls.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {

void EdgeLinker::share(Node tensor, Node other) {
  qparams_.join(tensor, other);
  sharing_.insert(sharing_.end(), {tensor, other});
}

void EdgeLinker::link_passed(Node call, std::size_t config, std::vector<QuantizedEdge>& edges) {
  const Node input = first_operand(call);
  if (!results_.all.contains(input)) return;
  const auto add = [&](Node tensor, Node reader) {
    QuantizedEdge& edge = edges.emplace_back(QuantizedEdge{{tensor, reader}, Treatment::shared, config});
    edge.sources = {{input, {}}};
  };
  add(input, call);
  for (const Node result : observable_results(call)) {
    add(result, {});
    if (results_.fixed.contains(input)) results_.fixed.insert(result);
  }
}

/// Whether the edge quantizes anew what its tensor's producer has quantized in another way.
bool EdgeLinker::requantizes(const QuantEdge& edge, std::size_t config) const {
  const auto result = results_.all.find(edge.tensor);
  return edge.reader && result != results_.all.end() &&
         (result->second != config || results_.fixed.contains(edge.tensor));
}

void EdgeLinker::note_sharing(const std::vector<QuantizedEdge>& edges) {
  // By the tensor that leads each group, a member that really has the group's parameters.
  std::unordered_map<Node, Node> members;
  for (const QuantizedEdge& edge : edges) {
    if (edge.treatment != Treatment::shared) continue;
    const QuantEdge& leader = edge.sources.front();
    if (!requantizes(leader, edge.config)) members.try_emplace(leader.tensor, leader.tensor);
    if (!leader.reader || !requantizes(edge, edge.config))
      share(edge.tensor, members.try_emplace(leader.tensor, edge.tensor).first->second);
  }
}

std::vector<QuantizedEdge> EdgeLinker::link_match(std::vector<DraftEdge> drafts, const QuantPattern& pattern,
                                                  std::size_t config) {
  std::vector<QuantizedEdge> edges = link_edges(std::move(drafts), pattern, config, results_);
  note_sharing(edges);
  return edges;
}

std::vector<std::vector<Node>> EdgeLinker::shared_groups() {
  sort_unique(sharing_);
  std::vector<std::vector<Node>> groups = qparams_.groups(sharing_);
  std::erase_if(groups, [](const std::vector<Node>& group) { return group.size() < 2; });
  return groups;
}

}  // namespace fxpart

#include "match/quant_links.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "graph/calls.hpp"
#include "match/quant_rules.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {
namespace {

/// The first edge of a group gets the observer. torchao joins it with its producer's, so where one call has
/// several edges of a group, one that is a quantized result goes first.
void put_quantized_results_first(std::vector<DraftEdge>& drafts, const QuantizedResults& results) {
  const auto first =
      std::ranges::find_if(drafts, [](const DraftEdge& draft) { return draft.group.has_value(); });
  if (first == drafts.end() || !first->edge.reader) return;
  const auto preferred = std::find_if(first, drafts.end(), [&](const DraftEdge& draft) {
    return draft.group == first->group && draft.edge.reader == first->edge.reader &&
           results.all.contains(draft.edge.tensor);
  });
  if (preferred != drafts.end()) std::rotate(first, preferred, preferred + 1);
}

/// Whether the draft may keep the fixed parameters that its tensor comes with. They would clip any other
/// input of its group, and another configuration may want another type.
bool keeps_fixed_parameters(const DraftEdge& draft, const std::vector<DraftEdge>& drafts,
                            const QuantizedResults& results) {
  const QuantizedEdge& edge = draft.edge;
  if (edge.treatment != Treatment::activation || !edge.reader || !results.fixed.contains(edge.tensor) ||
      results.all.at(edge.tensor) != edge.config)
    return false;
  return !draft.group || std::ranges::none_of(drafts, [&](const DraftEdge& other) {
    return other.group == draft.group && other.edge.reader && other.edge.tensor != edge.tensor;
  });
}

/// Makes shared tensors and derived biases refer to their sources, and adds to `results.fixed`.
std::vector<QuantizedEdge> link_edges(std::vector<DraftEdge> drafts, const QuantPattern& pattern,
                                      std::size_t config, QuantizedResults& results) {
  for (DraftEdge& draft : drafts) draft.edge.config = config;
  put_quantized_results_first(drafts, results);
  struct Leader {
    QuantEdge edge;
    bool is_fixed;
  };
  std::unordered_map<std::string_view, Leader> leaders;
  std::unordered_map<std::string_view, QuantEdge> first_of_capture;
  std::vector<QuantizedEdge> edges;
  for (const DraftEdge& draft : drafts) {
    QuantizedEdge& edge = edges.emplace_back(draft.edge);
    const std::optional<std::string_view> group = draft.group;
    first_of_capture.try_emplace(draft.capture, edge);
    bool is_fixed = edge.treatment == Treatment::fixed;
    if (edge.treatment == Treatment::derived_bias) {
      for (const std::string& source : rule_of(pattern, std::string(draft.capture)).sources)
        edge.sources.push_back(first_of_capture.at(source));
    } else if (const auto leader = group ? leaders.find(*group) : leaders.end(); leader != leaders.end()) {
      edge.treatment = Treatment::shared;
      edge.sources = {leader->second.edge};
      is_fixed = leader->second.is_fixed;
    } else if (keeps_fixed_parameters(draft, drafts, results)) {
      edge.treatment = Treatment::shared;
      edge.sources = {{edge.tensor, {}}};
      is_fixed = true;
    }
    if (group) leaders.try_emplace(*group, Leader{edge, is_fixed});
    if (is_fixed && !edge.reader && results.all.contains(edge.tensor)) results.fixed.insert(edge.tensor);
  }
  return edges;
}

}  // namespace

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

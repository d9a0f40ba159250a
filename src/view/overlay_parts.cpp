// What several overlays have in common.

#include <algorithm>
#include <map>

#include "graph/calls.hpp"
#include "view/overlays.hpp"

namespace fxpart::view {
namespace {

/// For each region, the earlier regions that touch it.
std::vector<std::vector<std::size_t>> earlier_neighbours(const Overlay& overlay, const Graph& graph) {
  // Past unmarked nodes, only the latest few regions are near enough to be confused.
  constexpr std::ptrdiff_t most_carried = 4;
  std::vector<std::vector<std::size_t>> regions_at(graph.size());
  for (std::size_t number = 0; number < overlay.regions.size(); ++number) {
    for (const Node node : overlay.regions[number].region.nodes) regions_at[node.index()].push_back(number);
  }
  std::vector<std::vector<std::size_t>> neighbours(overlay.regions.size());
  for (const Node node : graph.nodes()) {
    std::vector<std::size_t>& own = regions_at[node.index()];
    std::vector<std::size_t> near = own;
    for (const Node input : node.inputs())
      std::ranges::copy(regions_at[input.index()], std::back_inserter(near));
    sort_unique(near);
    for (const std::size_t one : own) {
      for (const std::size_t other : near) {
        if (one != other) neighbours[std::max(one, other)].push_back(std::min(one, other));
      }
    }
    if (own.empty()) own.assign(near.end() - std::min(most_carried, std::ssize(near)), near.end());
  }
  return neighbours;
}

}  // namespace

std::vector<NodeList> by_operator(std::span<const Node> nodes, const Operators& operators) {
  std::map<std::string_view, std::vector<Node>> groups;
  for (const Node node : nodes) groups[operators[node].packet].push_back(node);
  std::vector<NodeList> lists;
  lists.reserve(groups.size());
  for (auto& [name, members] : groups) lists.push_back({std::string(name), std::move(members)});
  std::ranges::sort(lists, [](const NodeList& a, const NodeList& b) {
    return a.nodes.size() != b.nodes.size() ? a.nodes.size() > b.nodes.size() : a.label < b.label;
  });
  return lists;
}

std::vector<Node> first_nodes(const Overlay& overlay) {
  std::vector<Node> nodes;
  for (const Overlay::MarkedRegion& marked : overlay.regions) {
    if (!marked.continues && !marked.region.nodes.empty()) nodes.push_back(marked.region.nodes.front());
  }
  return nodes;
}

void colour_regions(Overlay& overlay, const Graph& graph) {
  // The page has this many colours that are easy to tell apart, and makes up further ones.
  constexpr std::size_t palette = 8;
  const std::vector<std::vector<std::size_t>> neighbours = earlier_neighbours(overlay, graph);
  for (std::size_t number = 1; number < overlay.regions.size(); ++number) {
    std::vector<std::size_t> taken{overlay.regions[number - 1].colour};
    for (const std::size_t other : neighbours[number]) taken.push_back(overlay.regions[other].colour);
    sort_unique(taken);
    std::size_t& colour = overlay.regions[number].colour;
    colour = number % palette;
    for (std::size_t step = 1; std::ranges::binary_search(taken, colour); ++step)
      colour = step < palette ? (number + step) % palette : step;
  }
}

void add_selection(Overlay& overlay, const Graph& graph, const ViewOptions& options) {
  if (!options.filter) return;
  overlay.summary.emplace(
      overlay.summary.begin(), "Selection",
      options.filter_name.empty() ? "the nodes that a filter passes" : options.filter_name);
  Overlay::Category outside{"outside the selection", Overlay::Category::Tone::excluded};
  std::ranges::copy_if(graph.nodes(), std::back_inserter(outside.nodes),
                       [&](Node node) { return is_operation(node) && !options.filter(node); });
  overlay.categories.push_back(std::move(outside));
}

}  // namespace fxpart::view

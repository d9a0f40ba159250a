#include "split/levels.hpp"

#include <algorithm>
#include <ranges>

namespace fxpart {

Levels::Levels(const Digraph& graph, std::vector<bool> supported)
    : successors(graph),
      predecessors(graph.reversed()),
      is_supported(std::move(supported)),
      order(stable_topological_order(graph)),
      earliest(graph.size()),
      latest(graph.size()) {
  const auto has_wrong_parity = [&](Vertex unit, Slot slot) {
    return (slot % 2 == 1) != is_supported[unit] ? 1 : 0;
  };
  for (const Vertex unit : order) {
    Slot slot = 0;
    for (const Vertex before : predecessors[unit]) slot = std::max(slot, earliest[before]);
    earliest[unit] = slot + has_wrong_parity(unit, slot);
    partitions = std::max(partitions, (earliest[unit] + 1) / 2);
  }
  for (const Vertex unit : std::views::reverse(order)) {
    Slot slot = 2 * partitions;
    for (const Vertex after : successors[unit]) slot = std::min(slot, latest[after]);
    latest[unit] = slot - has_wrong_parity(unit, slot);
  }
}

std::vector<Vertex> Levels::critical_path() const {
  if (partitions == 0) return {};
  std::vector<Vertex> path{
      *std::ranges::find(order, (2 * partitions) - 1, [&](Vertex unit) { return earliest[unit]; })};
  while (earliest[path.back()] > 1) {
    // Leaving a slot as soon as possible keeps the path short.
    const Slot slot = earliest[path.back()];
    const std::span<const Vertex> before = predecessors[path.back()];
    const auto in_slot = [&](Slot wanted) {
      return std::ranges::find(before, wanted, [&](Vertex unit) { return earliest[unit]; });
    };
    path.push_back(in_slot(slot - 1) != before.end() ? *in_slot(slot - 1) : *in_slot(slot));
  }
  std::ranges::reverse(path);
  return path;
}

}  // namespace fxpart

// Finding the fewest connected partitions is a greedy search from two starts. One is the connected pieces of
// the optimized timetable, which moves few bytes. The other is single calls, merged from the last to the
// first as PyTorch's partitioner does with `skip_horizontal_fusion`, so that the count is never above
// PyTorch's.

#include "split/connected.hpp"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <numeric>
#include <utility>

#include "support/contraction.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {
namespace {

/// The data edges between supported units: the last producer first, and its readers in graph order.
std::vector<Arc> supported_edges(const Units& units, const Levels& levels) {
  const auto is_supported = [&](Vertex unit) { return unit != no_vertex && levels.is_supported[unit]; };
  std::vector<Arc> edges;
  for (auto vertex = static_cast<Vertex>(units.dependencies().size()); vertex-- > 0;) {
    const Node node = units.dependencies().node(vertex);
    const Vertex unit = units.unit_of(node);
    if (!is_supported(unit)) continue;
    for (const Node user : node.users()) {
      const Vertex reader = units.unit_of(user);
      if (reader != unit && is_supported(reader)) edges.emplace_back(unit, reader);
    }
  }
  return edges;
}

/// The graph with each set of vertices shrunk to one.
Digraph shrink(const Digraph& graph, const std::vector<Vertex>& set_of) {
  std::vector<Arc> arcs;
  for (const auto& [tail, head] : graph.arcs()) {
    if (set_of[tail] != set_of[head]) arcs.emplace_back(set_of[tail], set_of[head]);
  }
  sort_unique(arcs);
  return {graph.size(), arcs};
}

std::vector<Vertex> pieces_of_slots(const Units& units, std::span<const Arc> edges,
                                    const std::vector<Slot>& slots) {
  boost::disjoint_sets_with_storage<> pieces(units.size());
  for (const auto& [unit, reader] : edges) {
    if (slots[unit] == slots[reader]) pieces.union_set(unit, reader);
  }
  std::vector<Vertex> piece_of(units.size());
  for (Vertex unit = 0; unit < units.size(); ++unit)
    piece_of[unit] = static_cast<Vertex>(pieces.find_set(unit));
  const std::vector<Vertex> component = strong_component_of(shrink(units.successors(), piece_of));
  for (Vertex& piece : piece_of) piece = component[piece];
  return piece_of;
}

/// Merges the pieces at the ends of each edge wherever that makes no cycle.
std::vector<Vertex> merge_pieces(const Units& units, std::span<const Arc> edges, std::vector<Vertex> piece_of,
                                 const Cancellation& cancellation) {
  Contraction contraction(shrink(units.successors(), piece_of));
  // A merge can absorb the detour that stopped an earlier one, so the edges are tried again.
  constexpr int most_passes = 8;
  bool has_merged = true;
  for (int pass = 0; pass < most_passes && has_merged; ++pass) {
    has_merged = false;
    for (const auto& [unit, reader] : edges) {
      cancellation.poll();
      if (contraction.merge(piece_of[unit], piece_of[reader])) has_merged = true;
    }
  }
  for (Vertex& piece : piece_of) piece = contraction.cluster_of(piece);
  return piece_of;
}

std::size_t count_pieces(const std::vector<Vertex>& piece_of, const Levels& levels) {
  std::vector<bool> is_used(piece_of.size());
  for (Vertex unit = 0; unit < piece_of.size(); ++unit) {
    if (levels.is_supported[unit]) is_used[piece_of[unit]] = true;
  }
  return static_cast<std::size_t>(std::count(is_used.begin(), is_used.end(), true));
}

}  // namespace

std::vector<Vertex> connected_partitions(const Units& units, const Levels& levels,
                                         const std::vector<Slot>& slots, const Cancellation& cancellation) {
  const std::vector<Arc> edges = supported_edges(units, levels);
  std::vector<Vertex> from_slots =
      merge_pieces(units, edges, pieces_of_slots(units, edges, slots), cancellation);
  const std::size_t count = count_pieces(from_slots, levels);
  if (std::cmp_equal(count, levels.partitions)) return from_slots;

  std::vector<Vertex> alone(units.size());
  std::iota(alone.begin(), alone.end(), 0);
  std::vector<Vertex> from_calls = merge_pieces(units, edges, std::move(alone), cancellation);
  if (count_pieces(from_calls, levels) < count) return from_calls;
  return from_slots;
}

}  // namespace fxpart

#include "support/contraction.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace fxpart {
namespace {

constexpr std::size_t search_budget_per_attempt = 64;

}  // namespace

VertexOrder::VertexOrder(std::span<const Vertex> order)
    : head_(static_cast<Vertex>(order.size())),
      labels_(order.size() + 1),
      next_(order.size() + 1, head_),
      previous_(order.size() + 1, head_) {
  const std::uint64_t gap = std::numeric_limits<std::uint64_t>::max() / labels_.size();
  Vertex last = head_;
  for (const Vertex vertex : order) {
    labels_[vertex] = labels_[last] + gap;
    previous_[vertex] = last;
    next_[last] = vertex;
    last = vertex;
  }
  previous_[head_] = last;
}

/// Spreads out the shortest run of `count` vertices that spans more than `count` squared labels.
void VertexOrder::make_gap_after(Vertex anchor) {
  const auto width_to = [&](Vertex end) {
    return end == anchor ? std::numeric_limits<std::uint64_t>::max() : labels_[end] - labels_[anchor];
  };
  std::uint64_t count = 1;
  Vertex end = next_[anchor];
  for (; width_to(end) <= count * count; end = next_[end]) ++count;
  const std::uint64_t gap = width_to(end) / count;
  for (Vertex vertex = next_[anchor]; vertex != end; vertex = next_[vertex])
    labels_[vertex] = labels_[previous_[vertex]] + gap;
}

void VertexOrder::move_after(Vertex vertex, Vertex anchor) {
  if (vertex == anchor) return;
  next_[previous_[vertex]] = next_[vertex];
  previous_[next_[vertex]] = previous_[vertex];
  make_gap_after(anchor);
  const Vertex following = next_[anchor];
  labels_[vertex] = labels_[anchor] + ((labels_[following] - labels_[anchor]) / 2);
  previous_[vertex] = anchor;
  next_[vertex] = following;
  next_[anchor] = vertex;
  previous_[following] = vertex;
}

void VertexOrder::move_before(Vertex vertex, Vertex anchor) { move_after(vertex, previous_[anchor]); }

Contraction::Contraction(const Digraph& graph)
    : clusters_(graph.size()), order_(stable_topological_order(graph)) {
  for (Search* search : {&forward_, &backward_}) {
    search->neighbours.resize(graph.size());
    search->reached_in.resize(graph.size());
  }
  for (const auto& [tail, head] : graph.arcs()) {
    forward_.neighbours[tail].push_back(head);
    backward_.neighbours[head].push_back(tail);
  }
}

bool Contraction::merge(Vertex tail, Vertex head) {
  if (cluster_of(tail) == cluster_of(head)) return false;
  ++attempt_;
  budget_ += search_budget_per_attempt;
  const auto start = [&](Search& search, Vertex cluster) {
    search.queue.assign(1, cluster);
    search.reached_in[cluster] = attempt_;
    search.next_cluster = 0;
    search.next_arc = 0;
  };
  start(forward_, cluster_of(tail));
  start(backward_, cluster_of(head));
  Search* search = &forward_;
  Search* opposite = &backward_;
  for (; budget_ > 0; --budget_) {
    const Outcome outcome = advance(*search, *opposite);
    if (outcome == Outcome::detour) return false;
    if (outcome == Outcome::finished) {
      join(*search, *opposite);
      return true;
    }
    std::swap(search, opposite);
  }
  return false;
}

/// Follows one arc.
Contraction::Outcome Contraction::advance(Search& search, const Search& opposite) {
  const Vertex cluster = search.queue[search.next_cluster];
  std::vector<Vertex>& neighbours = search.neighbours[cluster];
  while (search.next_arc < neighbours.size() && cluster_of(neighbours[search.next_arc]) == cluster) {
    neighbours[search.next_arc] = neighbours.back();
    neighbours.pop_back();
  }
  if (search.next_arc == neighbours.size()) {
    search.next_arc = 0;
    ++search.next_cluster;
    return search.next_cluster == search.queue.size() ? Outcome::finished : Outcome::searching;
  }
  const Vertex next = cluster_of(neighbours[search.next_arc++]);
  const Vertex goal = opposite.queue.front();
  if (next == goal && search.next_cluster == 0) return Outcome::searching;
  if (opposite.reached_in[next] == attempt_) return Outcome::detour;
  const bool is_before_goal = order_.position(next) < order_.position(goal);
  if (is_before_goal == (&search == &forward_) && search.reached_in[next] != attempt_) {
    search.reached_in[next] = attempt_;
    search.queue.push_back(next);
  }
  return Outcome::searching;
}

/// Moves all that the finished search reached just past the other end, in the same order. The two ends are
/// then neighbours, so the merged cluster can take the place of either.
void Contraction::join(Search& finished, const Search& opposite) {
  const Vertex start = finished.queue.front();
  const Vertex goal = opposite.queue.front();
  std::ranges::sort(finished.queue, {}, [&](Vertex cluster) { return order_.position(cluster); });
  if (&finished == &forward_) {
    std::ranges::reverse(finished.queue);
    for (const Vertex cluster : finished.queue) order_.move_after(cluster, goal);
  } else {
    for (const Vertex cluster : finished.queue) order_.move_before(cluster, goal);
  }
  clusters_.union_set(start, goal);
  const Vertex kept = cluster_of(start);
  for (Search* search : {&forward_, &backward_}) {
    std::vector<Vertex>& all = search->neighbours[kept];
    std::vector<Vertex> fewer = std::move(search->neighbours[kept == start ? goal : start]);
    if (fewer.size() > all.size()) fewer.swap(all);
    all.insert(all.end(), fewer.begin(), fewer.end());
  }
}

}  // namespace fxpart

#include "split/assertions.hpp"

#include <algorithm>
#include <unordered_map>

#include "support/sort_unique.hpp"

namespace fxpart {
namespace {

/// Times are positions in one valid order of the steps.
class AssertionPlacer {
 public:
  AssertionPlacer(const Dependencies& all, const Units& steps, const std::vector<Vertex>& partition_of)
      : all_(all), predecessors_(all.arcs().reversed()), steps_(steps), time_of_(steps.size()) {
    for (const Vertex step : stable_topological_order(steps.successors())) {
      time_of_[step] = partition_at_.size();
      partition_at_.push_back(partition_of[steps.members(step).front()]);
    }
  }

  Vertex partition_for(Vertex vertex) {
    std::size_t first = 0;
    std::size_t last = partition_at_.size();
    for (const Vertex before : predecessors_[vertex]) first = std::max(first, time_of(all_.node(before)));
    for (const Vertex after : all_.arcs()[vertex]) last = std::min(last, time_of(all_.node(after)));
    const Node assertion = all_.node(vertex);
    const auto is_free = [&](std::size_t time) {
      return first <= time && time <= last && std::ranges::all_of(assertion.inputs(), [&](Node input) {
               return input.value().known_bytes() == 0 ||
                      std::ranges::binary_search(times_at_hand(input), time);
             });
    };
    if (!assertion.inputs().empty()) {
      // An assertion guards the next call that reads its input, and belongs to that call's layer.
      if (const Node guarded = next_reader(assertion);
          guarded && is_in_partition(guarded) && is_free(time_of(guarded)))
        return partition_at_[time_of(guarded)];
      const std::vector<std::size_t>& times = times_at_hand(assertion.inputs().front());
      if (const auto time = std::ranges::lower_bound(times, first); time != times.end() && is_free(*time))
        return partition_at_[*time];
    }
    return predecessors_[vertex].empty() ? no_vertex : partition_at_[first];
  }

 private:
  [[nodiscard]] std::size_t time_of(Node call) const { return time_of_[steps_.unit_of(call)]; }

  [[nodiscard]] bool is_in_partition(Node node) const {
    return steps_.unit_of(node) != no_vertex && partition_at_[time_of(node)] != no_vertex;
  }

  static Node next_reader(Node assertion) {
    const NodeRange users = assertion.inputs().front().users();
    const auto next =
        static_cast<std::size_t>(std::ranges::upper_bound(users.ids(), assertion.id()) - users.ids().begin());
    return next < users.size() ? users[next] : Node();
  }

  /// The times, ascending, of the partitions that produce or read a value.
  const std::vector<std::size_t>& times_at_hand(Node value) {
    const auto [entry, is_new] = times_at_hand_.try_emplace(value);
    std::vector<std::size_t>& times = entry->second;
    if (!is_new) return times;
    if (is_in_partition(value)) times.push_back(time_of(value));
    for (const Node user : value.users()) {
      if (is_in_partition(user)) times.push_back(time_of(user));
    }
    sort_unique(times);
    return times;
  }

  const Dependencies& all_;
  Digraph predecessors_;
  const Units& steps_;
  /// By step.
  std::vector<std::size_t> time_of_;
  /// By time. `no_vertex` where the host runs.
  std::vector<Vertex> partition_at_;
  std::unordered_map<Node, std::vector<std::size_t>> times_at_hand_;
};

}  // namespace

void place_assertions(const Dependencies& all, const Units& steps, std::vector<Vertex>& partition_of) {
  AssertionPlacer placer(all, steps, partition_of);
  for (Vertex vertex = 0; vertex < all.size(); ++vertex) {
    if (steps.dependencies().omits(all.node(vertex))) partition_of[vertex] = placer.partition_for(vertex);
  }
}

}  // namespace fxpart

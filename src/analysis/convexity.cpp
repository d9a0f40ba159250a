#include "analysis/convexity.hpp"

#include <algorithm>
#include <utility>

#include "support/sort_unique.hpp"

namespace fxpart {

Convexity::Direction::Direction(std::size_t size, std::vector<Arc> arcs) : labels(size), entered_in(size) {
  sort_unique(arcs);
  successors = Digraph(size, arcs);

  // Taking the nearest successor first makes a long chain one branch of the tree.
  std::vector<bool> is_discovered(size);
  std::vector<std::pair<Vertex, std::span<const Vertex>>> stack;
  std::uint32_t finished = 0;
  const auto discover = [&](Vertex vertex) {
    if (is_discovered[vertex]) return;
    is_discovered[vertex] = true;
    labels[vertex].first_in_tree = finished;
    stack.emplace_back(vertex, successors[vertex]);
  };
  const auto finish = [&](Vertex vertex) {
    Label& label = labels[vertex];
    label.finished = finished++;
    label.first_reached = label.finished;
    for (const Vertex next : successors[vertex])
      label.first_reached = std::min(label.first_reached, labels[next].first_reached);
  };
  for (Vertex root = 0; root < size; ++root) {
    discover(root);
    while (!stack.empty()) {
      const auto [vertex, untried] = stack.back();
      if (untried.empty()) {
        finish(vertex);
        stack.pop_back();
      } else {
        stack.back().second = untried.subspan(1);
        discover(untried.front());
      }
    }
  }
}

/// A depth-first search from the members, through other vertices, for a way back to a member.
class Convexity::Probe {
 public:
  enum class Status : std::uint8_t { searching, returned, exhausted };

  Probe(Direction& own, const Direction& opposite, std::vector<Vertex> members, std::uint64_t question)
      : own_(own), opposite_(opposite), members_(std::move(members)), question_(question) {
    sort_unique(members_);
    for (const Vertex member : members_) {
      member_numbers_.push_back(own_.labels[member].finished);
      push(member, /*is_member=*/true);
    }
    std::ranges::sort(member_numbers_);
  }

  /// Follows one arc. The longest comes first, since it leads nearest to the last member.
  Status step() {
    while (!stack_.empty() && stack_.back().untried.empty()) stack_.pop_back();
    if (stack_.empty()) return Status::exhausted;
    Level& level = stack_.back();
    const Vertex next = level.untried.back();
    level.untried = level.untried.first(level.untried.size() - 1);
    if (std::ranges::binary_search(members_, next))
      return level.is_member ? Status::searching : Status::returned;
    if (std::exchange(own_.entered_in[next], question_) == question_) return Status::searching;

    const Direction::Label& label = own_.labels[next];
    const bool meets_opposite = opposite_.entered_in[own_.labels.size() - 1 - next] == question_;
    if (meets_opposite || has_member_numbered(label.first_in_tree, label.finished)) return Status::returned;
    if (has_member_numbered(label.first_reached, label.finished)) push(next, /*is_member=*/false);
    return Status::searching;
  }

 private:
  struct Level {
    std::span<const Vertex> untried;
    bool is_member;
  };

  void push(Vertex vertex, bool is_member) {
    const std::span<const Vertex> all = own_.successors[vertex];
    stack_.push_back({{all.begin(), std::ranges::upper_bound(all, members_.back())}, is_member});
  }

  [[nodiscard]] bool has_member_numbered(std::uint32_t first, std::uint32_t end) const {
    const auto found = std::ranges::lower_bound(member_numbers_, first);
    return found != member_numbers_.end() && *found < end;
  }

  Direction& own_;
  const Direction& opposite_;
  std::vector<Vertex> members_;
  std::uint64_t question_;
  std::vector<std::uint32_t> member_numbers_;
  std::vector<Level> stack_;
};

Convexity::Convexity(const Graph& graph, std::span<const Ordering> orderings) {
  std::vector<Arc> arcs;
  std::vector<Arc> mirrored;
  const auto add = [&](Node from, Node to) {
    arcs.emplace_back(from.index(), to.index());
    mirrored.emplace_back(graph.size() - 1 - to.index(), graph.size() - 1 - from.index());
  };
  for (const Node node : graph.nodes()) {
    for (const Node user : node.users()) add(node, user);
  }
  for (const Ordering& ordering : orderings) add(ordering.before, ordering.after);
  forwards_ = Direction(graph.size(), std::move(arcs));
  backwards_ = Direction(graph.size(), std::move(mirrored));
}

bool Convexity::is_convex(std::span<const Node> nodes) {
  std::vector<Vertex> members;
  std::vector<Vertex> mirrored;
  for (const Node node : nodes) {
    members.push_back(static_cast<Vertex>(node.index()));
    mirrored.push_back(static_cast<Vertex>(forwards_.labels.size() - 1 - node.index()));
  }
  ++question_;
  Probe forwards(forwards_, backwards_, std::move(members), question_);
  Probe backwards(backwards_, forwards_, std::move(mirrored), question_);
  Probe::Status status = Probe::Status::searching;
  while (status == Probe::Status::searching) {
    status = forwards.step();
    if (status == Probe::Status::searching) status = backwards.step();
  }
  return status == Probe::Status::exhausted;
}

}  // namespace fxpart

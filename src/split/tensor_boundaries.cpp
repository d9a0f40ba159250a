#include "split/tensor_boundaries.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <cstdint>
#include <string>

#include "graph/calls.hpp"

namespace fxpart {
namespace {

/// Works on the units that `group` gave at the start. A tie is named by one of its units.
class TieKeeper {
 public:
  TieKeeper(const SplitProblem& problem, const Dependencies& dependencies, std::vector<Vertex>& group,
            Refusals& refusals)
      : problem_(problem),
        dependencies_(dependencies),
        group_(group),
        refusals_(refusals),
        units_(dependencies, group),
        count_(static_cast<Vertex>(units_.size())),
        position_(count_),
        tie_of_(count_),
        value_of_(count_) {
    Vertex position = 0;
    for (const Vertex unit : stable_topological_order(units_.successors())) position_[unit] = position++;
  }

  void run() {
    std::vector<Node> values;
    for (Vertex vertex = 0; vertex < dependencies_.size(); ++vertex) {
      const Node node = dependencies_.node(vertex);
      const bool is_only_unpacked = node.is_call() && std::ranges::all_of(node.users(), &Node::is_getitem);
      if (!may_cross_boundary(node) && !is_only_unpacked) values.push_back(node);
    }
    if (values.empty()) return;
    make_ties(values);
    refuse_ties_to_the_outside(values);
    merge_components(refuse_ties_around_the_outside());
  }

 private:
  [[nodiscard]] bool is_refused(Vertex unit) const { return refusals_.contains(units_.first_node(unit)); }
  [[nodiscard]] bool is_outside(Node node) const {
    return !node.is_call() || is_refused(units_.unit_of(node));
  }

  static std::vector<Node> ends_of(Node value) {
    std::vector<Node> ends{value};
    ends.insert(ends.end(), value.users().begin(), value.users().end());
    return ends;
  }

  void make_ties(std::span<const Node> values) {
    boost::disjoint_sets_with_storage<> sets(count_);
    std::vector<std::pair<Vertex, Node>> holders;
    for (const Node value : values) {
      std::vector<Node> ends = ends_of(value);
      std::erase_if(ends, [&](Node end) { return is_outside(end); });
      for (const Node end : ends) sets.union_set(units_.unit_of(end), units_.unit_of(ends.front()));
      if (!ends.empty()) holders.emplace_back(units_.unit_of(ends.front()), value);
    }
    std::vector<Arc> members;
    for (Vertex unit = 0; unit < count_; ++unit) {
      tie_of_[unit] = static_cast<Vertex>(sets.find_set(unit));
      members.emplace_back(tie_of_[unit], unit);
    }
    units_of_ = Digraph(count_, members);
    for (const auto& [unit, value] : holders) {
      if (!value_of_[tie_of_[unit]]) value_of_[tie_of_[unit]] = value;
    }
  }

  void refuse_ties_to_the_outside(std::span<const Node> values) {
    for (const Node value : values) {
      const std::vector<Node> ends = ends_of(value);
      const auto outside = std::ranges::find_if(ends, [&](Node end) { return is_outside(end); });
      const auto inside = std::ranges::find_if(ends, [&](Node end) { return !is_outside(end); });
      if (outside != ends.end() && inside != ends.end())
        refuse(tie_of_[units_.unit_of(*inside)], value, describe_outside(*outside, value));
    }
  }

  [[nodiscard]] std::string describe_outside(Node end, Node value) const {
    if (end.op() == Op::output) return "the graph returns it";
    if (!end.is_call()) return "it is an input of the graph";
    if (end == value) return "it " + problem_.fate(end.producer());
    return fmt::format("its reader {} {}", end.name(), problem_.fate(end.producer()));
  }

  /// A unit's vertex in `shrunk()`. Refused units come first, so that a cycle starts at one if it can.
  [[nodiscard]] Vertex shrunk_vertex(Vertex unit) const {
    return is_refused(unit) ? unit : count_ + tie_of_[unit];
  }

  [[nodiscard]] Digraph shrunk() const {
    std::vector<Arc> arcs;
    for (const auto& [tail, head] : units_.successors().arcs()) {
      if (shrunk_vertex(tail) != shrunk_vertex(head))
        arcs.emplace_back(shrunk_vertex(tail), shrunk_vertex(head));
    }
    return {2 * units_.size(), arcs};
  }

  /// Returns the strongly connected components that are left, none of which holds a refused unit and another.
  /// Each round spares the ties that merely lie near a cycle. It takes linear time, so after some rounds all
  /// ties that share a component with a refused unit go at once.
  std::vector<Vertex> refuse_ties_around_the_outside() {
    const std::size_t careful_rounds = 16 + (20'000 / dependencies_.size());
    for (std::size_t round = 0;; ++round) {
      problem_.cancellation().poll();
      const Digraph graph = shrunk();
      std::vector<Vertex> component = strong_component_of(graph);
      std::vector<std::vector<Vertex>> cycles = find_cycles(graph);
      std::erase_if(cycles, [&](const std::vector<Vertex>& cycle) { return cycle.front() >= count_; });
      if (cycles.empty()) return component;
      std::vector<Node> obstacle_in(graph.size());
      for (const std::vector<Vertex>& cycle : cycles) {
        const Node obstacle = obstacle_in[component[cycle.front()]] = units_.first_node(cycle.front());
        refuse_around(tie_to_blame(cycle), obstacle, "between the calls that share it");
      }
      if (round < careful_rounds) continue;
      for (Vertex tie = 0; tie < count_; ++tie) {
        if (const Node obstacle = obstacle_in[component[count_ + tie]]; obstacle && units_of_[tie].size() > 1)
          refuse_around(tie, obstacle, "among many entangled calls that share such values");
      }
    }
  }

  /// Arcs only go forwards, so some tie is left at an earlier unit than it is entered. This finds the one
  /// that goes back furthest.
  [[nodiscard]] Vertex tie_to_blame(std::span<const Vertex> cycle) const {
    std::pair<std::int64_t, Vertex> worst{0, no_vertex};
    Vertex entry = cycle.front();
    for (std::size_t i = 0; i < cycle.size(); ++i) {
      const auto [exit, next] = arc_between(cycle[i], cycle[(i + 1) % cycle.size()]);
      const std::int64_t step_back = std::int64_t{position_[entry]} - position_[exit];
      if (step_back > worst.first) worst = {step_back, tie_of_[exit]};
      entry = next;
    }
    return worst.second;
  }

  /// The units at the ends of an arc of `shrunk()`.
  [[nodiscard]] Arc arc_between(Vertex from, Vertex to) const {
    Arc found{no_vertex, no_vertex};
    for (const Vertex unit : from < count_ ? std::span<const Vertex>(&from, 1) : units_of_[from - count_]) {
      for (const Vertex next : units_.successors()[unit]) {
        if (shrunk_vertex(next) == to) found = {unit, next};
      }
    }
    return found;
  }

  void refuse_around(Vertex tie, Node obstacle, std::string_view place) {
    refuse(tie, value_of_[tie], fmt::format("{} {} {}", obstacle.name(), problem_.fate(obstacle), place));
  }

  void refuse(Vertex tie, Node value, std::string_view cause) {
    if (is_refused(tie)) return;
    const bool is_known = value.value().kind != ValueKind::unknown;
    const std::string reason = fmt::format("{} is {} tensor and would cross a boundary, since {}",
                                           value.name(), is_known ? "no" : "not known to be a", cause);
    for (const Vertex unit : units_of_[tie]) {
      for (const Vertex member : units_.members(unit)) {
        group_[member] = no_vertex;
        if (is_operation(dependencies_.node(member))) refusals_.add(dependencies_.node(member), reason);
      }
    }
  }

  void merge_components(const std::vector<Vertex>& component) {
    std::vector<Vertex> first_of(component.size(), no_vertex);
    for (Vertex unit = 0; unit < count_; ++unit) {
      if (is_refused(unit)) continue;
      Vertex& first = first_of[component[shrunk_vertex(unit)]];
      first = std::min(first, units_.members(unit).front());
      for (const Vertex member : units_.members(unit)) group_[member] = first;
    }
  }

  const SplitProblem& problem_;
  const Dependencies& dependencies_;
  std::vector<Vertex>& group_;
  Refusals& refusals_;
  Units units_;
  Vertex count_;
  /// By unit: its place in a valid order, and its tie. A unit that is tied to no other is a tie of its own.
  std::vector<Vertex> position_;
  std::vector<Vertex> tie_of_;
  /// By tie: its units, and the first of the values that make it.
  Digraph units_of_;
  std::vector<Node> value_of_;
};

}  // namespace

bool may_cross_boundary(Node node) {
  const ValueKind kind = node.value().kind;
  return kind == ValueKind::tensor || node.nested() != nullptr ||
         (node.is_state() && kind == ValueKind::unknown);
}

void keep_boundaries_to_tensors(const SplitProblem& problem, const Dependencies& dependencies,
                                std::vector<Vertex>& group, Refusals& refusals) {
  TieKeeper(problem, dependencies, group, refusals).run();
}

}  // namespace fxpart

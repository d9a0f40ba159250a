// A place is a gap between two nodes, numbered as the node after it. Each edge or ordering that crosses a
// region's boundary rules out the gaps on one side of its outer end, so the safe gaps form one interval.

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "analysis/effect_tables.hpp"
#include "fxpart/edit.hpp"
#include "fxpart/error.hpp"

namespace fxpart {
namespace {

/// One end of the interval, and what put it there. The text is made only for a refusal.
struct GapBound {
  enum class Cause : std::uint8_t { none, reads, ordering, new_read, read_by, overwrites, switches };

  std::ptrdiff_t gap = 0;
  /// The node that the new calls must precede or follow.
  Node outer{};
  Cause cause = Cause::none;
  Node subject{};
  Node object{};
  const Ordering* ordering = nullptr;

  [[nodiscard]] std::string text() const {
    switch (cause) {
      case Cause::reads:
        return fmt::format("{} ({} reads {})", outer.name(), subject.name(), object.name());
      case Cause::ordering:
        return fmt::format("{} ({})", outer.name(), to_string(*ordering));
      case Cause::new_read:
        return fmt::format("{} (they read it)", outer.name());
      case Cause::read_by:
        return fmt::format("{} (it reads them)", outer.name());
      case Cause::overwrites:
        return fmt::format("{} (it writes {}, which they read)", outer.name(), object.name());
      case Cause::switches:
        return fmt::format("{} (it switches a mode before {} runs)", outer.name(), subject.name());
      case Cause::none:
        break;
    }
    return "the end of the graph";
  }
};

std::ptrdiff_t gap_before(Node node) { return static_cast<std::ptrdiff_t>(node.index()); }

class GapInterval {
 public:
  GapInterval(const Subgraph& subgraph, const std::vector<Node>& moved_to)
      : subgraph_(subgraph), moved_to_(moved_to), last_{.gap = gap_before(subgraph.nodes.back())} {}

  /// A node that was replaced counts as standing both where it was and where its replacement is.
  void follow(GapBound bound) {
    bound.gap = gap_before(bound.outer) + 1;
    if (const Node moved = moved_to_[bound.outer.index()]) bound.gap = std::max(bound.gap, gap_before(moved));
    if (bound.gap > first_.gap) first_ = bound;
  }

  void precede(GapBound bound) {
    bound.gap = gap_before(bound.outer);
    if (const Node moved = moved_to_[bound.outer.index()])
      bound.gap = std::min(bound.gap, gap_before(moved) - 1);
    if (bound.gap <= last_.gap) last_ = bound;
  }

  [[nodiscard]] Place nearest_to(Node wanted) const {
    const std::ptrdiff_t start = gap_before(subgraph_.nodes.front());
    if (const std::ptrdiff_t first = std::max(first_.gap, start); first <= last_.gap) {
      const std::ptrdiff_t gap = std::clamp(gap_before(wanted), first, last_.gap);
      return {subgraph_.nodes[static_cast<std::size_t>(gap - start)]};
    }
    return {{},
            fmt::format("the new calls must come after {} and before {}",
                        first_.outer ? first_.text() : "the start of the graph", last_.text())};
  }

 private:
  const Subgraph& subgraph_;
  const std::vector<Node>& moved_to_;
  GapBound first_;
  GapBound last_;
};

void check_same_subgraph(std::span<const Node> nodes, Node first) {
  for (const Node node : nodes) {
    if (&node.subgraph() == &first.subgraph()) continue;
    throw QueryError(fmt::format("{} and {} are in different graphs, and no call can join them",
                                 first.qualified_name(), node.qualified_name()));
  }
}

}  // namespace

struct Places::Tables {
  Tables(const Graph& graph, const Context& context) : effects(effect_tables_of(graph, context)) {
    for (const Effect& write : effects->facts.writes)
      writers[effects->facts.storage[write.input.index()]].push_back(write.node);
    for (const auto& [node, kind] : effects->facts.side_effects) {
      if (kind == Ordering::Kind::mode) switches.push_back(node);
    }
  }

  /// Makes the new calls see `input` as it was made.
  void read_unwritten(Node input, GapInterval& gaps) const {
    gaps.follow({.outer = input, .cause = GapBound::Cause::new_read});
    const auto found = writers.find(effects->facts.storage[input.index()]);
    if (found == writers.end()) return;
    if (const auto writer = std::ranges::upper_bound(found->second, input); writer != found->second.end())
      gaps.precede({.outer = *writer, .cause = GapBound::Cause::overwrites, .object = input});
  }

  void keep_orderings(Node member, const Region& region, GapInterval& gaps) const {
    if (effects->orderings.empty()) return;
    const auto vertex = static_cast<Vertex>(member.index());
    for (const Vertex i : effects->ending[vertex]) {
      const Ordering& ordering = effects->orderings[i];
      if (!region.contains(ordering.before))
        gaps.follow({.outer = ordering.before, .cause = GapBound::Cause::ordering, .ordering = &ordering});
    }
    for (const Vertex i : effects->starting[vertex]) {
      const Ordering& ordering = effects->orderings[i];
      if (!region.contains(ordering.after))
        gaps.precede({.outer = ordering.after, .cause = GapBound::Cause::ordering, .ordering = &ordering});
    }
  }

  std::shared_ptr<const detail::EffectTables> effects;
  /// By storage, in graph order.
  std::unordered_map<Node, std::vector<Node>> writers;
  std::vector<Node> switches;
};

Places::Places(const Graph& graph, const Context& context)
    : graph_(graph), tables_(std::make_shared<Tables>(graph, context)), moved_to_(graph.size()) {}

Place Places::for_replacement(const Region& region, std::span<const Node> also_read) const {
  if (region.nodes.empty()) throw QueryError("an empty region cannot be replaced");
  graph_.check_contains(region.nodes);
  graph_.check_contains(also_read);
  check_same_subgraph(region.nodes, region.nodes.front());
  check_same_subgraph(also_read, region.nodes.front());
  GapInterval gaps(region.nodes.front().subgraph(), moved_to_);
  for (const Node member : region.nodes) {
    if (moved_to_[member.index()]) return {{}, fmt::format("{} is replaced already", member.name())};
    for (const Node input : member.inputs()) {
      if (!region.contains(input))
        gaps.follow({.outer = input, .cause = GapBound::Cause::reads, .subject = member, .object = input});
    }
    for (const Node user : member.users()) {
      if (!region.contains(user))
        gaps.precede({.outer = user, .cause = GapBound::Cause::reads, .subject = user, .object = member});
    }
    tables_->keep_orderings(member, region, gaps);
  }
  for (const Node input : also_read) tables_->read_unwritten(input, gaps);
  return gaps.nearest_to(region.nodes.back());
}

void Places::take(const Region& region, const Place& place) {
  if (!place) throw QueryError("a region cannot be replaced where there is no place: " + place.reason);
  graph_.check_contains(region.nodes);
  graph_.check_contains(place.before);
  for (const Node member : region.nodes) moved_to_[member.index()] = place.before;
}

Place Places::for_call(std::span<const Node> inputs, std::span<const Node> readers) const {
  if (readers.empty()) throw QueryError("a call that nothing reads has no place of its own");
  graph_.check_contains(inputs);
  graph_.check_contains(readers);
  const Node first = std::ranges::min(readers);
  check_same_subgraph(inputs, first);
  check_same_subgraph(readers, first);
  GapInterval gaps(first.subgraph(), moved_to_);
  for (const Node reader : readers) gaps.precede({.outer = reader, .cause = GapBound::Cause::read_by});
  for (const Node input : inputs) tables_->read_unwritten(input, gaps);
  const auto later = std::ranges::lower_bound(tables_->switches, first);
  if (later != tables_->switches.begin() && &later[-1].subgraph() == &first.subgraph())
    gaps.follow({.outer = later[-1], .cause = GapBound::Cause::switches, .subject = first});
  return gaps.nearest_to(first);
}

}  // namespace fxpart

#include "split/what_if.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace fxpart {
namespace {

/// A Fenwick tree for the largest value at or after a position.
class SuffixMaximum {
 public:
  explicit SuffixMaximum(std::size_t size) : tree_(size + 1) {}

  void raise(std::size_t position, std::size_t value) {
    for (std::size_t i = position + 1; i > 0; i &= i - 1) tree_[i] = std::max(tree_[i], value);
  }
  [[nodiscard]] std::size_t from(std::size_t position) const {
    std::size_t largest = 0;
    for (std::size_t i = position + 1; i < tree_.size(); i += i & (~i + 1))
      largest = std::max(largest, tree_[i]);
    return largest;
  }

 private:
  std::vector<std::size_t> tree_;
};

/// Counts the stretches of supported units on paths.
class Stretches {
 public:
  /// The positions in the topological order of a set's first and last units.
  struct Span {
    std::size_t first;
    std::size_t last;
  };

  explicit Stretches(const Levels& levels)
      : levels_(levels),
        is_supported_(levels.is_supported),
        position_(levels.order.size()),
        up_to_(levels.order.size()),
        from_(levels.order.size()),
        passing_over_(levels.order.size()) {
    for (std::size_t i = 0; i < levels.order.size(); ++i) position_[levels.order[i]] = i;
    for (const Vertex unit : levels.order) up_to_[unit] = extend(unit, levels.predecessors, up_to_);
    for (const Vertex unit : std::views::reverse(levels.order)) {
      from_[unit] = extend(unit, levels.successors, from_);
      passing_over_.raise(position_[unit], from_[unit]);
    }
  }

  [[nodiscard]] Span span_of(std::span<const Vertex> units) const {
    const auto [first, last] = std::ranges::minmax(units, {}, [&](Vertex unit) { return position_[unit]; });
    return {position_[first], position_[last]};
  }

  /// The most on a path that has no unit in the span. Spans must be asked about by their first position.
  std::size_t most_outside(Span span) {
    for (; swept_ < span.first; ++swept_) {
      const Vertex unit = levels_.order[swept_];
      most_swept_ = std::max(most_swept_, up_to_[unit]);
      for (const Vertex next : levels_.successors[unit])
        passing_over_.raise(position_[next], through(unit, next));
    }
    return std::max(most_swept_, passing_over_.from(span.last + 1));
  }

  /// The most on a path that has a unit in the span, if `added` were supported.
  std::size_t most_inside(Span span, std::span<const Vertex> added) {
    const auto inside = std::span(levels_.order).subspan(span.first, span.last - span.first + 1);
    for (const Vertex unit : added) is_supported_[unit] = true;
    std::size_t most = 0;
    for (const Vertex unit : inside) {
      up_to_[unit] = extend(unit, levels_.predecessors, up_to_);
      most = std::max(most, up_to_[unit]);
      for (const Vertex next : levels_.successors[unit]) {
        if (position_[next] > span.last) most = std::max(most, through(unit, next));
      }
    }
    for (const Vertex unit : added) is_supported_[unit] = levels_.is_supported[unit];
    for (const Vertex unit : inside)
      up_to_[unit] = static_cast<std::size_t>((levels_.earliest[unit] + 1) / 2);
    return most;
  }

 private:
  /// The most on a path that has `unit` at one end and goes on to one of its neighbours.
  [[nodiscard]] std::size_t extend(Vertex unit, const Digraph& neighbours,
                                   const std::vector<std::size_t>& known) const {
    std::size_t most = is_supported_[unit] ? 1 : 0;
    for (const Vertex other : neighbours[unit])
      most = std::max(most, known[other] + (is_supported_[unit] && !is_supported_[other] ? 1 : 0));
    return most;
  }

  /// The most on a path that uses this arc.
  [[nodiscard]] std::size_t through(Vertex tail, Vertex head) const {
    return up_to_[tail] + from_[head] - (is_supported_[tail] && is_supported_[head] ? 1 : 0);
  }

  const Levels& levels_;
  std::vector<bool> is_supported_;
  std::vector<std::size_t> position_;
  /// By unit, the most on a path that ends there, and on one that starts there.
  std::vector<std::size_t> up_to_;
  std::vector<std::size_t> from_;
  /// By position, the most on a path that starts there, or that gets there straight from a swept position.
  SuffixMaximum passing_over_;
  std::size_t swept_ = 0;
  std::size_t most_swept_ = 0;
};

}  // namespace

std::vector<std::size_t> fewest_partitions_with(const Levels& levels,
                                                std::span<const std::vector<Vertex>> added,
                                                const Cancellation& cancellation) {
  Stretches stretches(levels);
  std::vector<Stretches::Span> spans;
  spans.reserve(added.size());
  for (const std::vector<Vertex>& units : added) spans.push_back(stretches.span_of(units));
  std::vector<std::size_t> by_start(added.size());
  std::iota(by_start.begin(), by_start.end(), 0);
  std::ranges::sort(by_start, {}, [&](std::size_t i) { return spans[i].first; });

  std::vector<std::size_t> counts(added.size());
  for (const std::size_t i : by_start) {
    cancellation.poll();
    const std::size_t outside = stretches.most_outside(spans[i]);
    counts[i] = std::max(outside, stretches.most_inside(spans[i], added[i]));
  }
  return counts;
}

}  // namespace fxpart

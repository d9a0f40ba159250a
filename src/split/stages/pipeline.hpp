#pragma once

// Cutting a pipeline, on plain integers. A unit is a set of calls that must share a stage.

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "fxpart/cancellation.hpp"
#include "support/digraph.hpp"

namespace fxpart::pipeline {

/// Costs are whole numbers, so that equal sums are equal. All of a Problem's must sum to less than 2^60.
using Ticks = std::int64_t;

/// What a unit, or a weight that several units read, adds to its stage.
struct Burden {
  Ticks work = 0;
  std::int64_t load = 0;
};

/// A value. A stage that has some but not all of its maker and its readers pays for it.
struct Net {
  Ticks cost = 0;
  /// Decides between cuts that cost the same.
  std::int64_t traffic = 0;
};

struct Problem {
  /// Every arc leads to a unit with a higher number.
  Digraph successors;
  std::vector<Burden> units;
  /// A stage pays for each of these once, if any of its units has it in `shared_of`.
  std::vector<Burden> shared;
  Digraph shared_of;
  std::vector<Net> nets;
  /// The distinct units of each net, and the reverse.
  Digraph pins;
  Digraph nets_of;
  /// The most load in a stage.
  std::int64_t capacity = std::numeric_limits<std::int64_t>::max();
};

/// The cost of a set of units, kept up to date as they come and go.
class Meter {
 public:
  explicit Meter(const Problem& problem)
      : problem_(problem), pins_in_(problem.nets.size()), readers_in_(problem.shared.size()) {}

  void add(Vertex unit) { change(unit, 1); }
  void remove(Vertex unit) { change(unit, -1); }
  /// Empties the set, which must be `units`.
  void clear(std::span<const Vertex> units) {
    for (const Vertex unit : units) {
      for (const Vertex net : problem_.nets_of[unit]) pins_in_[net] = 0;
      for (const Vertex weight : problem_.shared_of[unit]) readers_in_[weight] = 0;
    }
    burden_ = {};
    cut_ = {};
  }

  [[nodiscard]] Ticks cost() const { return burden_.work + cut_.cost; }
  [[nodiscard]] std::int64_t traffic() const { return cut_.traffic; }
  [[nodiscard]] const Burden& burden() const { return burden_; }
  /// Whether neither this set nor any larger one can be a stage that costs `limit` or less.
  [[nodiscard]] bool is_over(Ticks limit) const {
    return burden_.work > limit || burden_.load > problem_.capacity;
  }

 private:
  void change(Vertex unit, int sign) {
    const auto bear = [&](const Burden& burden) {
      burden_.work += sign * burden.work;
      burden_.load += sign * burden.load;
    };
    bear(problem_.units[unit]);
    for (const Vertex weight : problem_.shared_of[unit]) {
      const int before = readers_in_[weight];
      readers_in_[weight] += sign;
      if (before == 0 || readers_in_[weight] == 0) bear(problem_.shared[weight]);
    }
    for (const Vertex net : problem_.nets_of[unit]) {
      const auto is_cut = [&] {
        return pins_in_[net] > 0 && pins_in_[net] < std::ssize(problem_.pins[net]) ? 1 : 0;
      };
      const int was_cut = is_cut();
      pins_in_[net] += sign;
      const int change = is_cut() - was_cut;
      cut_.cost += change * problem_.nets[net].cost;
      cut_.traffic += change * problem_.nets[net].traffic;
    }
  }

  const Problem& problem_;
  std::vector<int> pins_in_;
  std::vector<int> readers_in_;
  Burden burden_;
  Net cut_;
};

/// The smaller is the better.
struct Score {
  Ticks bottleneck = 0;
  /// The sum of the squares of the stages' costs, which is least when they are even.
  double spread = 0;
  std::int64_t traffic = 0;

  [[nodiscard]] Score with_stage(Ticks cost, std::int64_t stage_traffic) const {
    return {std::max(bottleneck, cost), spread + (static_cast<double>(cost) * static_cast<double>(cost)),
            traffic + stage_traffic};
  }
  auto operator<=>(const Score&) const = default;
};

/// Stages as runs of a topological order.
struct Cut {
  std::vector<Vertex> order;
  /// Where each stage ends in `order`.
  std::vector<std::size_t> ends;
  Score score;

  [[nodiscard]] std::span<const Vertex> stage(std::size_t index) const {
    const std::size_t start = index == 0 ? 0 : ends[index - 1];
    return std::span(order).subspan(start, ends[index] - start);
  }
};

struct Solution {
  Cut cut;
  Ticks lower_bound = 0;
};

/// Fills each stage in turn, up to `limit` in work and the capacity in load. A unit that is over either has a
/// stage to itself.
Cut fill_greedily(const Problem& problem, std::vector<Vertex> order, Ticks limit);

/// A bottleneck that no cut into `count` stages or fewer can beat.
Ticks least_bottleneck(const Problem& problem, std::size_t count, const Cancellation& cancellation);

/// The best cut into `count` stages or fewer that it finds. `order` is a topological order that can be cut so
/// within the capacity. The search ends once the bottleneck is down to `good_enough`.
Solution balance(const Problem& problem, std::size_t count, const std::vector<Vertex>& order,
                 Ticks good_enough, const Cancellation& cancellation);

}  // namespace fxpart::pipeline

#pragma once

#include <optional>

#include "split/stages/pipeline.hpp"

namespace fxpart::pipeline {

/// What a cut must meet. Both searches below find the least bottleneck among their candidates, but break ties
/// exactly only if that is `floor`.
struct Goal {
  std::size_t count = 1;
  Ticks limit = 0;
  Ticks floor = 0;
};

/// Counts the units that a search visits, so that its length does not depend on the machine.
struct Effort {
  const Cancellation& cancellation;
  std::size_t steps = 0;
};

/// The best cut of `start.order`, if one meets the goal. Where trying every position would take long, it
/// tries `start.ends` and an even sample of those that little traffic crosses.
std::optional<Cut> recut(const Problem& problem, Cut start, const Goal& goal, Effort& effort);

/// Every set of units that can be the first stages together. There are few in a small or a narrow graph.
class Fronts {
 public:
  /// Unset if there are too many.
  static std::optional<Fronts> of(const Problem& problem, const Cancellation& cancellation);

  /// The best of all cuts, of which one must meet the goal. Unset if the search would pass `most_steps`.
  [[nodiscard]] std::optional<Cut> best_cut(const Problem& problem, const Goal& goal, Effort& effort,
                                            std::size_t most_steps) const;

 private:
  struct Front {
    std::vector<bool> has_unit;
    Ticks work = 0;
    /// Each unit that can join it, ascending, and the front that this makes.
    std::vector<Arc> growth{};
  };

  /// By size.
  std::vector<Front> fronts_;
};

}  // namespace fxpart::pipeline

#pragma once

#include <cstddef>
#include <vector>

#include "fxpart/split.hpp"
#include "split/keep_together.hpp"
#include "split/levels.hpp"
#include "split/problem.hpp"
#include "split/units.hpp"

namespace fxpart {

/// Splits one subgraph. Use each splitter for one question.
class GraphSplitter {
 public:
  GraphSplitter(const SplitProblem& problem, const Subproblem& part, Refusals refusals);
  GraphSplitter(const GraphSplitter&) = delete;
  GraphSplitter(GraphSplitter&&) = delete;
  GraphSplitter& operator=(const GraphSplitter&) = delete;
  GraphSplitter& operator=(GraphSplitter&&) = delete;
  ~GraphSplitter() = default;

  /// The timetable's windows, before `connected` and `min_size`.
  [[nodiscard]] const Levels& levels() const { return levels_; }
  [[nodiscard]] const Units& units() const { return units_; }

  /// Skips what does not bear on the count.
  std::size_t count_partitions();
  /// Appends partitions, fallbacks and conflicts, and returns the schedule.
  Schedule append_to(Split& split);

 private:
  [[nodiscard]] std::vector<bool> supported_units() const;
  /// By vertex, the partition of each supported call that is not omitted.
  std::vector<Vertex> assign();
  void refuse_small(std::vector<Vertex>& partition_of);

  const SplitProblem& problem_;
  const Subproblem& part_;
  const Dependencies& dependencies_;
  Refusals refusals_;
  KeptRegions kept_;
  Units units_;
  /// Borrows from `units_`, so a splitter cannot move.
  Levels levels_;
};

}  // namespace fxpart

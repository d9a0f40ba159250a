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
  /// A graph is enclosed if all the calls that run it lie in partitions. No option then refuses a call.
  GraphSplitter(const SplitProblem& problem, const Subproblem& part, Refusals refusals,
                bool is_enclosed = false);
  GraphSplitter(const GraphSplitter&) = delete;
  GraphSplitter(GraphSplitter&&) = delete;
  GraphSplitter& operator=(const GraphSplitter&) = delete;
  GraphSplitter& operator=(GraphSplitter&&) = delete;
  ~GraphSplitter() = default;

  /// The timetable's windows, before `connected`, `min_size` and `must_compute`.
  [[nodiscard]] const Levels& levels() const { return levels_; }
  [[nodiscard]] const Units& units() const { return units_; }

  /// Skips what does not bear on the count.
  std::size_t count_partitions();
  /// Appends partitions, fallbacks and conflicts, and returns the schedule. The partitions include those of
  /// earlier backends, whose calls it does not count again.
  Schedule append_to(Split& split);

 private:
  [[nodiscard]] std::vector<bool> supported_units() const;
  KeptRegions group_calls();
  /// By vertex, the partition of each supported call that is not omitted, as the number of its first vertex.
  std::vector<Vertex> assign();
  void refuse_small(std::vector<Vertex>& partition_of);
  void refuse_idle(std::vector<Vertex>& partition_of);
  /// `partition_of` with the partitions of earlier backends.
  [[nodiscard]] std::vector<Vertex> with_taken(std::vector<Vertex> partition_of) const;

  const SplitProblem& problem_;
  const Subproblem& part_;
  const Dependencies& dependencies_;
  bool is_enclosed_;
  Refusals refusals_;
  KeptRegions kept_;
  Units units_;
  /// Borrows from `units_`, so a splitter cannot move.
  Levels levels_;
};

}  // namespace fxpart

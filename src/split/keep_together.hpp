#pragma once

#include <vector>

#include "split/problem.hpp"

namespace fxpart {

/// The keep-together regions of one subgraph that can stay whole.
struct KeptRegions {
  /// By vertex, the merged region that it is in, as `Units` takes it: the number of one of its vertices. An
  /// earlier backend's partition is a group too. These units form no cycle.
  std::vector<Vertex> group;
  std::vector<Conflict> conflicts;
};

/// Merges the regions that overlap. The calls of a region that holds a refused call, or that must go to break
/// a cycle, are added to `refusals`.
KeptRegions keep_regions_together(const SplitProblem& problem, const Subproblem& part, Refusals& refusals);

}  // namespace fxpart

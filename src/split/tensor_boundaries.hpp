#pragma once

// A value that may not cross a boundary ties together the call that makes it and all that read it. Ties that
// share a call are one. A tie lies in one partition, with all that runs between its calls, or falls back
// whole.

#include <vector>

#include "split/problem.hpp"

namespace fxpart {

/// Whether the node is known to be a tensor, or is no value on a boundary at all: a nested graph, or state of
/// which nothing is recorded.
bool may_cross_boundary(Node node);

/// Merges the groups that must share a partition, and adds the ties that cannot to `refusals`. `group` is as
/// in KeptRegions, before and after.
void keep_boundaries_to_tensors(const SplitProblem& problem, const Dependencies& dependencies,
                                std::vector<Vertex>& group, Refusals& refusals);

}  // namespace fxpart

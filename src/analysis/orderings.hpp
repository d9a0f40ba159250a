#pragma once

#include <vector>

#include "analysis/storage_analysis.hpp"

namespace fxpart {

/// As `Effects::orderings`.
std::vector<Ordering> find_orderings(const Graph& graph, const StorageFacts& facts,
                                     const Cancellation& cancellation);

}  // namespace fxpart

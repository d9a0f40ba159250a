#pragma once

#include <span>
#include <vector>

#include "fxpart/breakdown.hpp"

namespace fxpart {

/// Sorts `calls` into rows that have no amounts yet. The first is the root, and each follows its parent.
std::vector<BreakdownRow> group_calls(const Graph& graph, std::span<const Node> calls,
                                      const BreakdownOptions& options, const Context& context);

/// Merges the numbered sibling modules that are alike in class, flops, weights and children. `rows` must have
/// their amounts, and the result has none.
std::vector<BreakdownRow> fold_repeats(std::vector<BreakdownRow> rows);

}  // namespace fxpart

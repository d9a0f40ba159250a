#pragma once

#include <span>

#include "fxpart/split.hpp"
#include "split/problem.hpp"

namespace fxpart {

/// Splits every subgraph, each after the graph that runs it. The calls of `freed`, in graph order, count as
/// supported. The result says nothing of backends, and counts only the calls that it adds.
Split split_program(const SplitProblem& problem, std::span<const Node> freed = {});

}  // namespace fxpart

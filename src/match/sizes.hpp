#pragma once

#include <optional>

#include "fxpart/graph.hpp"
#include "fxpart/pattern.hpp"

namespace fxpart {

/// Whether a tensor meets a condition on `size`, `numel` or `static`. Unset if its shape is not recorded, or
/// if the answer differs among the values that the program allows for a symbolic size.
std::optional<bool> judge_sizes(Node tensor, const Condition& condition);

}  // namespace fxpart

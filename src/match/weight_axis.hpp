#pragma once

#include <cstddef>
#include <optional>

#include "fxpart/region.hpp"
#include "ops/operators.hpp"

namespace fxpart {

/// The axis of `weight` that becomes the output channels of the operator that `reader` is, or that it leads
/// to through views within `region`. Unset if that operator or a view on the way is not understood.
std::optional<std::size_t> output_channel_axis(Node weight, Node reader, const Region& region,
                                               const Operators& operators);

}  // namespace fxpart

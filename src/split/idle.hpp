#pragma once

// The calls that are not worth a trip to a backend by themselves.

#include "ops/operators.hpp"

namespace fxpart {

/// Whether a call is known only to quantize, dequantize, rearrange or copy, to check, or to work on sizes.
bool computes_nothing(Node call, const Operators& operators);

}  // namespace fxpart

#pragma once

// What support rules know of Core ATen and of ExecuTorch's edge dialect.

#include <string>
#include <string_view>

#include "ops/operators.hpp"

namespace fxpart {

/// The name that stands for all of Core ATen in a list of operators.
constexpr std::string_view core_aten_name = "core_aten";

/// The edge dialect's name for an ATen operator, or the reverse. Empty if both have the same.
std::string name_in_other_dialect(const Operator& op);

/// Whether a Core ATen graph may call the operator, before or after it is turned into the edge dialect.
bool is_core_aten(const Operator& op);

}  // namespace fxpart

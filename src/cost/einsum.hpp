#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace fxpart {

/// The flops of the matrix products into which `torch.einsum` turns an equation. `path` lists pairs of
/// operands to contract, and if it is empty they are contracted from the left. Unset if the equation does not
/// fit the shapes.
std::optional<double> einsum_flops(std::string_view equation,
                                   std::span<const std::vector<std::int64_t>> shapes,
                                   std::span<const std::int64_t> path);

}  // namespace fxpart

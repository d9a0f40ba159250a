#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/graph.hpp"

namespace fxpart {

/// The end of a message about a `no_grad` or autocast block.
constexpr std::string_view how_to_inline_blocks =
    "; export under torch.no_grad() and outside autocast, or call run_decompositions(), to inline such a "
    "block";

/// For each of `calls`, which are in graph order, the outermost module that begins with it, is called only
/// once and fits one of the globs. Without globs any module fits. Empty where there is none. Throws
/// QueryError for a glob that fits no such module.
std::vector<std::string_view> module_starts(std::span<const Node> calls, std::span<const std::string> globs);

}  // namespace fxpart

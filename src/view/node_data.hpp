#pragma once

#include <span>

#include "view/page_json.hpp"
#include "view/stacks.hpp"

namespace fxpart::view {

/// Writes the page's `nodes` and `traits`.
void add_nodes(Json& page, const Graph& graph, const Outline& outline, std::span<const RemovedCall> removed,
               Stacks& stacks, const Context& context);

}  // namespace fxpart::view

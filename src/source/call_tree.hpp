#pragma once

#include "fxpart/call_tree.hpp"

namespace fxpart {

/// As `call_tree`, without each call's `operations` and `state`.
CallTree call_tree_without_totals(const Graph& graph, const Context& context);

}  // namespace fxpart

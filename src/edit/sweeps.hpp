#pragma once

#include <string_view>
#include <unordered_set>
#include <vector>

#include "fxpart/rewrite.hpp"

namespace fxpart {

/// What a sweep erases, in graph order.
std::vector<Node> swept_nodes(const Graph& graph, Sweep sweep, const Context& context);

/// The names in the model of the state whose new value or gradient the graph returns. They borrow the graph.
std::unordered_set<std::string_view> state_named_by_signature(const Graph& graph);

}  // namespace fxpart

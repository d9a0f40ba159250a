#pragma once

#include <string>
#include <unordered_map>

#include "fxpart/pattern.hpp"

namespace fxpart::view {

/// The calls that a pattern names and whose readers lead to none of its outputs, whatever their arguments.
/// A search starts at the outputs and so never reaches these. Each has a sentence that names the missing
/// reader: "linear is read by add, not silu".
std::unordered_map<Node, std::string> find_dead_ends(const Graph& graph, const Pattern& pattern,
                                                     const Context& context);

}  // namespace fxpart::view

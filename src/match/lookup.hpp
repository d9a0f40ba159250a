#pragma once

// Presets and support rules are written for many graphs, so a name that this graph lacks is no mistake by
// itself. These warn only of the names that PyTorch and the user's schemas lack too.

#include <span>
#include <string>
#include <vector>

#include "match/pattern_node.hpp"
#include "ops/operators.hpp"

namespace fxpart {

/// Which operators the names select, by index in Operators.
std::vector<bool> select_operators(std::span<const std::string> names, const Operators& operators,
                                   const Context& context, std::vector<std::string>& warnings);

/// Each node of the pattern once, from its outputs on.
std::vector<const detail::PatternNode*> parts_of(const Pattern& pattern);

/// The names of the pattern's captures, sorted and without the hidden ones.
std::vector<std::string> captures_of(const Pattern& pattern);

/// Adds a warning for each misspelled operator and argument name, unless it is there already.
void check_names(const Pattern& pattern, const Operators& operators, const Context& context,
                 std::vector<std::string>& warnings, std::span<const std::string> custom_operators = {});

/// Adds a warning for each operator whose arguments the pattern takes by position, and whose order is only
/// assumed. `check_names` includes this.
void check_positions(const Pattern& pattern, const Operators& operators, const Context& context,
                     std::vector<std::string>& warnings);

}  // namespace fxpart

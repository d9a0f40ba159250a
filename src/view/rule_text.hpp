#pragma once

// Patterns and support rules as a legend shows them.

#include <string>

#include "view/overlays.hpp"

namespace fxpart::view {

/// In the syntax that `Pattern::parse` reads, with definitions expanded. A test that is a function is given
/// by its description.
std::string pattern_text(const Pattern& pattern);

/// One line for each entry and each option that is set.
Facts support_facts(const SupportRules& rules);

}  // namespace fxpart::view

#pragma once

// The small languages inside export JSON's strings. Views point into the text given.

#include <optional>
#include <string_view>
#include <vector>

#include "fxpart/metadata.hpp"

namespace fxpart {

/// `name,callable` pairs joined by `;`.
std::vector<SourceFrame> parse_source_fn_stack(std::string_view text);

/// `name;kind.name`.
std::optional<SourceFrame> parse_torch_fn(std::string_view text);

/// `key,path,class` triples joined by `;`, or 2.1's `key:(path,class)`. Nothing in them is escaped, so a
/// module's name may hold either separator.
std::vector<ModuleFrame> parse_module_stack(std::string_view text);

}  // namespace fxpart

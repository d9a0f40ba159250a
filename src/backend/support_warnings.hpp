#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backend/entry.hpp"

namespace fxpart {

enum class SupportList : std::uint8_t { supported, unsupported };

/// Adds warnings for the names, globs and entries of one list that select no call. A backend's list is
/// written for many models, so only a few likely mistakes get a line each, and one more line sums up the
/// rest. `selects` tells for each entry whether it selects a call.
void warn_of_unused(SupportList list, std::span<const SupportEntry> entries, const std::vector<bool>& selects,
                    CallIndex& index, std::vector<std::string>& warnings);

}  // namespace fxpart

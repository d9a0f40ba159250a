#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "session.hpp"

namespace fxpart::cli {

/// Tells the user, on standard error, what would find something in place of a source that finds nothing.
/// Returns those spellings.
inline std::vector<std::string> suggest_instead(const Source& source,
                                                const std::vector<SourceCount>& available) {
  std::vector<std::string> spellings;
  std::vector<std::string> shown;
  for (const SourceCount& near : near_sources(source, available)) {
    spellings.push_back(near.source);
    shown.push_back(fmt::format("{} ({})", near.source, near.partitions));
  }
  const std::string advice = shown.empty() ? "'fxpart sources' lists what does"
                                           : fmt::format("these do: {}", fmt::join(shown, ", "));
  diagnose("note", fmt::format("{} finds nothing; {}", source.text(), advice));
  return spellings;
}

}  // namespace fxpart::cli

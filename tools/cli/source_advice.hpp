#pragma once

// Notes for a user whose sources find nothing, or less than was meant.

#include <optional>
#include <string>
#include <vector>

#include "fxpart/fields.hpp"
#include "session.hpp"

namespace fxpart::cli {

/// The release that `--compat` names.
std::optional<Compat> compat_of(const Options& options);

/// As `get_source_partitions` and `list_sources`, under `--compat` if it is given.
SourcePartitions find_partitions(Session& session, const std::vector<Source>& sources,
                                 const NodeFilter& filter);
std::vector<SourceCount> available_sources(Session& session, const NodeFilter& filter = {});

/// Prints why each source without partitions has none. Returns the near spellings, by source.
fields::Record explain_empty_sources(Session& session, const SourcePartitions& found,
                                     const NodeFilter& filter);

/// Prints a note for each class that leaves out the calls of its likely subclasses, unless those are among
/// `sources` too.
void note_subclasses(Session& session, const std::vector<Source>& sources, const NodeFilter& filter);

}  // namespace fxpart::cli

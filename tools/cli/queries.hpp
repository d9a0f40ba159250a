#pragma once

// What `-s`, `--pattern`, `--preset` and the options of a split find. Every command that has one of these
// asks here, so that the option means the same, and prints the same notes, in all of them.

#include "session.hpp"

namespace fxpart::cli {

SourcePartitions query_sources(Session& session, const NodeFilter& filter);
Matches query_pattern(Session& session, const NodeFilter& filter);
QuantReport query_preset(Session& session, const NodeFilter& filter);
SplitRequest query_support(Session& session, const SupportRules& rules, const NodeFilter& filter);

}  // namespace fxpart::cli

#pragma once

// Results as tables for people, and as named fields for programs. A table's layout may change from release to
// release; programs should read the fields, or the JSON that is made from them.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/breakdown.hpp"
#include "fxpart/call_tree.hpp"
#include "fxpart/connectivity.hpp"
#include "fxpart/diff.hpp"
#include "fxpart/effects.hpp"
#include "fxpart/match.hpp"
#include "fxpart/profile.hpp"
#include "fxpart/quant.hpp"
#include "fxpart/rewrite.hpp"
#include "fxpart/sequence.hpp"
#include "fxpart/sites.hpp"
#include "fxpart/source_partition.hpp"
#include "fxpart/split.hpp"
#include "fxpart/stages.hpp"
#include "fxpart/summary.hpp"
#include "fxpart/timeline.hpp"

namespace FXPART_EXPORT fxpart {

struct TextStyle {
  /// Uses ANSI escapes.
  bool color = false;
  /// Prints long lists whole.
  bool full = false;
};

/// How much of a CallTree its table shows.
struct TreeDetail {
  /// The levels below the root. Unset for all.
  std::optional<std::size_t> depth{};
  /// Whether calls of functions get rows too.
  bool functions = false;
};

/// All that `fxpart split` reports. Its JSON has `suggestions`, and has a conflict's regions themselves where
/// a Split alone knows only their indices.
struct SplitReport {
  Split split;
  /// As in the options of the split.
  std::vector<Region> keep_together{};
  std::vector<Suggestion> suggestions{};
};

/// All that `fxpart cost` reports.
struct CostReport {
  Cost cost;
  Breakdown breakdown;
};

/// All that `fxpart profile` reports.
struct ProfileReport {
  Profile profile;
  Breakdown breakdown;
};

/// Text from a file, with the characters that a terminal would act on written as escapes.
std::string printable(std::string_view text);

std::string to_text(const Summary& summary, TextStyle style = {});
std::string to_text(std::span<const Node> nodes, TextStyle style = {});
std::string to_text(std::span<const SourceCount> sources, TextStyle style = {});
/// Unless the style is full, numbered modules that are like the one before them share a row.
std::string to_text(const CallTree& tree, TextStyle style = {}, TreeDetail detail = {});
/// With `edges`, partitions are numbered throughout and each lists those that read it.
std::string to_text(const SourcePartitions& partitions, TextStyle style = {}, bool edges = false);
std::string to_text(const Connectivity& connectivity, TextStyle style = {});
/// Rejected chains are listed if `rejections` is set or nothing matched.
std::string to_text(const Sequences& sequences, TextStyle style = {}, bool rejections = false);
std::string to_text(const Matches& matches, TextStyle style = {});
std::string to_text(const Explanation& explanation, TextStyle style = {});
std::string to_text(const QuantReport& report, TextStyle style = {});
std::string to_text(const Rewritten& rewritten, TextStyle style = {});
/// With a filter, only what concerns a node that passes it.
std::string to_text(const Effects& effects, TextStyle style = {}, const NodeFilter& filter = {});
std::string to_text(const Split& split, TextStyle style = {});
std::string to_text(const SplitReport& report, TextStyle style = {});
std::string to_text(std::span<const Suggestion> suggestions, TextStyle style = {});
std::string to_text(std::span<const Violation> violations, TextStyle style = {});
/// With `stacks`, each way in which a line was reached follows the table.
std::string to_text(const Sites& sites, TextStyle style = {}, bool stacks = false);
std::string to_text(const Diff& diff, TextStyle style = {});
std::string to_text(const Cost& cost, TextStyle style = {});
/// These three show every row down to `depth`. Without it they show the largest, unless the style is full.
std::string to_text(const Breakdown& breakdown, TextStyle style = {}, std::optional<std::size_t> depth = {});
std::string to_text(const CostReport& report, TextStyle style = {}, std::optional<std::size_t> depth = {});
std::string to_text(const ProfileReport& report, TextStyle style = {}, std::optional<std::size_t> depth = {});
std::string to_text(const FlopShare& covered, TextStyle style = {});
std::string to_text(const Stages& cut, TextStyle style = {});
std::string to_text(const Profile& profile, TextStyle style = {});
std::string to_text(const Timeline& timeline, TextStyle style = {}, bool stacks = false);

namespace fields {

/// See fields.hpp. Each description borrows its result.
struct Record;

/// The listing of `fxpart nodes`.
Record describe_listing(std::span<const Node> nodes);
Record describe(const Value& value);
Record describe(const State& state);
Record describe(const StateTotal& total);
Record describe(const Summary& summary);
Record describe(const Region& region);
Record describe(const SourceCount& source);
Record describe(const CallTree& tree);
Record describe(const SourcePartition& partition);
Record describe(const SourcePartitions& partitions);
Record describe(const Connectivity& connectivity);
Record describe(const Sequences& sequences);
Record describe(const Match& match);
Record describe(const Miss& miss);
Record describe(const Matches& matches);
Record describe(const Explanation& explanation);
Record describe(const QuantMatch& match);
Record describe(const QuantReport& report);
/// The report, without the graph.
Record describe(const Rewritten& rewritten);
Record describe(const Ordering& ordering);
Record describe(const Effects& effects, const NodeFilter& filter = {});
Record describe(const Split& split);
Record describe(const SplitReport& report);
Record describe(const Suggestion& suggestion);
Record describe(const Violation& violation);
Record describe(const Sites& sites);
Record describe(const Diff& diff);
Record describe(const Cost& cost);
Record describe(const Breakdown& breakdown);
Record describe(const CostReport& report);
Record describe(const FlopShare& covered);
Record describe(const Stages& cut);
Record describe(const Profile& profile);
Record describe(const ProfileReport& report);
Record describe(const Timeline& timeline);

}  // namespace fields
}  // namespace FXPART_EXPORT fxpart

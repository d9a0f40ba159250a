#pragma once

// Results as tables for people. The layout may change from release to release; programs should read JSON.

#include <span>
#include <string>
#include <string_view>

#include "fxpart/connectivity.hpp"
#include "fxpart/diff.hpp"
#include "fxpart/quant.hpp"
#include "fxpart/sequence.hpp"
#include "fxpart/sites.hpp"
#include "fxpart/split.hpp"
#include "fxpart/summary.hpp"

namespace FXPART_EXPORT fxpart {

struct TextStyle {
  /// Uses ANSI escapes.
  bool color = false;
  /// Prints long lists whole.
  bool full = false;
};

/// Text from a file, with the characters that a terminal would act on written as escapes.
std::string printable(std::string_view text);

std::string to_text(const Summary& summary, TextStyle style = {});
std::string to_text(std::span<const Node> nodes, TextStyle style = {});
std::string to_text(std::span<const SourceCount> sources, TextStyle style = {});
/// With `edges`, partitions are numbered throughout and each lists those that read it.
std::string to_text(const SourcePartitions& partitions, TextStyle style = {}, bool edges = false);
std::string to_text(const Connectivity& connectivity, TextStyle style = {});
/// Rejected chains are listed if `rejections` is set or nothing matched.
std::string to_text(const Sequences& sequences, TextStyle style = {}, bool rejections = false);
std::string to_text(const Matches& matches, TextStyle style = {});
std::string to_text(const Explanation& explanation, TextStyle style = {});
std::string to_text(const QuantReport& report, TextStyle style = {});
std::string to_text(const Effects& effects, TextStyle style = {});
std::string to_text(const Split& split, TextStyle style = {});
std::string to_text(std::span<const Suggestion> suggestions, TextStyle style = {});
std::string to_text(std::span<const Violation> violations, TextStyle style = {});
/// With `stacks`, each way in which a line was reached follows the table.
std::string to_text(const Sites& sites, TextStyle style = {}, bool stacks = false);
std::string to_text(const Diff& diff, TextStyle style = {});

}  // namespace FXPART_EXPORT fxpart

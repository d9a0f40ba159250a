#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/cost.hpp"
#include "fxpart/node_filter.hpp"
#include "fxpart/profile.hpp"

namespace FXPART_EXPORT fxpart {

/// The seconds that one call takes in a run, apart from calls in its nested graphs that have their own.
struct CallTime {
  Node node;
  double seconds = 0;
};

/// The times of the calls that had events.
std::vector<CallTime> times_of(const Profile& profile);

enum class Grouping : std::uint8_t {
  module,  ///< The tree of module paths. All calls of one module share a row.
  source,  ///< The `torch.nn` layer that made a call, or else the function that the model called.
  op,      ///< The operator, in any overload.
  line,    ///< The innermost line of the model's own code.
  node,
  region,  ///< `BreakdownOptions::groups`.
};

enum class Measure : std::uint8_t { flops, other_ops, weights, activations, time };

std::string_view to_string(Grouping grouping);
std::string_view to_string(Measure measure);
/// These take what `to_string` gives, and throw QueryError for anything else.
Grouping parse_grouping(std::string_view name);
Measure parse_measure(std::string_view name);

/// Sets of calls under one name, such as the partitions of a source or the matches of a pattern.
struct RegionGroup {
  std::string name;
  std::vector<std::vector<Node>> regions;
};

struct BreakdownOptions {
  Grouping by = Grouping::module;
  /// What "largest" means. By default time if there are times, and else flops.
  std::optional<Measure> order{};
  /// Calls that it refuses are left out.
  NodeFilter filter{};
  /// Lets numbered sibling modules that are alike share one row, which holds their sum.
  bool fold_repeats = false;
  std::optional<std::vector<CallTime>> times{};
  /// A call brings the graphs that it runs. Regions may overlap, and a call then counts once in each row.
  std::vector<RegionGroup> groups{};
};

/// The sum over some calls. State that several of them read counts once.
struct Amounts {
  std::size_t calls = 0;
  std::int64_t flops = 0;
  std::int64_t other_ops = 0;
  std::int64_t weight_bytes = 0;
  std::int64_t activation_bytes = 0;
  double seconds = 0;
  Unknowns unknown{};
  /// If there are times, how many of the calls have none.
  std::size_t untimed_calls = 0;

  [[nodiscard]] double operator[](Measure measure) const;
  /// Whether that figure leaves out something that is unknown.
  [[nodiscard]] bool is_lower_bound(Measure measure) const;
};

struct BreakdownRow {
  /// A module's path, a source, an operator, `file:line`, or a node's qualified name. A folded path has `*`
  /// for the part that differs.
  std::string name{};
  /// The module's class, the line's code, or the node's operator.
  std::string detail{};
  /// An index into `Breakdown::rows`. The root is its own parent.
  std::size_t parent = 0;
  std::size_t depth = 0;
  /// How many modules were folded into it.
  std::size_t repeats = 1;
  /// The calls that lie in this row and in none below it, in graph order.
  std::vector<Node> nodes{};
  /// Includes the rows below.
  Amounts amounts{};
};

struct Breakdown {
  /// It is kept alive.
  Graph graph;
  Grouping by = Grouping::module;
  Measure order = Measure::flops;
  bool has_times = false;
  /// Of the whole graph, whatever the filter or the regions leave out.
  Amounts whole{};
  /// Depth first, and the largest sibling first. The first row is the root, which holds all others.
  std::vector<BreakdownRow> rows{};
};

/// Takes near-linear time. Throws QueryError for a node of another graph, and for a time below 0.
Breakdown break_down(const Cost& cost, const BreakdownOptions& options = {}, const Context& context = {});

}  // namespace FXPART_EXPORT fxpart

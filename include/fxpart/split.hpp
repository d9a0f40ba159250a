#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fxpart/effects.hpp"
#include "fxpart/region.hpp"

namespace FXPART_EXPORT fxpart {

/// Whether a backend takes a call. A predicate may simply return a bool.
struct Verdict {
  Verdict(bool is_supported) : supported(is_supported) {}
  static Verdict unsupported(std::string why) {
    Verdict verdict(false);
    verdict.reason = std::move(why);
    return verdict;
  }

  bool supported;
  std::string reason;
};

/// Asked once about each call other than a getitem, which goes with its producer. A higher-order call also
/// needs all its nested graphs to be supported.
using Support = std::function<Verdict(Node)>;

struct SplitOptions {
  /// Each stays within one partition or falls back whole. Regions that overlap count as one.
  std::vector<Region> keep_together{};
  /// A partition of fewer calls, not counting getitem, falls back.
  std::size_t min_size = 0;
  /// Cuts each partition into its connected pieces. Pieces that in-place orderings tie into a cycle stay
  /// together.
  bool connected = false;
};

struct Fallback {
  Node node;
  std::string reason;
};

/// Keep-together regions that cannot all stay whole. Enough of them fall back to break the cycle.
struct Conflict {
  /// Indices into `SplitOptions::keep_together`.
  std::vector<std::size_t> regions;
  /// Each node leads to the next, and the last to the first: by an edge, an ordering, or lying in one region.
  std::vector<Node> cycle;
};

/// How to run one subgraph.
struct Schedule {
  /// A partition, or else a call that fell back, with its getitem nodes.
  struct Step {
    std::optional<std::size_t> partition;
    Node node;
  };

  const Subgraph* subgraph = nullptr;
  /// How many partitions it has, and the sum of their `boundary_bytes`.
  std::size_t partitions = 0;
  std::int64_t bytes = 0;
  /// Respects data edges and in-place orderings.
  std::vector<Step> order;
  /// No split of the supported calls has fewer partitions, since `proof` is a path with that many separate
  /// stretches of them. Its steps are as in a Conflict's cycle.
  std::size_t fewest = 0;
  std::vector<Node> proof;
};

struct Split {
  /// Graph by graph, then by first node.
  std::vector<Region> partitions;
  /// Every call outside the partitions, other than getitem, in graph order.
  std::vector<Fallback> fallbacks;
  /// Parallel to `Graph::subgraphs()`.
  std::vector<Schedule> schedules;
  std::vector<Conflict> conflicts;
  /// How many calls, other than getitem, the partitions hold.
  std::size_t delegated_calls = 0;
  /// The sum over the schedules.
  std::int64_t bytes = 0;
  /// As in Effects: the split is safe only if these write nothing that their names do not tell.
  std::vector<std::string> unknown_operators;
};

/// The size of a region's inputs and outputs. Its params are not counted.
std::int64_t boundary_bytes(const Region& region);

/// Cuts a graph into the fewest partitions that can each run as one step, and among such splits looks for one
/// that moves few bytes. It takes near-linear time. `min_size` and `connected` apply afterwards, and may
/// leave more.
Split split(const Graph& graph, const Support& support, const SplitOptions& options = {},
            const Context& context = {});

struct Suggestion {
  /// In all its overloads, such as `aten.gelu`.
  std::string op;
  /// How many of its calls are unsupported.
  std::size_t calls = 0;
  /// How many partitions there would be if they were supported.
  std::size_t partitions = 0;
};

/// Each unsupported operator, the one that would leave fewest partitions first.
std::vector<Suggestion> suggest_operators(const Graph& graph, const Support& support,
                                          const SplitOptions& options = {}, const Context& context = {});

/// Why some partitions cannot be run.
struct Violation {
  enum class Kind : std::uint8_t {
    membership,  ///< A node is no call, is in two partitions, or is apart from its graph or its producer.
    cycle,       ///< Data edges alone form a cycle.
    hazard,      ///< The cycle needs in-place orderings: fusing would give wrong values.
  };

  Kind kind = Kind::membership;
  std::string message;
  /// The indices of the partitions involved.
  std::vector<std::size_t> partitions{};
  /// The nodes at fault, or the cycle as in a Conflict.
  std::vector<Node> nodes{};
  std::vector<Ordering> hazards{};
};

/// Empty if the partitions are valid. A getitem that is not listed goes with its producer.
std::vector<Violation> validate_partitions(const Graph& graph,
                                           const std::vector<std::vector<Node>>& partitions,
                                           const Context& context = {});

}  // namespace FXPART_EXPORT fxpart

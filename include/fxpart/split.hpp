#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "fxpart/effects.hpp"
#include "fxpart/node_filter.hpp"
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
  /// For a call that is no work for a backend, such as an assertion. It counts in no coverage and is never a
  /// fallback. If nothing reads its result, it joins a partition that has its inputs anyway, or else runs on
  /// the host, and so adds no partition. Otherwise it is placed as a supported call is.
  static Verdict either_side() {
    Verdict verdict(true);
    verdict.is_work = false;
    return verdict;
  }

  bool supported;
  std::string reason;
  bool is_work = true;
};

/// Called once for each call other than a getitem, which goes with its producer. A higher-order call also
/// needs all its nested graphs to be supported.
using Support = std::function<Verdict(Node)>;

/// In the graphs of a higher-order call that lies in a partition, no option makes a call fall back.
struct SplitOptions {
  /// Each stays within one partition or falls back whole. Regions that overlap count as one.
  std::vector<Region> keep_together{};
  /// A partition of fewer calls, not counting getitem, falls back.
  std::size_t min_size = 0;
  /// Makes each partition connected by data edges. Pieces that orderings tie into a cycle may stay together.
  bool connected = false;
  /// A partition falls back if it only quantizes, dequantizes, rearranges or copies, or works on sizes.
  bool must_compute = false;
  /// Only tensors enter or leave a partition. The calls that make or read a size, a scalar or a value of
  /// unknown kind share one partition, or all fall back.
  bool tensor_boundaries = false;
};

/// One of several backends that share a graph.
struct Backend {
  std::string name;
  Support support;
  SplitOptions options{};
};

struct Fallback {
  Node node;
  std::string reason;
};

/// Keep-together regions that cannot all stay whole. Enough of them fall back to break the cycle.
struct Conflict {
  /// Indices into `SplitOptions::keep_together`. Those of several backends count on from one to the next.
  std::vector<std::size_t> regions;
  /// Each node leads to the next, and the last to the first: by an edge, an ordering, or lying in one region.
  std::vector<Node> cycle;
};

/// How to run one subgraph.
struct Schedule {
  /// A partition, or else a call that runs on the host, with its getitem nodes.
  struct Step {
    std::optional<std::size_t> partition;
    Node node;
  };

  const Subgraph* subgraph = nullptr;
  /// How many partitions it has, and the sum of their `boundary_bytes`.
  std::size_t partitions = 0;
  std::int64_t bytes = 0;
  /// Respects data edges and orderings.
  std::vector<Step> order;
  /// No split of the supported calls has fewer partitions, since `proof` is a path with that many separate
  /// stretches of them. Its steps are as in a Conflict's cycle. Of several backends, this is the first's.
  std::size_t fewest = 0;
  std::vector<Node> proof;
  /// The sum of its partitions' `unknown_boundary_sizes`. Unless it is 0, `bytes` is only a lower bound.
  std::size_t unknown_sizes = 0;
};

struct Split {
  /// Graph by graph, then by first node.
  std::vector<Region> partitions;
  /// Every call outside the partitions, other than getitem and those that are no work, in graph order.
  std::vector<Fallback> fallbacks;
  /// Parallel to `Graph::subgraphs()`.
  std::vector<Schedule> schedules;
  std::vector<Conflict> conflicts;
  /// How many calls, other than getitem and those that are no work, the partitions hold.
  std::size_t delegated_calls = 0;
  /// The sum over the schedules.
  std::int64_t bytes = 0;
  /// As in Effects. The split is safe only if these write no argument, or have names that show it, such as
  /// `add_`.
  std::vector<std::string> unknown_operators;
  /// The sum over the schedules. Unless it is 0, `bytes` is only a lower bound.
  std::size_t unknown_sizes = 0;
  KeepAlive keep_alive{};
  /// The names of the backends by priority, and that of each partition's. Both are empty if the split was
  /// given a Support alone.
  std::vector<std::string> backends{};
  std::vector<std::string> backend_of{};

  static constexpr auto bound_fields() {
    return std::tuple(&Split::partitions, &Split::fallbacks, &Split::schedules, &Split::conflicts,
                      &Split::delegated_calls, &Split::bytes, &Split::unknown_operators);
  }
};

/// The size of a region's inputs and outputs. Its params are not counted, nor are values of unknown size.
std::int64_t boundary_bytes(const Region& region);
/// How many of a region's inputs and outputs have an unknown size, such as one that depends on data.
std::size_t unknown_boundary_sizes(const Region& region);

/// Cuts a graph into the fewest partitions that can each run as one step, and among such splits looks for one
/// that moves few bytes, and then for one that cuts few layers. It takes near-linear time. `connected` may
/// leave more partitions, and `min_size` and `must_compute` apply last.
Split split(const Graph& graph, const Support& support, const SplitOptions& options = {},
            const Context& context = {});

/// Splits for each backend in turn. The first gets the partitions that it would get alone, and each later one
/// splits what is left. A fallback has every backend's reason. Throws QueryError unless there is a backend,
/// and each has a name of its own.
Split split(const Graph& graph, std::span<const Backend> backends, const Context& context = {});

struct Suggestion {
  /// In all its overloads, such as `aten.gelu`.
  std::string op;
  /// How many of its calls are unsupported.
  std::size_t calls = 0;
  /// How many partitions there would be if they were supported, those of nested graphs included.
  std::size_t partitions = 0;
  /// If false, counting would have taken too long, and `partitions` is merely the present number. The 256
  /// operators with most calls are always counted.
  bool counted = true;
};

/// Each unsupported operator, the one that would leave fewest partitions first, and any uncounted last.
/// A call that does not pass `filter_fn` falls back whatever is supported.
std::vector<Suggestion> suggest_operators(const Graph& graph, const Support& support,
                                          const SplitOptions& options = {}, const Context& context = {},
                                          const NodeFilter& filter_fn = {});

/// Why some partitions cannot be run.
struct Violation {
  enum class Kind : std::uint8_t {
    membership,  ///< A node is no call, is in two partitions, or is apart from its graph or its producer.
    cycle,       ///< Data edges alone form a cycle.
    hazard,      ///< The cycle needs orderings: fusing would give wrong values.
  };

  Kind kind = Kind::membership;
  std::string message;
  /// The indices of the partitions involved.
  std::vector<std::size_t> partitions{};
  /// The nodes at fault, or the cycle as in a Conflict.
  std::vector<Node> nodes{};
  std::vector<Ordering> hazards{};
  KeepAlive keep_alive{};

  static constexpr auto bound_fields() {
    return std::tuple(&Violation::kind, &Violation::message, &Violation::partitions, &Violation::nodes,
                      &Violation::hazards);
  }
};

/// Empty if the partitions are valid. A getitem that is not listed goes with its producer.
std::vector<Violation> validate_partitions(const Graph& graph,
                                           const std::vector<std::vector<Node>>& partitions,
                                           const Context& context = {});

}  // namespace FXPART_EXPORT fxpart

#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"

namespace FXPART_EXPORT fxpart {

/// Each time is a mean over the runs, in which a run that did not reach the call counts as 0.
struct NodeTime {
  Node node;
  /// With the graphs that a higher-order call runs.
  double seconds = 0;
  /// Without those graphs. These sum to `Profile::placed_seconds`.
  double own_seconds = 0;
  /// As `seconds`, on the host and on devices. `seconds` is one of the two: see `Profile::is_device_time`.
  double host_seconds = 0;
  double device_seconds = 0;
  /// Its own operator events, in all the runs.
  std::size_t events = 0;
};

/// The outermost events of one operator that belong to no run.
struct UnplacedTime {
  /// As the trace spells it.
  std::string name;
  std::size_t events = 0;
  /// Their sum, divided by the number of runs.
  double seconds = 0;
};

/// The times of a profiler trace, laid onto a graph.
struct Profile {
  /// The calls that had events, in graph order.
  std::vector<NodeTime> nodes;
  /// The calls that had none, in graph order. Their time is unknown. Those that never have one, `getitem` and
  /// Python's arithmetic on sizes, are in neither list.
  std::vector<Node> without_events;
  /// The dearest first.
  std::vector<UnplacedTime> unplaced;
  /// The whole runs of the graph, on all threads. A part of a run is unplaced.
  std::size_t runs = 0;
  /// For one run.
  double placed_seconds = 0;
  double unplaced_seconds = 0;
  /// Whether the graph's calls launched work on a device. Times are then those of that work, since the host
  /// only queues it.
  bool is_device_time = false;
  /// The best evidence that the trace gave: `names`, `markers`, `shapes` or `order`.
  std::string aligned_by;
  std::vector<std::string> notes;
  KeepAlive keep_alive{};
};

/// Reads a Chrome trace of `torch.profiler`, plain or gzipped, and finds the graph's runs in it. Throws
/// InputError if the trace is broken, or holds no whole run, as that of another model does not.
Profile profile(const Graph& graph, const std::filesystem::path& trace, const Context& context = {});
/// The same, without the first `warmup` runs of each thread. Throws QueryError if none is left.
Profile profile_after(std::size_t warmup, const Graph& graph, const std::filesystem::path& trace,
                      const Context& context = {});

}  // namespace FXPART_EXPORT fxpart

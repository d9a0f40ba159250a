#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fxpart/breakdown.hpp"
#include "fxpart/region.hpp"

namespace FXPART_EXPORT fxpart {

/// At least one of `count` and `max_bytes` must be set.
struct StageOptions {
  /// The most stages. If it is unset, there are as few as fit under `max_bytes`.
  std::optional<std::size_t> count{};
  /// The most state that a stage may hold. A weight that two stages read counts in both.
  std::optional<std::int64_t> max_bytes{};
  /// What a stage costs. By default time if there are times, and else flops.
  std::optional<Measure> balance{};
  std::optional<std::vector<CallTime>> times{};
  /// Turns flops into time.
  std::optional<double> flops_per_second{};
  /// In bytes a second. A stage then also pays for each value that it takes from or gives to other stages.
  /// The cost must be a time.
  std::optional<double> bandwidth{};
  /// Each stays in one stage. One in a nested graph does anyway.
  std::vector<Region> keep_together{};
  /// Cuts only where a module that is called once begins, and keeps the graph's order.
  bool at_modules = false;
  /// The same, but only before a module whose whole path fits one of these globs, such as `model.layers.*`.
  std::vector<std::string> module_globs{};
  CostOptions cost{};
};

struct Stage : Region {
  /// In the unit of the Stages, transfers included.
  double cost = 0;
  std::int64_t flops = 0;
  std::int64_t weight_bytes = 0;
  /// The values that it takes from other stages, and gives to them.
  std::int64_t bytes_in = 0;
  std::int64_t bytes_out = 0;
  /// If cuts are at modules, the path of the one with which it begins. Empty for the first stage.
  std::string split_point{};
};

struct Stages {
  /// In the order in which they run. Empty if there is no call, or there is a `reason`.
  std::vector<Stage> stages{};
  Measure balance = Measure::flops;
  /// The cost of the dearest stage.
  double bottleneck = 0;
  /// No cut into that many stages, under the same options, has a smaller bottleneck. The two are equal if
  /// this one is proven to be the best.
  double lower_bound = 0;
  /// With `max_bytes`, no fewer stages can fit. 0 without it.
  std::size_t fewest = 0;
  /// Why no cut was found that fits under `max_bytes`.
  std::string reason{};
  /// What was unknown, and so is missing from the costs; and what may surprise.
  std::vector<std::string> notes{};
};

/// Puts each call of the top graph in one stage, so that no stage reads a later one or breaks an ordering,
/// and the bottleneck is as small as it can find. All users of a written state share a stage, and what is
/// computed from weights alone goes with its first reader. Among cuts with one bottleneck it prefers even
/// stages, and then those that move few bytes.
///
/// Narrow and small graphs are solved exactly, and others by a search of bounded length that always gives the
/// same answer. Throws QueryError for options that contradict each other.
Stages stages(const Graph& graph, const StageOptions& options, const Context& context = {});

}  // namespace FXPART_EXPORT fxpart

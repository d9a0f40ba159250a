#include "fxpart/split.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "fxpart/error.hpp"
#include "ops/log.hpp"
#include "split/problem.hpp"
#include "split/program_splitter.hpp"
#include "support/saturating.hpp"

namespace fxpart {
namespace {

void log_split(const Split& split, const Context& context) {
  write_log(context.log, LogLevel::info, "split: {} partitions, {} fallbacks, {} bytes",
            split.partitions.size(), split.fallbacks.size(), split.bytes);
}

void check_backend_names(std::span<const Backend> backends) {
  if (backends.empty()) throw QueryError("a split needs at least one backend");
  std::set<std::string_view> names;
  for (const Backend& backend : backends) {
    if (backend.name.empty()) throw QueryError(fmt::format("backend {} has no name", names.size()));
    if (!names.insert(backend.name).second)
      throw QueryError(fmt::format("two backends are named '{}'", backend.name));
  }
}

/// `earlier` with one more backend's partitions. `first_region` is the count of earlier keep-together
/// regions.
Split add_backend(const Graph& graph, const Split& earlier, const Backend& backend, std::size_t first_region,
                  const Context& context) {
  const SplitProblem problem(graph, backend.support, backend.options, context, &earlier);
  Split result = split_program(problem);
  result.backends = earlier.backends;
  result.backends.push_back(backend.name);
  for (const Region& partition : result.partitions) {
    const std::string_view owner = problem.owner(partition.nodes.front());
    result.backend_of.emplace_back(owner.empty() ? backend.name : owner);
  }
  result.delegated_calls += earlier.delegated_calls;
  for (Conflict& conflict : result.conflicts) {
    for (std::size_t& region : conflict.regions) region += first_region;
  }
  result.conflicts.insert(result.conflicts.begin(), earlier.conflicts.begin(), earlier.conflicts.end());
  for (auto& [node, reason] : result.fallbacks) {
    const auto before = std::ranges::lower_bound(earlier.fallbacks, node, {}, &Fallback::node);
    const bool has_fallen_back = before != earlier.fallbacks.end() && before->node == node;
    reason = fmt::format("{}{}: {}", has_fallen_back ? before->reason + "; " : "", backend.name, reason);
  }
  for (std::size_t i = 0; i < earlier.schedules.size(); ++i) {
    result.schedules[i].fewest = earlier.schedules[i].fewest;
    result.schedules[i].proof = earlier.schedules[i].proof;
  }
  return result;
}

}  // namespace

std::int64_t boundary_bytes(const Region& region) {
  std::int64_t bytes = 0;
  for (const auto* nodes : {&region.input_nodes, &region.output_nodes}) {
    for (const Node node : *nodes) bytes = saturating_add(bytes, node.value().bytes());
  }
  return bytes;
}

std::size_t unknown_boundary_sizes(const Region& region) {
  std::size_t count = 0;
  for (const auto* nodes : {&region.input_nodes, &region.output_nodes}) {
    for (const Node node : *nodes) {
      if (!node.value().known_bytes()) ++count;
    }
  }
  return count;
}

Split split(const Graph& graph, const Support& support, const SplitOptions& options, const Context& context) {
  Split result = split_program(SplitProblem(graph, support, options, context));
  log_split(result, context);
  return result;
}

Split split(const Graph& graph, std::span<const Backend> backends, const Context& context) {
  check_backend_names(backends);
  Split result;
  std::size_t regions = 0;
  for (const Backend& backend : backends) {
    result = add_backend(graph, result, backend, regions, context);
    regions += backend.options.keep_together.size();
  }
  log_split(result, context);
  return result;
}

}  // namespace fxpart

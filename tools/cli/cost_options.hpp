#pragma once

// The options that the commands on costs, times and stages share.

#include <optional>
#include <span>
#include <vector>

#include "command_line.hpp"
#include "session.hpp"

namespace fxpart::cli {

/// `--shape` and `--formulas`, which may need another option.
void add_cost_options(Command& command, Options& options, std::optional<Option> needed = {});
CostOptions cost_options(const Session& session);

/// `--times`, and `--trace` with `--warmup`.
void add_time_options(Command& command, Options& options);
/// Unset if neither file is given. Prints the profile's notes.
std::optional<std::vector<CallTime>> given_times(Session& session);

/// `--by` and its companions.
void add_breakdown_options(Command& command, Options& options);
BreakdownOptions breakdown_options(Session& session);

/// `-k` and all else that shapes stages, other than the options above and those that keep calls together.
void add_stage_options(Command& command, Options& options);
/// All but the times.
StageOptions stage_options(Session& session);

/// `--cost`, with the options of a cost.
Option add_flop_share(Command& command, Options& options);

/// Reports a result, and with `--cost` the share of the flops that lies in its regions.
template <class Result, class Regions>
void report_with_flop_share(Session& session, const Result& result, const Regions& regions) {
  if (!session.options().wants_cost) return session.report(result);
  std::vector<Node> nodes;
  for (const Region& region : regions) nodes.insert(nodes.end(), region.nodes.begin(), region.nodes.end());
  const FlopShare share = flop_share(cost(session.graph(), cost_options(session), session.context()), nodes);
  session.options().json
      ? session.print_json(fields::extended(fields::describe(result), {{"cost", share}}))
      : session.print(to_text(result, session.style()) + '\n' + to_text(share, session.style()));
}

}  // namespace fxpart::cli

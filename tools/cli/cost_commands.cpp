// cost and stages.

#include "cost_options.hpp"

namespace fxpart::cli {
namespace {

void run_cost(Session& session) {
  const CostOptions options = cost_options(session);
  BreakdownOptions grouping = breakdown_options(session);
  grouping.times = given_times(session);
  CostReport report{cost(session.graph(), options, session.context()), {}};
  report.breakdown = break_down(report.cost, grouping, session.context());
  Session::note(report.cost.notes);
  session.report(report, session.options().tree.depth);
}

void run_stages(Session& session) {
  StageOptions options = stage_options(session);
  options.times = given_times(session);
  const Stages cut = stages(session.graph(), options, session.context());
  Session::note(cut.notes);
  if (!cut.reason.empty()) {
    session.fail_expectation();
  } else if (!session.options().emit.empty()) {
    session.write_plan(plan_steps(cut), session.options().chain ? Routing::chain : Routing::direct);
  }
  session.report(cut);
  session.count(cut.stages.size(), "stages");
}

}  // namespace

void add_costing(CLI::App& app, Options& options) {
  Command cost(app, options, Task::measure, "cost", run_cost,
               "Show where the arithmetic, the weights and the memory are",
               "  fxpart cost model.pt2\n"
               "  fxpart cost model.pt2 --by line --sort activations\n"
               "  fxpart cost model.pt2 --shape input_ids=8,512 --formulas my_ops.json");
  cost.reads_graph();
  add_breakdown_options(cost, options);
  add_cost_options(cost, options);
  add_time_options(cost, options);

  Command stages(app, options, Task::cut, "stages", run_stages,
                 "Cut the graph into balanced stages for several devices",
                 "  fxpart stages model.pt2 -k 4\n"
                 "  fxpart stages model.pt2 -k 4 --trace trace.json --bandwidth 25GB\n"
                 "  fxpart stages model.pt2 --max-bytes 16GiB --at 'model.layers.*'\n"
                 "  fxpart stages model.pt2 -k 2 --emit stages --chain");
  stages.reads_graph().counts("stages").keeps_together().tunes_matching();
  stages.flag("--chain", options.chain, "Let each step read only from the one before it")
      .needs(stages.emits_plan());
  add_stage_options(stages, options);
  add_time_options(stages, options);
  add_cost_options(stages, options);
}

}  // namespace fxpart::cli

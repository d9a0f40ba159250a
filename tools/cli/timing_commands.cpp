// profile and timeline.

#include "cost_options.hpp"

namespace fxpart::cli {
namespace {

void run_profile(Session& session) {
  const Options& options = session.options();
  const std::string trace = session.trace_path();
  BreakdownOptions grouping = breakdown_options(session);
  ProfileReport report{profile_after(options.warmup, session.graph(), trace, session.context()), {}};
  grouping.times = times_of(report.profile);
  report.breakdown = break_down(cost(session.graph(), cost_options(session), session.context()), grouping,
                                session.context());
  Session::note(report.profile.notes);
  session.report(report, options.tree.depth);
}

void run_timeline(Session& session) {
  const Options& options = session.options();
  const Timeline found = timeline(session.trace_path(), options.operators, session.context());
  Session::note(found.notes);
  session.report(found, options.stack);
  session.count(found.sites.size(), "places");
}

}  // namespace

void add_timing(CLI::App& app, Options& options) {
  constexpr const char* trace_help =
      "A Chrome trace of torch.profiler, plain or gzipped; - for standard input";
  Command profile(app, options, Task::measure, "profile", run_profile,
                  "Lay the times of a profiler trace onto the graph",
                  "  fxpart profile model.pt2 --trace trace.json --by line\n"
                  "  fxpart profile model.pt2 --trace trace.json.gz --warmup 1 --json");
  profile.reads_graph();
  profile.text("--trace", options.trace, "FILE", trace_help).required();
  profile.number("--warmup", options.warmup, "Leave out the first N runs of each thread");
  add_breakdown_options(profile, options);
  add_cost_options(profile, options);

  Command timeline(app, options, Task::measure, "timeline", run_timeline,
                   "Count and time runs of operators in a profiler trace, by the code that made them",
                   "  fxpart timeline trace.json sigmoid mul\n"
                   "  fxpart timeline trace.json aten.pow aten.mean --stack");
  timeline.text("TRACE,--trace", options.trace, "", trace_help).required();
  timeline.commas("OP", options.operators, "", "The operators, in the order in which they run").required();
  timeline.reports().takes_frame_rules().counts("places");
  timeline.flag("--stack", options.stack, "Also show the whole stacks");
}

}  // namespace fxpart::cli

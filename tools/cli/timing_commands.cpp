// profile and timeline.

#include "command_line.hpp"
#include "session.hpp"

namespace fxpart::cli {
namespace {

/// A trace is read once from start to end, so a pipe will do.
std::string trace_path(const Options& options) {
  if (options.trace != "-") return options.trace;
  if (options.file == "-") throw QueryError("only one of the two files can be standard input");
  return "/dev/stdin";
}

void run_profile(Session& session) {
  const std::string trace = trace_path(session.options());
  const Profile measured = profile_after(session.options().warmup, session.graph(), trace, session.context());
  Session::note(measured.notes);
  session.report(measured);
}

void run_timeline(Session& session) {
  const Options& options = session.options();
  const Timeline found = timeline(trace_path(options), options.operators, session.context());
  Session::note(found.notes);
  session.report(found, options.stack);
  session.count(found.sites.size(), "places");
}

}  // namespace

void add_timing(CLI::App& app, Options& options) {
  constexpr const char* trace_help =
      "A Chrome trace of torch.profiler, plain or gzipped; - for standard input";
  Command profile(app, options, "profile", run_profile, "Lay the times of a profiler trace onto the graph",
                  "  fxpart profile model.pt2 --trace trace.json\n"
                  "  fxpart profile model.pt2 --trace trace.json.gz --warmup 1 --json");
  profile.reads_graph();
  profile.text("--trace", options.trace, "FILE", trace_help).required();
  profile.number("--warmup", options.warmup, "Leave out the first N runs of each thread");

  Command timeline(app, options, "timeline", run_timeline,
                   "Count and time runs of operators in a profiler trace, by the code that made them",
                   "  fxpart timeline trace.json sigmoid mul\n"
                   "  fxpart timeline trace.json aten.pow aten.mean --stack");
  timeline.text("TRACE", options.trace, "", trace_help).required();
  timeline.commas("OP", options.operators, "", "The operators, in the order in which they run").required();
  timeline.reports().takes_frame_rules().counts("places");
  timeline.flag("--stack", options.stack, "Also show the whole stacks");
}

}  // namespace fxpart::cli

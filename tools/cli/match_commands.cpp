#include <fmt/format.h>

#include <algorithm>

#include "cost_options.hpp"
#include "queries.hpp"
#include "source_advice.hpp"

namespace fxpart::cli {
namespace {

void run_sequence(Session& session) {
  const Options& options = session.options();
  const std::vector<Source> sources = session.sources();
  const SequenceOptions sequence{.filter = session.filter(),
                                 .fusible = options.fusible,
                                 .through_qdq = std::ranges::count(options.through, "qdq") > 0,
                                 .through_views = std::ranges::count(options.through, "views") > 0,
                                 .non_overlapping = options.non_overlapping};
  const Sequences found = find_sequential_partitions(session.graph(), sources, sequence, session.context());
  Session::note(found.notes);
  if (found.matches.empty())
    explain_empty_sources(session, find_partitions(session, sources, sequence.filter), sequence.filter);
  note_subclasses(session, sources, sequence.filter);
  session.report(found, options.explain_rejections);
  session.count(found.matches.size(), "chains");
}

void run_match(Session& session) {
  const Options& options = session.options();
  const Pattern pattern = Pattern::parse(options.pattern);
  const MatchOptions match = session.match_options(session.filter());
  const Matches found = query_pattern(session, match.filter);
  session.count(found.matches.size(), "matches");
  if (options.explain.empty()) return report_with_flop_share(session, found, found.matches);

  const Explanation explanation =
      explain_match(session.graph(), pattern, session.graph().at(options.explain), match, session.context());
  if (!options.json) return session.print(to_text(explanation, session.style()));
  session.print_json(fields::extended(fields::describe(found), {{"explanation", explanation}}));
}

void run_quant(Session& session) {
  const QuantReport report = query_preset(session, session.filter());
  report_with_flop_share(session, report, report.matches);
  session.count(report.matches.size(), "matches");
}

void run_presets(Session& session) {
  if (!session.options().preset.empty()) return session.print(builtin_preset_text(session.options().preset));
  const auto describe_preset = [](const std::string& name) {
    return fields::object({{"name", name}, {"description", builtin_preset(name).description}});
  };
  if (session.options().json)
    return session.print_json(
        fields::object({{"presets", fields::list_of(builtin_preset_names(), describe_preset)}}));
  for (const std::string& name : builtin_preset_names())
    session.print(fmt::format("{:<13}{}\n", name, builtin_preset(name).description));
}

}  // namespace

void add_matching(CLI::App& app, Options& options) {
  Command sequence(app, options, Task::find, "sequence", run_sequence,
                   "Find chains of source partitions, each read by the next",
                   "  fxpart sequence model.pt2 nn.Conv2d nn.BatchNorm2d nn.ReLU --fusible\n"
                   "  fxpart sequence quantized.pt2 linear relu linear --through qdq");
  sequence.reads_graph().selects_modules().counts("chains");
  sequence.commas("SOURCE,-s,--source", options.sources, "", "The sources, in order; they may repeat")
      .required();
  const Option fusible =
      sequence.flag("--fusible", options.fusible,
                    "Only chains whose inner values nothing else reads, and that no in-place write crosses");
  sequence.commas("--through", options.through, "KIND", "Step over qdq (quantize and dequantize) or views")
      .one_of({"qdq", "views"});
  sequence.flag("--non-overlapping", options.non_overlapping,
                "Skip a chain that shares a node with an earlier one");
  sequence.flag("--explain", options.explain_rejections, "Say why chains are not fusible").needs(fusible);

  Command match(app, options, Task::find, "match", run_match, "Find a pattern, or learn why it is not there",
                "  fxpart match model.pt2 'relu(batch_norm?(conv: conv1d|conv2d(x, weight, bias?)))'\n"
                "  fxpart match model.pt2 'hardtanh(x, min_val=0, max_val=6)'\n"
                "  fxpart match model.pt2 'relu(conv2d(x))' --explain conv2d_3");
  match.reads_graph().selects_modules().counts("matches");
  match.text("PATTERN,--pattern", options.pattern, "", "See docs/patterns.md").required();
  const Option explain =
      match.text("--explain", options.explain, "NODE", "Say where the match that would hold this node fails");
  match.tunes_matching();
  add_flop_share(match, options).excludes(explain);

  Command quant(app, options, Task::quantize, "quant", run_quant,
                "Show what a quantizer would annotate, and what it would leave",
                "  fxpart quant model.pt2 --preset xnnpack\n"
                "  fxpart quant model.pt2 --preset my_npu.json --exclude-module head");
  quant.reads_graph().selects_modules().counts("matches");
  quant.takes_preset("xnnpack, x86, transformer, or the path of a preset file").required();
  add_flop_share(quant, options);

  Command presets(app, options, Task::quantize, "presets", run_presets,
                  "List the built-in presets, or print one", "  fxpart presets xnnpack > my_npu.json");
  presets.text("NAME", options.preset, "", "The preset to print");
  presets.flag("--json", options.json, "Print one JSON object");
}

}  // namespace fxpart::cli

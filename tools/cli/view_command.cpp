#include <filesystem>

#include "cost_options.hpp"
#include "fxpart/view.hpp"
#include "queries.hpp"

namespace fxpart::cli {
namespace {

/// Points out the names that find nothing, as the commands that own those options do.
void warn_of_mistakes(Session& session, const ViewOptions& view) {
  if (!view.sources.empty()) query_sources(session, view.filter);
  if (view.pattern) query_pattern(session, view.filter);
  if (view.preset) query_preset(session, view.filter);
  if (view.support) query_support(session, *view.support, view.filter);
}

/// `--module head --exclude-class nn.ReLU`.
std::string selection_text(const ModuleSelection& selection) {
  std::string text;
  for (const auto& [option, values] :
       {std::pair("--module", &selection.modules), std::pair("--exclude-module", &selection.excluded_modules),
        std::pair("--class", &selection.classes),
        std::pair("--exclude-class", &selection.excluded_classes)}) {
    for (const std::string& value : *values)
      text.append(text.empty() ? "" : " ").append(option).append(" ").append(value);
  }
  return text;
}

std::string base_name(const std::string& file) { return std::filesystem::path(file).filename().string(); }

void add_earlier_export(Session& session, ViewOptions& view) {
  const Options& options = session.options();
  if (options.file == "-" && options.other_file == "-")
    throw QueryError("only one of the two files can be standard input");
  if (std::error_code ignored; std::filesystem::equivalent(options.other_file, options.output, ignored))
    throw QueryError(options.output + " is the input; write to another file");
  view.before = session.load_graph(options.other_file);
  if (!view.title.empty() && options.other_file != "-")
    view.title = base_name(options.other_file) + " → " + view.title;
}

bool wants_stages(const Options& options) {
  return options.stage_count || options.at_modules || !options.cut_globs.empty() ||
         !(options.max_bytes + options.balance + options.flops_per_second + options.bandwidth).empty();
}

void add_costs(Session& session, ViewOptions& view) {
  const Options& options = session.options();
  const bool has_counting = !options.shapes.empty() || !options.formulas.empty();
  view.times = given_times(session);
  if (wants_stages(options)) {
    StageOptions wanted = stage_options(session);
    wanted.times = view.times;
    view.stages = stages(session.graph(), wanted, session.context());
    Session::note(view.stages->notes);
  }
  if (options.wants_cost || has_counting) {
    view.cost = cost(session.graph(), cost_options(session), session.context());
    Session::note(view.cost->notes);
  }
}

/// Beside stages, the options that keep calls together ask for no split.
bool wants_split_overlay(const Session& session) {
  const Options& options = session.options();
  const bool names_support =
      !options.support.empty() || !options.supported.empty() || !options.unsupported.empty();
  return session.wants_split() && (names_support || !wants_stages(options));
}

void run_view(Session& session) {
  const Options& options = session.options();
  ViewOptions view{.sources = session.sources(),
                   .lines = options.lines,
                   .match = session.match_options(),
                   .quant_configs = session.quant_configs()};
  if (options.file != "-") view.title = base_name(options.file);
  if (!view.title.empty() && !options.model.empty()) view.title += ": " + options.model;
  if (!options.pattern.empty()) view.pattern = Pattern::parse(options.pattern);
  if (!options.preset.empty()) view.preset = session.preset();
  if (wants_split_overlay(session)) view.support = session.support_rules();
  if (!options.other_file.empty()) add_earlier_export(session, view);
  add_costs(session, view);
  view.filter = session.filter();
  view.filters_support = true;
  view.filter_name = selection_text(options.selection);
  const std::string page = to_html(session.graph(), view, session.context());
  warn_of_mistakes(session, view);
  session.write_document(page, "page");
}

}  // namespace

void add_viewing(CLI::App& app, Options& options) {
  Command view(app, options, Task::inspect, "view", run_view,
               "Write a page that shows the graph, and works offline",
               "  fxpart view model.pt2 -o graph.html\n"
               "  fxpart view model.pt2 -s nn.Linear --preset xnnpack --unsupported aten.gelu -o graph.html\n"
               "  fxpart view model.pt2 --cost --trace trace.json -k 4 -o graph.html\n"
               "  fxpart view after.pt2 --diff before.pt2 -o changes.html");
  view.reads_graph().selects_modules().takes_marks().takes_frame_rules();
  view.flag("--lines", options.lines,
            "Count by source line what is marked, as 'sites' does, or else all calls");
  view.text("--diff", options.other_file, "FILE", "An earlier export; mark what has changed since");
  view.flag("--cost", options.wants_cost, "Show flops, weights and memory").group("Costs");
  add_cost_options(view, options);
  add_time_options(view, options);
  add_stage_options(view, options);
  view.output("-o,--output", "The page to write, atomically; - for standard output").required();
}

}  // namespace fxpart::cli

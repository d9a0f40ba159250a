#include <filesystem>

#include "command_line.hpp"
#include "fxpart/view.hpp"
#include "near_sources.hpp"
#include "session.hpp"

namespace fxpart::cli {
namespace {

/// Points out the names that find nothing, as the commands that own those options do.
void warn_of_mistakes(Session& session, const ViewOptions& view) {
  const Graph& graph = session.graph();
  SourceAdvisor(session).check(view.sources);
  if (view.pattern) Session::note(find_matches(graph, *view.pattern, {}, session.context()).notes);
  if (view.preset)
    Session::note(plan_quantization(graph, *view.preset, view.filter, session.context()).notes);
  if (view.support) Session::warn(view.support->for_graph(graph, session.context()).warnings);
}

void run_view(Session& session) {
  const Options& options = session.options();
  ViewOptions view{.sources = session.sources()};
  if (options.file != "-") view.title = std::filesystem::path(options.file).filename().string();
  if (!view.title.empty() && !options.model.empty()) view.title += ": " + options.model;
  if (!options.pattern.empty()) view.pattern = Pattern::parse(options.pattern);
  if (!options.preset.empty()) view.preset = session.preset();
  if (session.wants_split()) view.support = session.support_rules();
  view.filter = session.filter();
  const std::string page = to_html(session.graph(), view, session.context());
  warn_of_mistakes(session, view);
  session.write_document(page, "page");
}

}  // namespace

void add_viewing(CLI::App& app, Options& options) {
  Command view(app, options, "view", run_view, "Write a page that shows the graph, and works offline",
               "  fxpart view model.pt2 -o graph.html\n"
               "  fxpart view model.pt2 -s nn.Linear --preset xnnpack --unsupported aten.gelu -o graph.html");
  view.reads_graph().selects_modules().takes_marks().takes_frame_rules();
  view.output("-o,--output", "The page to write, atomically; - for standard output").required();
}

}  // namespace fxpart::cli

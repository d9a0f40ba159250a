// draw, sites and diff.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>
#include <locale>

#include "command_line.hpp"
#include "queries.hpp"
#include "session.hpp"
#include "system/graphviz.hpp"

namespace fxpart::cli {
namespace {

/// What the options -s, --pattern, --preset and those of split find.
struct Marks {
  std::vector<Cluster> clusters;
  /// The first node of each source's call and each match, and each node that a quantizer or a backend leaves.
  std::vector<Node> counted;
};

void mark_partitions(Session& session, const NodeFilter& filter, Marks& marks) {
  const SourcePartitions found = query_sources(session, filter);
  for (const auto& [source, partitions] : found) {
    for (const SourcePartition& partition : partitions)
      marks.clusters.push_back({fmt::format("{} {}", source, partition.module_path), partition.nodes});
    for (const Node first : first_nodes_of_calls(partitions)) marks.counted.push_back(first);
  }
}

void mark_split(Session& session, const NodeFilter& filter, Marks& marks) {
  const SplitRequest request = query_support(session, session.support_rules(), filter);
  const Split result = split(session.graph(), request.support, request.options, session.context());
  for (std::size_t i = 0; i < result.partitions.size(); ++i)
    marks.clusters.push_back({fmt::format("partition {}", i), result.partitions[i].nodes});
  for (const Fallback& fallback : result.fallbacks) {
    if (!filter || filter(fallback.node)) marks.counted.push_back(fallback.node);
  }
}

Marks find_marks(Session& session, const NodeFilter& filter) {
  const Options& options = session.options();
  Marks marks;
  if (!options.sources.empty()) mark_partitions(session, filter, marks);
  if (!options.pattern.empty()) {
    const Matches found = query_pattern(session, filter);
    for (std::size_t i = 0; i < found.matches.size(); ++i) {
      marks.clusters.push_back({fmt::format("match {}", i), found.matches[i].nodes});
      marks.counted.push_back(found.matches[i].nodes.front());
    }
  }
  if (!options.preset.empty()) {
    const QuantReport report = query_preset(session, filter);
    for (const QuantMatch& match : report.matches) marks.clusters.push_back({match.pattern, match.nodes});
    for (const Unquantized& left : report.unquantized) {
      if (!filter || filter(left.node)) marks.counted.push_back(left.node);
    }
  }
  if (session.wants_split()) mark_split(session, filter, marks);
  return marks;
}

bool wants_svg(const Options& options) {
  if (!options.format.empty()) return options.format == "svg";
  std::string extension = std::filesystem::path(options.output).extension().string();
  for (char& letter : extension) letter = std::tolower(letter, std::locale::classic());
  if (std::ranges::count(std::array{".png", ".pdf", ".jpg", ".jpeg"}, extension) > 0)
    throw QueryError(fmt::format("draw writes DOT or SVG; for {}, pipe it into 'dot -T{}'", extension,
                                 extension.substr(1)));
  return extension == ".svg";
}

void run_draw(Session& session) {
  const Options& options = session.options();
  if (options.radius && options.around.empty()) throw QueryError("--radius needs --around");
  const bool is_svg = wants_svg(options);
  std::vector<Node> nodes(session.graph().nodes().begin(), session.graph().nodes().end());
  if (!options.around.empty())
    nodes = neighborhood(session.nodes_named(options.around), options.radius.value_or(2));
  if (const NodeFilter filter = session.filter()) std::erase_if(nodes, std::not_fn(filter));
  if (nodes.empty()) throw QueryError("no node fits, so there is nothing to draw");
  const std::string dot = to_dot(nodes, find_marks(session, {}).clusters);
  constexpr std::size_t most_laid_out_quickly = 2000;
  if (is_svg && nodes.size() > most_laid_out_quickly)
    diagnose("note", fmt::format("Graphviz is slow on {} nodes; try --module, --around or 'fxpart view'",
                                 nodes.size()));
  const std::string drawing = is_svg ? dot_to_svg(dot) : dot;
  session.write_document(drawing, "drawing");
}

void run_sites(Session& session) {
  const Options& options = session.options();
  const std::array kinds{!options.sources.empty(), !options.pattern.empty(), !options.preset.empty(),
                         session.wants_split()};
  if (std::ranges::count(kinds, true) != 1)
    throw QueryError(
        "say what to count, with exactly one of --source, --pattern, --preset and the options of split; see "
        "'fxpart sites --help'");
  const Marks marks = find_marks(session, session.filter());
  const Sites sites = find_sites(marks.counted, session.context());
  session.report(sites, options.stack);
  session.count(sites.sites.size(), "lines");
}

/// Keeps the changed calls that lie in the selected modules in either graph.
void keep_selected(Session& session, const Graph& after, Diff& difference) {
  const ModuleSelection& selection = session.options().selection;
  const NodeFilter filter = selection.filter(session.context());
  if (!filter) return;
  // A module may be in only one of the two, so each name is tried alone.
  for (const auto list : {&ModuleSelection::modules, &ModuleSelection::excluded_modules,
                          &ModuleSelection::classes, &ModuleSelection::excluded_classes}) {
    for (const std::string& name : selection.*list) {
      ModuleSelection alone;
      alone.*list = {name};
      if (!alone.warnings(session.graph(), session.context()).empty())
        Session::warn(alone.warnings(after, session.context()));
    }
  }
  for (Change& change : difference.changes) {
    std::erase_if(change.calls, [&](const Change::Call& call) {
      return !(call.before && filter(call.before)) && !(call.after && filter(call.after));
    });
  }
  std::erase_if(difference.changes, [](const Change& change) { return change.calls.empty(); });
}

void run_diff(Session& session) {
  const Options& options = session.options();
  if (options.file == "-" && options.other_file == "-")
    throw QueryError("only one of the two files can be standard input");
  const Graph& before = session.graph();
  const Graph after = session.load_graph(options.other_file);
  Diff difference = diff(before, after, session.context());
  keep_selected(session, after, difference);
  Session::note(difference.notes);
  session.report(difference);
  if (!difference.changes.empty()) session.fail_expectation();
}

}  // namespace

void add_exploring(CLI::App& app, Options& options) {
  Command draw(app, options, Task::inspect, "draw", run_draw, "Draw the graph or a part of it, as DOT or SVG",
               "  fxpart draw model.pt2 --module layer1 -s BasicBlock -o layer1.svg\n"
               "  fxpart draw model.pt2 --around add_3 --radius 3 --preset xnnpack | dot -Tpng > add.png");
  draw.reads_graph().selects_modules().takes_marks();
  draw.commas("--around", options.around, "NODES", "Only these nodes and their neighbours");
  draw.number("--radius", options.radius, "How many edges away a neighbour may be (default 2)");
  draw.text("--format", options.format, "FORMAT",
            "dot, or svg, which needs Graphviz and is the default for -o NAME.svg")
      .one_of({"dot", "svg"});
  draw.output();

  Command sites(app, options, Task::find, "sites", run_sites,
                "Count partitions, matches, unquantized calls or fallbacks by line of model code",
                "  fxpart sites model.pt2 -s nn.Linear --stack\n"
                "  fxpart sites model.pt2 --preset xnnpack          (what stays unquantized)\n"
                "  fxpart sites model.pt2 --unsupported aten.gelu   (what falls back)");
  sites.reads_graph()
      .selects_modules()
      .takes_marks("Count the calls of a source", "Count the matches of a pattern",
                   "Count the calls that a quantizer would leave unquantized")
      .takes_frame_rules()
      .counts("lines");
  sites.flag("--stack", options.stack, "Also show the whole stacks");

  Command diff(app, options, Task::inspect, "diff", run_diff,
               "Show what changed between two exports; exit with 1 if anything did",
               "  fxpart diff before.pt2 after.pt2\n"
               "  fxpart diff before.pt2 after.pt2 --exclude-module head");
  diff.reads_graph().selects_modules();
  diff.text("OTHER", options.other_file, "", "The later export").required();
}

}  // namespace fxpart::cli

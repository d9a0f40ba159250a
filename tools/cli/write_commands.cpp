#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "command_line.hpp"
#include "queries.hpp"
#include "session.hpp"

namespace fxpart::cli {
namespace {

void report_written(Session& session, const Graph& graph) {
  if (session.has_output_file() && session.options().json)
    session.print_json(fields::object({{"output", session.options().output}, {"nodes", graph.size()}}));
}

void write_program(Session& session, const Program& program) {
  session.write_program(program);
  report_written(session, program.graph());
}

void write_graph(Session& session, const Graph& graph, bool is_whole) {
  const Options& options = session.options();
  std::error_code ignored;
  const bool rewrites_itself = is_whole && graph.provenance().format == "graph-json" &&
                               std::filesystem::equivalent(options.file, options.output, ignored);
  rewrites_itself ? save(graph, options.output, {.force = options.force})
                  : session.write_output(to_graph_json(graph));
  report_written(session, graph);
}

std::vector<Node> with_getitems(std::vector<Node> nodes) {
  for (std::size_t i = 0; i < nodes.size(); ++i)
    std::ranges::copy_if(nodes[i].users(), std::back_inserter(nodes), &Node::is_getitem);
  return nodes;
}

/// The selected calls of each graph, less those in graphs that a selected call runs and so brings along.
std::vector<std::vector<Node>> selected_by_graph(Session& session) {
  const std::vector<Node> calls = session.options().selection.select(session.graph(), session.context());
  const auto is_selected = [&](const Subgraph::Call& call) {
    return std::ranges::binary_search(calls, call.node);
  };
  std::vector<std::vector<Node>> sets;
  for (const Node call : calls) {
    if (std::ranges::any_of(call.subgraph().calls, is_selected)) continue;
    if (sets.empty() || &sets.back().front().subgraph() != &call.subgraph()) sets.emplace_back();
    sets.back().push_back(call);
  }
  return sets;
}

std::vector<std::vector<Node>> candidate_regions(Session& session) {
  const Options& options = session.options();
  const NodeFilter filter = session.filter();
  std::vector<std::vector<Node>> sets;
  if (!options.nodes.empty()) {
    sets = {session.nodes_named(options.nodes)};
  } else if (!options.partitions.empty()) {
    sets = session.given_partitions();
  } else if (!options.sources.empty()) {
    for (const Region& region : query_sources(session, filter).all()) sets.push_back(region.nodes);
  } else if (!options.pattern.empty()) {
    const Matches found = query_pattern(session, filter);
    for (const Region& region : found.matches) sets.push_back(region.nodes);
  } else if (filter) {
    sets = selected_by_graph(session);
  } else {
    throw QueryError("say what to extract, with --nodes, --module, --source, --pattern or --partitions");
  }
  if (filter)
    std::erase_if(sets, [&](const std::vector<Node>& nodes) { return !std::ranges::all_of(nodes, filter); });
  return sets;
}

void run_convert(Session& session) {
  session.writes_program() ? write_program(session, session.program())
                           : write_graph(session, session.graph(), /*is_whole=*/true);
}

void run_extract(Session& session) {
  std::vector<std::vector<Node>> sets = candidate_regions(session);
  const std::optional<std::size_t> index = session.options().index;
  if (sets.empty()) throw QueryError("no region fits, so there is nothing to extract");
  if (index > 0U && sets.size() == 1)
    throw QueryError(
        "only one region fits; --module and --class give one in all, and --source one for each call");
  if (index ? *index >= sets.size() : sets.size() > 1) {
    throw QueryError(
        fmt::format("the regions that fit are numbered 0 to {}; choose one with --index", sets.size() - 1));
  }
  const Region region = make_region(with_getitems(std::move(sets[index.value_or(0)])));
  session.writes_program() ? write_program(session, extract(session.program(), region, session.context()))
                           : write_graph(session, extract(session.graph(), region), /*is_whole=*/false);
}

}  // namespace

void add_writing(CLI::App& app, Options& options) {
  Command extract(app, options, Task::cut, "extract", run_extract,
                  "Write a region as a program or a graph of its own",
                  "  fxpart extract model.pt2 --module layer2 -o layer2.pt2\n"
                  "  fxpart extract model.pt2 --module layers.0.mlp -o mlp.json\n"
                  "  fxpart extract model.pt2 -s nn.Linear --index 3\n"
                  "  fxpart extract model.pt2 --partitions split.json --index 0");
  extract.reads_graph().selects_modules();
  const std::vector<Option> ways{
      extract.commas("--nodes", options.nodes, "NODES", "These nodes, with their getitem nodes"),
      extract.takes_sources("A source partition"),
      extract.takes_pattern("A match"),
      extract.text("--partitions", options.partitions, "FILE",
                   "A region of a command's --json result; - for standard input"),
  };
  for (std::size_t i = 0; i < ways.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) ways[i].excludes(ways[j]);
  }
  extract.number("--index", options.index, "Which region, counted from 0, if there are several");
  extract.tunes_matching().graph_output();

  Command convert(app, options, Task::change, "convert", run_convert,
                  "Write the graph as graph JSON, or copy the program",
                  "  fxpart convert model.pt2 -o model.json");
  convert.reads_graph();
  convert.graph_output("-o,--output,OUTPUT");
}

}  // namespace fxpart::cli

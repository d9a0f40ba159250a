#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "command_line.hpp"
#include "queries.hpp"
#include "session.hpp"
#include "source_advice.hpp"

namespace fxpart::cli {
namespace {

/// `--expect` is held against the calls, as `sources` counts them. The number of partitions, which is greater
/// where a call spans graphs, passes too.
void count_calls(Session& session, const SourcePartitions& found) {
  std::size_t calls = 0;
  std::size_t parts = 0;
  for (const auto& [source, partitions] : found) {
    calls += first_nodes_of_calls(partitions).size();
    parts += partitions.size();
  }
  if (calls == parts) {
    session.count(parts, "partitions");
  } else if (session.options().expect == parts) {
    diagnose("note",
             fmt::format("--expect {} is the number of partitions; that of calls is {}", parts, calls));
  } else {
    session.count(calls, fmt::format("calls (in {} partitions)", parts));
  }
}

std::vector<Node> endpoint(Session& session, const std::vector<std::string>& names,
                           const std::vector<std::string>& globs, const std::string& option) {
  if (names.empty() && globs.empty())
    throw QueryError(option + " or " + option + "-module is required; see 'fxpart connected --help'");
  std::vector<Node> nodes = session.nodes_named(names);
  std::ranges::copy(session.calls_in(globs), std::back_inserter(nodes));
  return nodes;
}

template <class Regions>
std::vector<Node> nodes_in(const Regions& regions) {
  std::vector<Node> nodes;
  for (const Region& region : regions) nodes.insert(nodes.end(), region.nodes.begin(), region.nodes.end());
  std::ranges::sort(nodes);
  return nodes;
}

void run_info(Session& session) { session.report(summarize(session.graph())); }

void run_nodes(Session& session) {
  const Options& options = session.options();
  std::vector<Node> nodes(session.graph().nodes().begin(), session.graph().nodes().end());
  const auto keep_only = [&](const std::vector<Node>& kept) {
    std::erase_if(nodes, [&](Node node) { return !std::ranges::binary_search(kept, node); });
  };
  if (!options.ancestors.empty()) keep_only(ancestors(session.nodes_named(options.ancestors)));
  if (!options.descendants.empty()) keep_only(descendants(session.nodes_named(options.descendants)));
  const NodeFilter filter = session.filter();
  if (filter) std::erase_if(nodes, std::not_fn(filter));
  if (!options.sources.empty()) keep_only(nodes_in(query_sources(session, filter).all()));
  if (!options.pattern.empty()) keep_only(nodes_in(query_pattern(session, filter).matches));
  options.json ? session.print_json(fields::describe_listing(nodes))
               : session.print(to_text(nodes, session.style()));
  session.count(nodes.size(), "nodes");
}

void run_sources(Session& session) {
  const std::vector<SourceCount> sources = available_sources(session, session.filter());
  session.options().json ? session.print_json(fields::object({{"sources", sources}}))
                         : session.print(to_text(sources, session.style()));
}

void run_modules(Session& session) {
  const NodeFilter filter = session.filter();
  const CallTree tree = call_tree(session.graph(), filter, session.context());
  const auto is_module = [](const SourceCall& call) { return call.kind == SourceKind::module_class; };
  if (std::ranges::count_if(tree.calls, is_module) == 1)
    diagnose("note", filter ? "no module is selected"
                            : "the graph records no call of a module; --functions lists those of functions");
  session.report(tree, session.options().tree);
}

void run_partitions(Session& session) {
  const Options& options = session.options();
  const std::vector<Source> sources = session.sources();
  const NodeFilter filter = session.filter();
  const SourcePartitions found = find_partitions(session, sources, filter);
  Session::note(found.notes);
  const fields::Record suggestions = explain_empty_sources(session, found, filter);
  note_subclasses(session, sources, filter);
  count_calls(session, found);
  if (options.json) {
    fields::Record result = fields::extended(fields::describe(found), {{"suggestions", suggestions}});
    if (options.edges) result.fields.push_back({"readers", partition_graph(found.all())});
    session.print_json(result);
  } else {
    session.print(to_text(found, session.style(), options.edges));
  }
}

void run_connected(Session& session) {
  const Options& options = session.options();
  const std::vector<Node> from = endpoint(session, options.from, options.from_modules, "--from");
  const std::vector<Node> to = endpoint(session, options.to, options.to_modules, "--to");
  const Connectivity answer = connectivity(session.graph(), from, to, session.context());
  if (answer.lifted)
    diagnose("note", "the nodes lie in several graphs, so each nested one counts as the call that runs it");
  session.report(answer);
}

}  // namespace

void add_inspection(CLI::App& app, Options& options) {
  Command(app, options, Task::inspect, "info", run_info,
          "Show the release, the sizes and the metadata of a graph", "  fxpart info model.pt2")
      .reads_graph();

  Command nodes(app, options, Task::inspect, "nodes", run_nodes, "List the nodes",
                "  fxpart nodes model.pt2 --module layer1 -s nn.Conv2d\n"
                "  fxpart nodes model.pt2 --descendants conv2d_3 --ancestors add_1");
  nodes.reads_graph().selects_modules().counts("nodes");
  nodes.takes_sources("Only nodes in the partitions of a source");
  nodes.takes_pattern("Only nodes in the matches of a pattern");
  nodes.tunes_matching();
  nodes.commas("--ancestors", options.ancestors, "NODES", "Only nodes that lead to these");
  nodes.commas("--descendants", options.descendants, "NODES", "Only nodes that these lead to");

  Command sources(app, options, Task::inspect, "sources", run_sources,
                  "List the classes, functions and operators that -s can ask for, with counts",
                  "  fxpart sources model.pt2\n"
                  "  fxpart sources model.pt2 --module layers.0");
  sources.reads_graph().selects_modules();
  sources.text("--compat", options.compat, "RELEASE", "What PyTorch 2.4 or 2.14 would find")
      .one_of({"2.4", "2.14"});

  Command modules(app, options, Task::inspect, "modules", run_modules,
                  "Show the tree of module calls, with their sizes",
                  "  fxpart modules model.pt2 --depth 2\n"
                  "  fxpart modules model.pt2 --module layers.0 --functions");
  modules.reads_graph().selects_modules();
  modules.number("--depth", options.tree.depth, "Show only N levels in the table");
  modules.flag("--functions", options.tree.functions, "Also show the calls of functions in the table");

  Command partitions(app, options, Task::find, "partitions", run_partitions,
                     "Group nodes by the call of a module or function that made them",
                     "  fxpart partitions model.pt2 -s nn.Linear -s nn.ReLU\n"
                     "  fxpart partitions model.pt2 -s linear --module 'layers.*.mlp' --expect 96\n"
                     "  fxpart partitions model.pt2 -s nn.Linear --compat 2.4 --json");
  partitions.reads_graph().selects_modules().counts("partitions");
  partitions.takes_sources("A class (nn.Linear), function (F.relu), family (relu) or operator (aten.cat)")
      .required();
  partitions
      .text("--compat", options.compat, "RELEASE", "Give the answer of PyTorch 2.4 or 2.14, faults and all")
      .one_of({"2.4", "2.14"});
  partitions.flag("--edges", options.edges, "Also give the graph of the partitions");

  Command connected(app, options, Task::find, "connected", run_connected,
                    "Say how two sets of nodes are connected, and whether they can merge",
                    "  fxpart connected model.pt2 --from conv2d,batch_norm --to relu\n"
                    "  fxpart connected model.pt2 --from-module layer1.0 --to-module layer2");
  connected.reads_graph();
  connected.commas("--from", options.from, "NODES", "Node names or module paths, with commas between");
  connected.commas("--to", options.to, "NODES", "The same");
  connected.each("--from-module", options.from_modules, "GLOB", "All calls inside these modules");
  connected.each("--to-module", options.to_modules, "GLOB", "The same");
}

}  // namespace fxpart::cli

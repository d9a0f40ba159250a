#include <algorithm>

#include "commands.hpp"
#include "near_sources.hpp"
#include "session.hpp"

namespace fxpart::cli {
namespace {

std::optional<Compat> compat_of(const Options& options) {
  if (options.compat.empty()) return std::nullopt;
  if (!options.rules.empty())
    throw QueryError("--compat gives PyTorch's own answer, to which --rules cannot apply");
  return options.compat == "2.4" ? Compat::torch_2_4 : Compat::torch_2_14;
}

std::vector<SourceCount> available_sources(Session& session) {
  const std::optional<Compat> compat = compat_of(session.options());
  return compat ? list_sources(session.graph(), *compat) : list_sources(session.graph(), session.context());
}

SourcePartitions find_partitions(Session& session, const std::vector<Source>& sources,
                                 const NodeFilter& filter) {
  const std::optional<Compat> compat = compat_of(session.options());
  return compat ? get_source_partitions(session.graph(), sources, *compat, filter)
                : get_source_partitions(session.graph(), sources, filter, session.context());
}

/// Says why each source without partitions has none. Returns the near spellings, by source.
nlohmann::json explain_empty_sources(Session& session, const SourcePartitions& found,
                                     const NodeFilter& filter) {
  nlohmann::json suggestions = nlohmann::json::object();
  std::optional<std::vector<SourceCount>> available;
  for (const auto& [source, partitions] : found) {
    if (!partitions.empty()) continue;
    if (find_partitions(session, {source}, {})[source].empty()) {
      if (!available) available = available_sources(session);
      suggestions[source] = suggest_instead(source, *available);
    } else if (find_partitions(session, {source}, filter)[source].empty()) {
      diagnose("note", source + " has partitions, but none lies wholly in the selected modules");
    } else {
      diagnose("note", source + " names only calls that a more exact source has");
    }
  }
  return suggestions;
}

std::vector<Node> endpoint(Session& session, const std::vector<std::string>& names,
                           const std::vector<std::string>& globs, const std::string& option) {
  if (names.empty() && globs.empty())
    throw QueryError(option + " or " + option + "-module is required; see 'fxpart connected --help'");
  std::vector<Node> nodes = session.nodes_named(names);
  std::ranges::copy(session.calls_in(globs), std::back_inserter(nodes));
  return nodes;
}

}  // namespace

void run_info(Session& session) { session.report(summarize(session.graph())); }

void run_nodes(Session& session) {
  const Options& options = session.options();
  std::vector<Node> nodes(session.graph().nodes().begin(), session.graph().nodes().end());
  const auto keep_only = [&](const std::vector<Node>& kept) {
    std::erase_if(nodes, [&](Node node) { return !std::ranges::binary_search(kept, node); });
  };
  if (!options.ancestors.empty()) keep_only(ancestors(session.nodes_named(options.ancestors)));
  if (!options.descendants.empty()) keep_only(descendants(session.nodes_named(options.descendants)));
  if (const NodeFilter filter = session.filter()) std::erase_if(nodes, std::not_fn(filter));
  options.json ? session.print_json(describe_nodes(nodes)) : session.print(to_text(nodes, session.style()));
  session.count(nodes.size(), "nodes");
}

void run_sources(Session& session) {
  const std::vector<SourceCount> sources = available_sources(session);
  session.options().json ? session.print_json({{"sources", sources}})
                         : session.print(to_text(sources, session.style()));
}

void run_partitions(Session& session) {
  const Options& options = session.options();
  const std::vector<Source> sources = session.sources();
  const NodeFilter filter = session.filter();
  const SourcePartitions found = find_partitions(session, sources, filter);
  Session::note(found.notes);
  nlohmann::json suggestions = explain_empty_sources(session, found, filter);
  if (options.json) {
    nlohmann::json result = found;
    result["suggestions"] = std::move(suggestions);
    if (options.edges) result["readers"] = partition_graph(found.all());
    session.print_json(result);
  } else {
    session.print(to_text(found, session.style(), options.edges));
  }
  std::size_t count = 0;
  for (const auto& entry : found) count += entry.partitions.size();
  session.count(count, "partitions");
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

}  // namespace fxpart::cli

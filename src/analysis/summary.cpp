#include "fxpart/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "graph/state.hpp"
#include "io/release_quirks.hpp"
#include "support/saturating.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

std::vector<MetadataCoverage> metadata_coverage(const Graph& graph, std::size_t calls) {
  const auto cover = [&](const char* key, auto has, const char* consequence) {
    const auto count = static_cast<std::size_t>(std::ranges::count_if(
        graph.nodes(), [&](Node node) { return node.is_call() && has(node.meta_view()); }));
    return MetadataCoverage{key, count, count == calls ? "" : consequence};
  };
  std::vector<MetadataCoverage> coverage{
      cover(
          "nn_module_stack", [](const MetadataView& meta) { return !meta.nn_module_stack.empty(); },
          "where it is missing, a class is found only through source_fn_stack, and module paths are unknown"),
      cover(
          "torch_fn", [](const MetadataView& meta) { return meta.torch_fn.has_value(); },
          "where it is missing, a function or family is found only through source_fn_stack"),
      cover(
          "source_fn_stack", [](const MetadataView& meta) { return !meta.source_fn_stack.empty(); },
          "only strict export writes it; without it PyTorch 2.4's matcher and functions from outside PyTorch "
          "find nothing"),
      cover(
          "stack_trace", [](const MetadataView& meta) { return !meta.stack_trace.empty(); },
          "where it is missing, a node cannot be traced to a line of the model"),
  };
  if (MetadataCoverage& modules = coverage.front();
      modules.calls > 0 && !keys_count_calls(graph.provenance())) {
    modules.consequence.append(modules.consequence.empty() ? "" : "; ")
        .append("before 2.6 it does not count calls, so two in a row of one module may merge");
  }
  return coverage;
}

void add_state_totals(const Graph& graph, Summary& summary) {
  std::unordered_set<std::string_view> names;
  std::unordered_set<std::string_view> stored_names;
  for (const Node node : graph.nodes()) {
    if (!node.is_state() || state_origins(node).front() != node) continue;
    if (!names.insert(node.state().name).second) continue;
    if (!node.state().tied_to.empty()) summary.tied.push_back(node);
    if (!stored_names.insert(stored_name(node.state())).second) continue;
    StateTotal& total = summary.state[node.state().kind];
    ++total.count;
    total.bytes = saturating_add(total.bytes, node.value().bytes());
    if (!node.value().known_bytes()) ++total.unknown;
  }
}

/// Export reads tied weights under one of their names and leaves the others unread. Where nothing says how
/// weights are stored, an unread parameter that looks like a read one may be such a name.
void note_possible_ties(const Graph& graph, Summary& summary) {
  const auto is_undecided = [](Node node) {
    return node.state().kind == StateKind::parameter && node.state().tied_to.empty() && node.storage() == 0 &&
           node.value().shape;
  };
  std::unordered_set<std::string> read_types;
  std::vector<Node> unread;
  for (const Node node : graph.top().placeholders) {
    if (!is_undecided(node)) continue;
    if (node.users().empty()) {
      unread.push_back(node);
    } else {
      read_types.insert(to_string(node.value()));
    }
  }
  std::erase_if(unread, [&](Node node) { return !read_types.contains(to_string(node.value())); });
  if (unread.empty()) return;
  summary.notes.push_back(
      fmt::format("the file does not say which weights are tied, so {} that nothing reads may be counted "
                  "twice, such as {}",
                  text::counted(unread.size(), "parameter"), unread.front().state().name));
}

}  // namespace

Summary summarize(const Graph& graph) {
  Summary summary;
  summary.keep_alive = graph.keep_alive();
  summary.provenance = graph.provenance();
  summary.graphs = graph.subgraphs().size();
  summary.nodes = graph.size();
  summary.operators = graph.targets().size() - 1;
  summary.calls = static_cast<std::size_t>(std::ranges::count_if(graph.nodes(), &Node::is_call));
  add_state_totals(graph, summary);
  if (!summary.provenance.format.empty()) note_possible_ties(graph, summary);
  summary.inputs = graph.user_inputs();
  if (const Node output = graph.top().output)
    summary.outputs.assign(output.inputs().begin(), output.inputs().end());
  summary.metadata = metadata_coverage(graph, summary.calls);
  return summary;
}

}  // namespace fxpart

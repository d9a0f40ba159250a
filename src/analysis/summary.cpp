#include "fxpart/summary.hpp"

#include <algorithm>
#include <unordered_set>

#include "graph/saturating.hpp"

namespace fxpart {
namespace {

std::vector<MetadataCoverage> metadata_coverage(const Graph& graph, std::size_t calls) {
  const auto cover = [&](const char* key, auto has, const char* consequence) {
    const auto count = static_cast<std::size_t>(
        std::ranges::count_if(graph.nodes(), [&](Node node) { return node.is_call() && has(node.meta()); }));
    return MetadataCoverage{key, count, count == calls ? "" : consequence};
  };
  std::vector<MetadataCoverage> coverage{
      cover(
          "nn_module_stack", [](const Metadata& meta) { return !meta.nn_module_stack.empty(); },
          "where it is missing, a class is found only through source_fn_stack, and module paths are unknown"),
      cover(
          "torch_fn", [](const Metadata& meta) { return meta.torch_fn.has_value(); },
          "where it is missing, a function or family is found only through source_fn_stack"),
      cover(
          "source_fn_stack", [](const Metadata& meta) { return !meta.source_fn_stack.empty(); },
          "only strict export writes it; without it PyTorch 2.4's matcher and functions from outside PyTorch "
          "find nothing"),
      cover(
          "stack_trace", [](const Metadata& meta) { return !meta.stack_trace.empty(); },
          "where it is missing, a node cannot be traced to a line of the model"),
  };
  if (MetadataCoverage& modules = coverage.front();
      modules.calls > 0 && graph.provenance().predates(2, 6).value_or(false)) {
    modules.consequence.append(modules.consequence.empty() ? "" : "; ")
        .append("before 2.6 it does not count calls, so two in a row of one module may merge");
  }
  return coverage;
}

}  // namespace

Summary summarize(const Graph& graph) {
  Summary summary;
  summary.provenance = graph.provenance();
  summary.graphs = graph.subgraphs().size();
  summary.nodes = graph.size();
  summary.operators = graph.targets().size() - 1;
  std::unordered_set<std::string_view> counted_state;
  for (const Node node : graph.nodes()) {
    if (node.is_call()) ++summary.calls;
    if (node.is_state() && counted_state.insert(node.state().name).second) {
      StateTotal& total = summary.state[node.state().kind];
      total = {total.count + 1, saturating_add(total.bytes, node.value().bytes())};
    }
  }
  std::ranges::copy_if(graph.top().placeholders, std::back_inserter(summary.inputs),
                       [](Node node) { return !node.is_state(); });
  if (const Node output = graph.top().output)
    summary.outputs.assign(output.inputs().begin(), output.inputs().end());
  summary.metadata = metadata_coverage(graph, summary.calls);
  return summary;
}

}  // namespace fxpart

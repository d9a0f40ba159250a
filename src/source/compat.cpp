// PyTorch's own get_source_partitions, as two of its releases behave.

#include <algorithm>
#include <map>

#include "fxpart/source_partition.hpp"
#include "graph/calls.hpp"
#include "ops/names.hpp"
#include "source/entries.hpp"
#include "source/vocabulary.hpp"

namespace fxpart {
namespace {

/// The frames, each a group's name and a source, that a node may go by. The first that is wanted has it.
std::vector<SourceFrame> identities(Node node, Compat compat) {
  const MetadataView meta = node.meta_view();
  if (!meta.source_fn_stack.empty()) return {meta.source_fn_stack.back()};
  std::vector<SourceFrame> frames;
  if (compat == Compat::torch_2_4) return frames;
  if (meta.torch_fn)
    frames.push_back({meta.torch_fn->name, parse_operator_name(meta.torch_fn->callable).base});
  if (node.op() == Op::call_function && !meta.nn_module_stack.empty()) {
    frames.push_back({meta.nn_module_stack.back().path, meta.nn_module_stack.back().class_name});
  }
  return frames;
}

void add_boundary(Region& region, Compat compat) {
  const auto counts = [&](Node node) { return compat == Compat::torch_2_4 || node.op() != Op::get_attr; };
  const auto is_outside = [&](Node node) { return !region.contains(node); };
  for (const Node node : region.nodes) {
    for (const Argument& argument : node.args()) {
      const Node input = node.resolve(argument);
      if (input && is_outside(input) && counts(input)) region.input_nodes.push_back(input);
    }
    if (node.op() == Op::get_attr) region.params.push_back(node);
    if (counts(node) && std::ranges::any_of(node.users(), is_outside)) region.output_nodes.push_back(node);
  }
  sort_unique(region.input_nodes);
}

}  // namespace

SourcePartitions get_source_partitions(const Graph& graph, const std::vector<Source>& wanted_sources,
                                       Compat compat, const NodeFilter& filter_fn) {
  SourcePartitions result;
  EntryIndex entries(result);
  std::map<std::string, std::size_t, std::less<>> entry_by_spelling;
  for (const Source& source : wanted_sources) {
    const std::size_t entry = entries.find_or_add(source);
    entry_by_spelling.emplace(source.name(), entry);
    entry_by_spelling.emplace(expand_short_form(source.name()), entry);
    entry_by_spelling.emplace(metadata_spelling(source.name()), entry);
  }

  std::map<std::pair<std::size_t, std::string_view>, std::size_t> position_of_group;
  std::map<std::pair<std::size_t, std::string_view>, std::size_t> groups_at_path;
  for (const Node node : graph.top().nodes) {
    for (const auto& [group, spelling] : identities(node, compat)) {
      const auto wanted = entry_by_spelling.find(spelling);
      if (wanted == entry_by_spelling.end()) continue;
      auto& [source, partitions] = result.entries[wanted->second];
      const auto [position, is_new] =
          position_of_group.try_emplace({wanted->second, group}, partitions.size());
      if (is_new) {
        partitions.push_back({{},
                              source,
                              node.module_path(),
                              groups_at_path[{wanted->second, node.module_path()}]++,
                              position_of_group.size() - 1});
      }
      partitions[position->second].nodes.push_back(node);
      break;
    }
  }
  for (auto& [source, partitions] : result.entries) {
    if (filter_fn)
      std::erase_if(partitions,
                    [&](const Region& region) { return !std::ranges::all_of(region.nodes, filter_fn); });
    for (Region& region : partitions) {
      add_boundary(region, compat);
      region.keep_alive = graph.keep_alive();
    }
  }
  const auto has_source_stack = [](Node node) { return !node.meta_view().source_fn_stack.empty(); };
  if (compat == Compat::torch_2_4 && std::ranges::none_of(graph.top().nodes, has_source_stack)) {
    result.notes.emplace_back(
        "PyTorch 2.4 reads only source_fn_stack, which this file lacks; export with strict=True");
  }
  return result;
}

std::vector<SourceCount> list_sources(const Graph& graph, Compat compat, const NodeFilter& filter_fn) {
  // For each source, whether each of its groups passes the filter.
  std::map<std::pair<SourceKind, std::string_view>, std::map<std::string_view, bool>> groups;
  for (const Node node : graph.top().nodes) {
    for (const auto& [group, spelling] : identities(node, compat)) {
      const SourceKind function_kind =
          spelling.find('.') == std::string_view::npos ? SourceKind::family : SourceKind::function;
      const SourceKind kind = looks_like_class(spelling) ? SourceKind::module_class : function_kind;
      bool& passes = groups[{kind, spelling}].try_emplace(group, true).first->second;
      passes = passes && (!filter_fn || filter_fn(node));
    }
  }
  std::vector<SourceCount> sources;
  sources.reserve(groups.size());
  for (const auto& [source, passing] : groups) {
    const auto count = static_cast<std::size_t>(
        std::ranges::count_if(passing, [](const auto& group) { return group.second; }));
    if (count > 0) sources.push_back({std::string(source.second), source.first, count, count});
  }
  return sources;
}

}  // namespace fxpart

// What can be asked of a graph.

#include <algorithm>
#include <set>
#include <unordered_set>

#include "fxpart/source_partition.hpp"
#include "graph/calls.hpp"
#include "graph/module_stack.hpp"
#include "ops/names.hpp"
#include "source/call_finder.hpp"
#include "source/class_speller.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

using Names = std::set<std::string, std::less<>>;

/// The classes, and the functions from outside PyTorch, that the metadata names.
std::pair<Names, Names> named_in_metadata(const Graph& graph, const Renamer& renamer) {
  Names classes;
  Names functions;
  for (const Node node : graph.nodes()) {
    if (!node.is_call()) continue;
    for (const ModuleFrame& frame : own_modules(node))
      classes.insert(expand_short_form(renamer.rename(frame.class_name, node)));
    if (node.meta_view().source_fn_stack.empty()) continue;
    std::string callable =
        expand_short_form(renamer.rename(node.meta_view().source_fn_stack.back().callable, node));
    if (callable.find('.') == text::npos || callable.starts_with("torch.ops.")) continue;
    if (looks_like_class(callable)) {
      classes.insert(std::move(callable));
    } else if (!is_framework_callable(callable)) {
      functions.insert(std::move(callable));
    }
  }
  return {std::move(classes), std::move(functions)};
}

/// The parts of a call that spans graphs have one key.
std::size_t count_calls(const std::vector<FoundCall>& parts) {
  if (parts.back().nodes.front().subgraph().parent == nullptr) return parts.size();
  std::unordered_set<CallKey, CallKeyHash> keys;
  for (const FoundCall& part : parts) keys.insert(part.key);
  return keys.size();
}

}  // namespace

std::vector<SourceCount> list_sources(const Graph& graph, const Context& context,
                                      const NodeFilter& filter_fn) {
  const Context quiet{.rules = context.rules, .cancellation = context.cancellation};
  const Operators operators(graph, quiet);
  CallFinder finder(graph, operators, quiet);
  std::vector<SourceCount> sources;
  const auto add = [&](std::string spelling, const Wanted& wanted) {
    std::vector<FoundCall> found = finder.find(wanted);
    if (filter_fn)
      std::erase_if(found,
                    [&](const FoundCall& call) { return !std::ranges::all_of(call.nodes, filter_fn); });
    if (!found.empty())
      sources.push_back({std::move(spelling), wanted.kind, found.size(), count_calls(found)});
  };

  const auto [classes, functions] = named_in_metadata(graph, operators.renamer());
  ClassSpeller speller(classes);
  for (const std::string& name : classes) add(speller.spell(name), {SourceKind::module_class, name});
  for (const std::string& name : functions) add(name, {SourceKind::function, name});
  for (const auto& [family, nodes] : finder.families()) {
    if (context.rules.families.contains(family)) continue;
    add(looks_like_class(family) ? "family:" + family : family, {SourceKind::family, family, family});
    // Operators called by name, and the nodes that PyTorch's passes insert, have no function to ask for.
    const std::optional<SourceFrame> torch_fn = source_metadata(nodes.front()).torch_fn;
    const bool is_operator_call = torch_fn && (looks_like_class(text::qualifier(torch_fn->callable)) ||
                                               torch_fn->callable.starts_with("OpOverload"));
    if (!is_operator_call && !looks_like_class(family))
      add(function_spelling(family), {SourceKind::function, family, family});
  }
  for (const auto& [family, members] : context.rules.families) {
    const std::vector<SourcePartition> found = finder.partitions({Source::family(family)}, filter_fn)[family];
    if (!found.empty())
      sources.push_back({family, SourceKind::family, found.size(), first_nodes_of_calls(found).size()});
  }
  Names packets;
  for (const Operator& op : operators.all()) {
    if (op.packet.empty() || op.packet == "operator.getitem" || !packets.insert(op.packet).second) continue;
    const bool needs_prefix = parse_operator_name(op.packet).space.empty() ||
                              is_framework_callable(op.packet) || op.packet.starts_with("math.");
    add(needs_prefix ? "op:" + op.packet : op.packet, {SourceKind::op, op.packet});
  }
  std::ranges::sort(sources, {},
                    [](const SourceCount& source) { return std::tie(source.kind, source.source); });
  return sources;
}

std::vector<SourceCount> near_sources(const Source& wanted, const std::vector<SourceCount>& available) {
  constexpr std::size_t most = 4;
  std::vector<std::string> names;
  names.reserve(available.size());
  for (const SourceCount& source : available) names.push_back(source.source);
  // An operator's overload says nothing of what was meant.
  const OperatorName parts = parse_operator_name(wanted.name());
  const bool has_overload = parts.space == "aten" && !parts.overload.empty();
  std::vector<std::string> nearest = text::near_spellings(
      has_overload ? std::string(parts.base) + "_" : std::string(wanted.name()), names, most);
  std::vector<SourceCount> result;
  result.reserve(nearest.size());
  for (const std::string& name : nearest)
    result.push_back(*std::ranges::find(available, name, &SourceCount::source));
  return result;
}

}  // namespace fxpart

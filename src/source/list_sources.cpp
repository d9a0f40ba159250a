// What can be asked of a graph.

#include <algorithm>
#include <set>

#include "fxpart/source_partition.hpp"
#include "graph/module_stack.hpp"
#include "graph/text.hpp"
#include "ops/names.hpp"
#include "source/call_finder.hpp"

namespace fxpart {
namespace {

using Names = std::set<std::string, std::less<>>;

/// The shortest spelling that finds this class and none of the others.
std::string class_spelling(const std::string& class_name, const Names& all) {
  const std::string short_name(text::last_part(class_name));
  std::string spelling = class_name.starts_with("torch.nn.") ? "nn." + short_name : short_name;
  const std::string wanted = expand_short_form(spelling);
  if (std::ranges::count_if(all, [&](const std::string& other) { return class_matches(wanted, other); }) > 1)
    spelling = class_name;
  return looks_like_class(spelling) ? spelling : "class:" + spelling;
}

/// The classes, and the functions from outside PyTorch, that the metadata names.
std::pair<Names, Names> named_in_metadata(const Graph& graph, const SourceRules& rules) {
  Names classes;
  Names functions;
  for (const Node node : graph.nodes()) {
    if (!node.is_call()) continue;
    for (const ModuleFrame& frame : own_modules(node))
      classes.insert(expand_short_form(rules.rename(frame.class_name, node)));
    if (node.meta().source_fn_stack.empty()) continue;
    std::string callable = expand_short_form(rules.rename(node.meta().source_fn_stack.back().callable, node));
    if (callable.find('.') == text::npos || callable.starts_with("torch.ops.")) continue;
    if (looks_like_class(callable)) {
      classes.insert(std::move(callable));
    } else if (!is_framework_callable(callable)) {
      functions.insert(std::move(callable));
    }
  }
  return {std::move(classes), std::move(functions)};
}

}  // namespace

std::vector<SourceCount> list_sources(const Graph& graph, const Context& context) {
  const Context quiet{.rules = context.rules};
  const Operators operators(graph, quiet);
  CallFinder finder(graph, operators, quiet);
  std::vector<SourceCount> sources;
  const auto add = [&](std::string spelling, const Wanted& wanted) {
    if (const std::size_t count = finder.find(wanted).size())
      sources.push_back({std::move(spelling), wanted.kind, count});
  };

  const auto [classes, functions] = named_in_metadata(graph, context.rules);
  for (const std::string& name : classes)
    add(class_spelling(name, classes), {SourceKind::module_class, name});
  for (const std::string& name : functions) add(name, {SourceKind::function, name});
  for (const auto& [family, nodes] : finder.families()) {
    if (context.rules.families.contains(family)) continue;
    add(looks_like_class(family) ? "family:" + family : family, {SourceKind::family, family, family});
    // Operators called by name, and the nodes that PyTorch's passes insert, have no function to ask for.
    const auto& torch_fn = source_metadata(nodes.front()).torch_fn;
    const bool is_operator_call = torch_fn && (looks_like_class(text::qualifier(torch_fn->callable)) ||
                                               torch_fn->callable.starts_with("OpOverload"));
    if (!is_operator_call && !looks_like_class(family))
      add(function_spelling(family), {SourceKind::function, family, family});
  }
  for (const auto& [family, members] : context.rules.families) {
    const std::size_t count =
        finder.partitions({Source::family(family)}, {}).entries.front().partitions.size();
    if (count > 0) sources.push_back({family, SourceKind::family, count});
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

// Guesses at subclasses, since no file records what a class derives from.

#include <algorithm>

#include "fxpart/source_partition.hpp"
#include "graph/module_stack.hpp"
#include "graph/storage.hpp"
#include "source/call_finder.hpp"
#include "source/class_speller.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// Whether the call reads the `weight` of the module that makes it, perhaps through one other call, such as
/// a transpose or a cast.
bool reads_own_weight(Node call) {
  const auto is_own_weight = [&](Node node) {
    return node.is_state() && text::last_part(node.state().name) == "weight" &&
           text::qualifier(node.state().name) == call.module_path();
  };
  return std::ranges::any_of(call.inputs(), [&](Node input) {
    return is_own_weight(input) || (input.inputs().size() == 1 && is_own_weight(input.inputs().front()));
  });
}

/// The classes that themselves call the function of a `torch.nn` layer, and have its name or its weight.
ClassNameSet acting_as_layer(std::string_view layer, std::span<const Node> function_calls,
                             const Renamer& renamer) {
  ClassNameSet found;
  for (const Node call : function_calls) {
    if (own_modules(call).empty()) continue;
    std::string name = expand_short_form(renamer.rename(own_modules(call).back().class_name, call));
    const bool has_name = text::last_part(name).find(layer) != text::npos;
    if (has_name || (!is_builtin_layer(name) && reads_own_weight(call))) found.insert(std::move(name));
  }
  return found;
}

}  // namespace

std::vector<SourceCount> likely_subclasses(const Graph& graph, const Source& wanted, const Context& context,
                                           const NodeFilter& filter_fn) {
  const Context quiet{.rules = context.rules, .cancellation = context.cancellation};
  const Operators operators(graph, quiet);
  const std::vector<Wanted> meanings = resolve(wanted, operators, quiet.rules);
  if (meanings.size() != 1 || meanings.front().kind != SourceKind::module_class) return {};
  const std::string& base = meanings.front().name;
  const std::string_view short_name = text::last_part(base);
  CallFinder finder(graph, operators, quiet);

  const bool is_bare = text::qualifier(base).empty();
  const auto family = family_of_layer(is_bare ? "nn." + base : base);
  ClassNameSet candidates;
  if (const auto calls = family ? finder.families().find(*family) : finder.families().end();
      calls != finder.families().end()) {
    candidates = acting_as_layer(short_name, calls->second, operators.renamer());
  }
  const std::vector<NodeId> base_calls = finder.index().in_class(base).calls;
  const auto is_in_base = [&](NodeId call) { return std::ranges::binary_search(base_calls, call); };
  ClassNameSet classes;
  for (const auto& [spelling, calls] : detail::GraphStorage::of(graph).index.calls_by_class) {
    if (calls.empty() || !looks_like_class(spelling)) continue;
    const std::string name = expand_short_form(operators.renamer().rename(spelling, graph[calls.front()]));
    classes.insert(name);
    // A class that holds the wanted one, or lies inside it, is related by composition.
    if (!family && text::last_part(name).ends_with(short_name) && std::ranges::none_of(calls, is_in_base))
      candidates.insert(name);
  }

  ClassSpeller speller(classes);
  std::vector<SourceCount> found;
  for (const std::string& name : candidates) {
    if (class_matches(base, name)) continue;
    const SourcePartitions calls = finder.partitions({Source::module_class(name)}, filter_fn);
    const std::vector<SourcePartition>& partitions = calls.entries.front().partitions;
    if (partitions.empty()) continue;
    found.push_back({speller.spell(name), SourceKind::module_class, partitions.size(),
                     first_nodes_of_calls(partitions).size()});
  }
  std::ranges::sort(found, {}, &SourceCount::source);
  return found;
}

}  // namespace fxpart

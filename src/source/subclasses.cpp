// Guesses at subclasses, since no file records what a class derives from.

#include <algorithm>
#include <optional>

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

/// Reads a graph's classes once, for any number of questions.
class SubclassFinder {
 public:
  SubclassFinder(const Graph& graph, const Operators& operators, const Context& context)
      : renamer_(operators.renamer()), finder_(graph, operators, context) {
    for (const auto& [spelling, calls] : detail::GraphStorage::of(graph).index.calls_by_class) {
      if (calls.empty() || !looks_like_class(spelling)) continue;
      const auto name = names_.insert(expand_short_form(renamer_.rename(spelling, graph[calls.front()])));
      classes_.push_back({*name.first, calls});
    }
  }

  std::vector<SourceCount> of(const std::string& base, const NodeFilter& filter_fn) {
    std::vector<SourceCount> found;
    for (const std::string& name : candidates(base)) {
      if (class_matches(base, name)) continue;
      const SourcePartitions calls = finder_.partitions({Source::module_class(name)}, filter_fn);
      const std::vector<SourcePartition>& partitions = calls.entries.front().partitions;
      if (partitions.empty()) continue;
      if (!speller_) speller_.emplace(names_);
      found.push_back({speller_->spell(name), SourceKind::module_class, partitions.size(),
                       first_nodes_of_calls(partitions).size()});
    }
    std::ranges::sort(found, {}, &SourceCount::source);
    return found;
  }

 private:
  struct CalledClass {
    std::string_view name;
    std::span<const NodeId> calls;
  };

  ClassNameSet candidates(const std::string& base) {
    const bool is_bare = text::qualifier(base).empty();
    const auto family = family_of_layer(is_bare ? "nn." + base : base);
    if (!family) return named_after(base);
    const auto calls = finder_.families().find(*family);
    if (calls == finder_.families().end()) return {};
    return acting_as_layer(text::last_part(base), calls->second, renamer_);
  }

  /// The classes whose names end in that of `base`. One that holds it, or lies inside it, is related by
  /// composition instead.
  ClassNameSet named_after(const std::string& base) {
    const std::string_view short_name = text::last_part(base);
    const std::vector<NodeId> base_calls = finder_.index().in_class(base).calls;
    const auto is_in_base = [&](NodeId call) { return std::ranges::binary_search(base_calls, call); };
    ClassNameSet found;
    for (const auto& [name, calls] : classes_) {
      if (name.ends_with(short_name) && std::ranges::none_of(calls, is_in_base)) found.emplace(name);
    }
    return found;
  }

  const Renamer& renamer_;
  CallFinder finder_;
  ClassNameSet names_;
  std::vector<CalledClass> classes_;
  std::optional<ClassSpeller> speller_;
};

}  // namespace

std::vector<std::vector<SourceCount>> likely_subclasses(const Graph& graph, const std::vector<Source>& wanted,
                                                        const Context& context, const NodeFilter& filter_fn) {
  const Context quiet{.rules = context.rules, .cancellation = context.cancellation};
  const Operators operators(graph, quiet);
  std::optional<SubclassFinder> subclasses;
  std::vector<std::vector<SourceCount>> found;
  found.reserve(wanted.size());
  for (const Source& source : wanted) {
    context.cancellation.poll();
    const std::vector<Wanted> meanings = resolve(source, operators, quiet.rules);
    std::vector<SourceCount>& of_source = found.emplace_back();
    if (meanings.size() != 1 || meanings.front().kind != SourceKind::module_class) continue;
    if (!subclasses) subclasses.emplace(graph, operators, quiet);
    of_source = subclasses->of(meanings.front().name, filter_fn);
  }
  return found;
}

}  // namespace fxpart

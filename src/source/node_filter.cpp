#include "fxpart/node_filter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "graph/calls.hpp"
#include "graph/module_stack.hpp"
#include "graph/text.hpp"
#include "source/vocabulary.hpp"

namespace fxpart {
namespace {

/// The classes of the modules that hold a node, as the file spells them.
std::vector<std::string_view> classes_around(Node node) {
  std::vector<std::string_view> classes;
  for (const ModuleFrame& frame : enclosing_modules(node)) classes.push_back(frame.class_name);
  const std::vector<SourceFrame>& stack = node.meta().source_fn_stack;
  if (!stack.empty() && looks_like_class(stack.back().callable)) classes.push_back(stack.back().callable);
  return classes;
}

bool in_classes(Node node, std::span<const std::string> wanted, const SourceRules& rules) {
  return std::ranges::any_of(wanted, [&](std::string_view name) {
    text::consume(name, "class:");
    const std::string expanded = expand_short_form(name);
    return std::ranges::any_of(classes_around(node), [&](std::string_view class_name) {
      return class_matches(expanded, class_name) || class_matches(expanded, rules.rename(class_name, node));
    });
  });
}

/// The graph's classes, or else its module paths.
std::vector<std::string> known_names(const Graph& graph, bool classes) {
  std::set<std::string_view> known;
  for (const Node node : graph.nodes()) {
    for (const ModuleFrame& frame : own_modules(node)) {
      if (classes) known.insert(text::last_part(frame.class_name));
      // A list of modules is never called, and so has no frame of its own.
      for (std::string_view path = classes ? "" : frame.path; !path.empty(); path = text::qualifier(path))
        known.insert(path);
    }
  }
  return {known.begin(), known.end()};
}

}  // namespace

NodeFilter ModuleSelection::filter(const Context& context) const {
  if (modules.empty() && classes.empty() && excluded_modules.empty() && excluded_classes.empty()) return {};
  return [selection = *this, rules = context.rules](Node node) {
    const Node call = producer_of(node);
    const bool selects_all = selection.modules.empty() && selection.classes.empty();
    return (selects_all || in_modules(call, selection.modules) ||
            in_classes(call, selection.classes, rules)) &&
           !in_modules(call, selection.excluded_modules) &&
           !in_classes(call, selection.excluded_classes, rules);
  };
}

std::vector<Node> ModuleSelection::select(const Graph& graph, const Context& context) const {
  const NodeFilter passes = filter(context);
  std::vector<Node> selected;
  std::ranges::copy_if(graph.nodes(), std::back_inserter(selected),
                       [&](Node node) { return node.is_call() && (!passes || passes(node)); });
  return selected;
}

std::vector<std::string> ModuleSelection::warnings(const Graph& graph, const Context& context) const {
  std::vector<std::string> messages;
  const auto check = [&](const std::string& name, bool is_class) {
    const std::span one(&name, 1);
    const auto selects = [&](Node node) {
      return node.is_call() && (is_class ? in_classes(node, one, context.rules) : in_modules(node, one));
    };
    if (std::ranges::any_of(graph.nodes(), selects)) return;
    const std::vector<std::string> spellings = known_names(graph, is_class);
    messages.push_back(fmt::format(
        "no call lies in {} '{}'{}", is_class ? "a module of the class" : "the module", name,
        spellings.empty() ? "; this file records no modules" : text::did_you_mean(name, spellings)));
  };
  for (const auto* globs : {&modules, &excluded_modules}) {
    for (const std::string& glob : *globs) check(glob, false);
  }
  for (const auto* names : {&classes, &excluded_classes}) {
    for (const std::string& name : *names) check(name, true);
  }
  return messages;
}

}  // namespace fxpart

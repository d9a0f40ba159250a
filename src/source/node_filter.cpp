#include "fxpart/node_filter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <utility>

#include "graph/calls.hpp"
#include "graph/module_globs.hpp"
#include "graph/module_stack.hpp"
#include "ops/renamer.hpp"
#include "source/vocabulary.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// The classes of the modules that hold a node, as the file spells them.
std::vector<std::string_view> classes_around(Node node) {
  std::vector<std::string_view> classes;
  for (const ModuleFrame& frame : enclosing_modules(node)) classes.push_back(frame.class_name);
  const std::span<const SourceFrame> stack = node.meta_view().source_fn_stack;
  if (!stack.empty() && looks_like_class(stack.back().callable)) classes.push_back(stack.back().callable);
  return classes;
}

/// A list of class names, indexed by their last parts.
class ClassNames {
 public:
  explicit ClassNames(std::span<const std::string> names) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      std::string_view name = names[i];
      text::consume(name, "class:");
      by_last_part_[std::string(text::last_part(name))].emplace_back(expand_short_form(name), i);
    }
  }

  /// The indices of the names that match the class of a module that holds the node. Some may repeat.
  [[nodiscard]] std::vector<std::size_t> covering(Node node, const Renamer& renamer) const {
    std::vector<std::size_t> found;
    if (by_last_part_.empty()) return found;
    for (const std::string_view class_name : classes_around(node)) {
      append_matching(class_name, found);
      append_matching(renamer.rename(class_name, node), found);
    }
    return found;
  }

 private:
  void append_matching(std::string_view class_name, std::vector<std::size_t>& found) const {
    const auto candidates = by_last_part_.find(text::last_part(class_name));
    if (candidates == by_last_part_.end()) return;
    for (const auto& [name, index] : candidates->second) {
      if (class_matches(name, class_name)) found.push_back(index);
    }
  }

  std::map<std::string, std::vector<std::pair<std::string, std::size_t>>, std::less<>> by_last_part_;
};

/// The modules that some globs or classes name.
struct ModuleList {
  ModuleGlobs globs;
  ClassNames classes;

  [[nodiscard]] bool holds(Node call, const Renamer& renamer) const {
    return !globs.covering(call).empty() || !classes.covering(call, renamer).empty();
  }
};

std::vector<std::string> concatenated(std::vector<std::string> first,
                                      const std::vector<std::string>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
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

/// Adds a message for each name that `is_used` does not mark.
void warn_of_empty_modules(const Graph& graph, bool are_classes, std::span<const std::string> names,
                           const std::vector<bool>& is_used, std::vector<std::string>& messages) {
  if (std::find(is_used.begin(), is_used.end(), false) == is_used.end()) return;
  const std::vector<std::string> spellings = known_names(graph, are_classes);
  // Each search for near spellings reads all the graph's names.
  std::size_t searches_left = 10;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (is_used[i]) continue;
    std::string message = fmt::format("no call lies in {} '{}'",
                                      are_classes ? "a module of the class" : "the module", names[i]);
    if (spellings.empty()) {
      message += "; this file records no modules";
    } else if (searches_left > 0) {
      --searches_left;
      message += text::did_you_mean(names[i], spellings);
    }
    messages.push_back(std::move(message));
  }
}

}  // namespace

NodeFilter ModuleSelection::filter(const Context& context) const {
  if (modules.empty() && classes.empty() && excluded_modules.empty() && excluded_classes.empty()) return {};
  const auto rules = std::make_shared<const SourceRules>(context.rules);
  // The filter owns the rules that its renamer borrows.
  return [rules, renamer = Renamer(*rules), selects_all = modules.empty() && classes.empty(),
          included = ModuleList{ModuleGlobs(modules), ClassNames(classes)},
          excluded = ModuleList{ModuleGlobs(excluded_modules), ClassNames(excluded_classes)}](Node node) {
    const Node call = producer_of(node);
    return (selects_all || included.holds(call, renamer)) && !excluded.holds(call, renamer);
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
  const std::vector<std::string> all_globs = concatenated(modules, excluded_modules);
  const std::vector<std::string> all_classes = concatenated(classes, excluded_classes);
  if (all_globs.empty() && all_classes.empty()) return {};
  ModuleGlobs globs(all_globs);
  const ClassNames class_names(all_classes);
  const Renamer renamer(context.rules);
  std::vector<bool> number_is_used(globs.size());
  std::vector<bool> class_is_used(all_classes.size());
  for (const Node node : graph.nodes()) {
    if (!node.is_call()) continue;
    context.cancellation.poll();
    for (const std::size_t number : globs.covering(node)) number_is_used[number] = true;
    for (const std::size_t index : class_names.covering(node, renamer)) class_is_used[index] = true;
  }
  std::vector<bool> glob_is_used(all_globs.size());
  for (std::size_t i = 0; i < all_globs.size(); ++i)
    glob_is_used[i] = number_is_used[globs.add(all_globs[i])];

  std::vector<std::string> messages;
  warn_of_empty_modules(graph, /*are_classes=*/false, all_globs, glob_is_used, messages);
  warn_of_empty_modules(graph, /*are_classes=*/true, all_classes, class_is_used, messages);
  return messages;
}

}  // namespace fxpart

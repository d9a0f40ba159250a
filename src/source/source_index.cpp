#include "source/source_index.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "graph/calls.hpp"
#include "graph/storage.hpp"
#include "source/vocabulary.hpp"

namespace fxpart {

bool SourceIndex::ClassCalls::matches(std::string_view interned_name) const {
  return std::ranges::binary_search(interned_names, interned_name.data());
}

const PrefixIndex<std::size_t>& SourceIndex::class_table() {
  if (by_class_) return *by_class_;
  PrefixIndex<std::size_t>& by_class = by_class_.emplace();
  const auto add = [&](std::string_view name, const ClassList& list) {
    by_class[class_key(expand_short_form(name))].push_back(class_lists_.size());
    class_lists_.push_back(list);
  };
  const Renamer& renamer = operators_.renamer();
  for (const auto& [class_name, calls] : detail::GraphStorage::of(graph_).index.calls_by_class) {
    add(class_name, {class_name.data(), calls});
    if (!renamer.has_rules()) continue;
    for (const NodeId id : calls) {
      std::string renamed = renamer.rename(class_name, graph_[id]);
      if (renamed != class_name) by_renamed_class_[std::move(renamed)].push_back(id);
    }
  }
  for (const auto& [class_name, calls] : by_renamed_class_) add(class_name, {nullptr, calls});
  return by_class;
}

SourceIndex::ClassCalls SourceIndex::in_class(std::string_view wanted) {
  ClassCalls found;
  for (const std::size_t position : class_table().under(class_key(wanted))) {
    const ClassList& list = class_lists_[position];
    if (list.interned_name != nullptr) found.interned_names.push_back(list.interned_name);
    found.calls.insert(found.calls.end(), list.calls.begin(), list.calls.end());
  }
  std::ranges::sort(found.interned_names);
  sort_unique(found.calls);
  return found;
}

std::vector<NodeId> SourceIndex::of_function(std::string_view callable) {
  if (by_function_) return by_function_->at(callable);
  PrefixIndex<NodeId>& by_function = by_function_.emplace();
  for (const Node node : graph_.nodes()) {
    const std::span<const SourceFrame> stack = source_metadata(node).source_fn_stack;
    if (!node.is_call() || stack.empty()) continue;
    const std::string_view own = stack.back().callable;
    by_function[own].push_back(node.id());
    if (!operators_.renamer().has_rules()) continue;
    if (const std::string renamed = operators_.renamer().rename(own, node); renamed != own)
      by_function[renamed].push_back(node.id());
  }
  return by_function.at(callable);
}

std::span<const Node> SourceIndex::of_operator(std::size_t index) {
  if (by_operator_.empty()) {
    by_operator_.resize(operators_.all().size());
    for (const Node node : graph_.nodes()) {
      if (node.is_call()) by_operator_[operators_.index(node)].push_back(node);
    }
  }
  return by_operator_[index];
}

std::vector<NodeId> SourceIndex::of_operator(std::string_view wanted) {
  if (!by_old_target_) {
    PrefixIndex<NodeId>& by_old_target = by_old_target_.emplace();
    for (const Node node : operators_.renamer().has_rules() ? graph_.nodes() : NodeRange()) {
      const std::string_view target = called_target(node);
      if (node.is_call() && target != operators_[node].name) by_old_target[target].push_back(node.id());
    }
  }
  std::vector<NodeId> calls = find_operator_name(*by_old_target_, wanted);
  for (const std::size_t index : operators_.named(wanted)) {
    for (const Node call : of_operator(index)) calls.push_back(call.id());
  }
  sort_unique(calls);
  return calls;
}

}  // namespace fxpart

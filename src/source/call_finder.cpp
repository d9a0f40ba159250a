#include "source/call_finder.hpp"

#include <algorithm>
#include <memory_resource>
#include <unordered_map>

#include "graph/calls.hpp"
#include "graph/module_stack.hpp"
#include "graph/storage.hpp"
#include "graph/text.hpp"
#include "ops/log.hpp"
#include "ops/names.hpp"

namespace fxpart {
namespace {

/// Collects nodes, in graph order, under the calls that they belong to.
class Grouping {
 public:
  void add(Node node, const CallKey& key, std::string_view module_path, std::string_view spelling) {
    if (&node.subgraph() != subgraph_) index_ = decltype(index_)(&arena_);
    subgraph_ = &node.subgraph();
    if (index_.empty() || calls_[latest_].key != key)
      latest_ = index_.try_emplace(key, calls_.size()).first->second;
    constexpr std::size_t usual_nodes = 4;
    if (latest_ == calls_.size())
      calls_.emplace_back(Call{key, module_path, spelling, {}}).nodes.reserve(usual_nodes);
    std::vector<Node>& nodes = calls_[latest_].nodes;
    if (nodes.empty() || nodes.back() != node) nodes.push_back(node);
  }

  /// By the name and callable of a frame, which count calls within one subgraph only.
  void add(Node node, const SourceFrame& frame, std::string_view module_path, std::string_view spelling) {
    add(node, {frame.name.data(), frame.callable.data(), &node.subgraph()}, module_path, spelling);
  }

  /// As a call of its own, with its getitem nodes.
  void add_alone(Node node, std::string_view spelling) {
    const Node call = producer_of(node);
    add(node, CallKey{&call.spec()}, call.module_path(), spelling);
  }

  std::vector<Call> take() { return std::move(calls_); }

 private:
  const Subgraph* subgraph_ = nullptr;
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_map<CallKey, std::size_t, CallKeyHash> index_{&arena_};
  std::size_t latest_ = 0;
  std::vector<Call> calls_;
};

bool renames(const SourceRules& rules) { return !rules.names.empty() || !rules.prefixes.empty(); }

/// Up to 2.9 a source_fn_stack entry names one call of a layer; later, one function call inside it. A graph
/// that names no release shows the later style by using addresses as module keys.
bool source_name_is_layer_call(std::optional<bool> predates_2_10, std::span<const ModuleFrame> modules) {
  if (modules.empty()) return true;
  const std::string_view key = modules.back().key;
  return predates_2_10 ? *predates_2_10 : !text::is_number(key.substr(0, key.find('@')));
}

/// The classes of a graph that a name matches before any renaming, and the calls inside them.
struct MatchingClasses {
  MatchingClasses(const Graph& graph, std::string_view wanted) {
    for (const auto& [class_name, inside] : detail::GraphStorage::of(graph).index.calls_by_class) {
      if (!class_matches(wanted, class_name)) continue;
      interned_names.push_back(class_name.data());
      calls.insert(calls.end(), inside.begin(), inside.end());
    }
    if (interned_names.size() < 2) return;
    std::ranges::sort(interned_names);
    sort_unique(calls);
  }

  [[nodiscard]] bool contains(std::string_view class_name) const {
    return std::ranges::binary_search(interned_names, class_name.data());
  }

  std::vector<const char*> interned_names;
  std::vector<NodeId> calls;
};

/// `linear` of `builtin_function_or_method.linear`, `mul` of `OpOverload.mul.Tensor`.
std::string_view torch_fn_name(const SourceFrame& torch_fn) {
  return parse_operator_name(torch_fn.callable).base;
}

/// Before 2.6 all calls of a module have one key. A new call still shows when the graph has left the module
/// and comes back, or when a layer that calls one function calls it again.
class CallCounter {
 public:
  /// Takes each call of the graph in order. Nodes that PyTorch inserts say nothing of where the model was.
  void advance(Node node, Role role) {
    const bool was_inserted =
        role == Role::assertion || role == Role::size || node.target().starts_with("operator.");
    is_telling_ = !was_inserted && !runs_nested_graph(node) && !own_modules(node).empty();
    if (is_telling_) ++clock_;
  }

  CallKey call_of(Node node, const CallKey& module, std::string_view class_name) {
    Run& run = runs_.try_emplace(module, Run{module, clock_, &node.subgraph(), {}}).first->second;
    if (!is_telling_) return run.call;
    const std::optional<SourceFrame>& torch_fn = node.meta().torch_fn;
    const bool is_main = torch_fn && family_of_layer(class_name) == family_of_name(torch_fn_name(*torch_fn));
    const bool has_left = run.last_seen + 1 < clock_ && run.subgraph == &node.subgraph();
    if (has_left || (is_main && run.main_function && run.main_function != torch_fn))
      run = {CallKey{module[0], &node.spec()}, 0, nullptr, {}};
    run = {run.call, clock_, &node.subgraph(), is_main ? torch_fn : run.main_function};
    return run.call;
  }

 private:
  struct Run {
    CallKey call;
    std::size_t last_seen;
    const Subgraph* subgraph;
    std::optional<SourceFrame> main_function;
  };

  std::unordered_map<CallKey, Run, CallKeyHash> runs_;
  std::size_t clock_ = 0;
  bool is_telling_ = false;
};

}  // namespace

std::vector<Call> CallFinder::find(const Wanted& wanted) {
  std::vector<Call> calls;
  if (wanted.kind == SourceKind::op) {
    calls = find_operator(wanted);
  } else if (wanted.kind == SourceKind::module_class) {
    calls = find_class(wanted);
  } else {
    calls = wanted.family.empty() ? find_foreign_function(wanted) : find_family(wanted);
  }
  if (wanted.kind != SourceKind::op) drop_leftovers(calls, wanted);
  write_log(context_.log, LogLevel::info, "{} {}: {}", to_string(wanted.kind), wanted.name,
            text::counted(calls.size(), "partition"));
  if (context_.log.wants(LogLevel::debug)) {
    for (const Call& call : calls) {
      write_log(context_.log, LogLevel::debug, "a call of {} in '{}' made {}", call.spelling,
                call.module_path, text::join_names(call.nodes));
    }
  }
  return calls;
}

std::vector<Call> CallFinder::find_operator(const Wanted& wanted) {
  std::vector<bool> is_wanted;
  for (const Operator& op : operators_.all()) is_wanted.push_back(is_operator(op.name, wanted.name));
  std::vector<Call> calls;
  for (const Node node : graph_.nodes()) {
    if (!node.is_call() || !(is_wanted[operators_.index(node)] ||
                             (renames(context_.rules) && is_operator(node.target(), wanted.name))))
      continue;
    calls.push_back({CallKey{&node.spec()}, node.module_path(), node.target(), {}});
    append_with_getitems(node, calls.back().nodes);
    sort_unique(calls.back().nodes);
  }
  return calls;
}

std::vector<Call> CallFinder::find_class(const Wanted& wanted) {
  const MatchingClasses classes(graph_, wanted.name);
  const bool has_rules = renames(context_.rules);
  const auto is_wanted = [&](std::string_view class_name, Node node) {
    return classes.contains(class_name) ||
           (has_rules && class_matches(wanted.name, context_.rules.rename(class_name, node)));
  };
  const std::optional<bool> predates_2_10 = graph_.provenance().predates(2, 10);
  const bool keys_count_calls = !graph_.provenance().predates(2, 6).value_or(false);

  Grouping grouping;
  CallCounter counter;
  const bool needs_every_node = has_rules || !keys_count_calls;
  for (const NodeId id : needs_every_node ? graph_.nodes().ids() : classes.calls) {
    const Node node = graph_[id];
    if (!node.is_call()) continue;
    if (!keys_count_calls) counter.advance(node, operators_[node].role);
    const Metadata& meta = source_metadata(node);
    std::span<const ModuleFrame> modules = meta.nn_module_stack;
    if (!meta.source_fn_stack.empty() && is_wanted(meta.source_fn_stack.back().callable, node) &&
        source_name_is_layer_call(predates_2_10, modules)) {
      const SourceFrame& frame = meta.source_fn_stack.back();
      grouping.add(node, frame, producer_of(node).module_path(), frame.callable);
      if (!modules.empty() && is_wanted(modules.back().class_name, node))
        modules = modules.first(modules.size() - 1);
    }
    for (const auto& [key, path, class_name] : modules) {
      if (!is_wanted(class_name, node)) continue;
      // Keys can collide, so the path and the class count too.
      const CallKey identity{key.data(), path.data(), class_name.data()};
      const bool needs_counting = !keys_count_calls && !path.empty();
      grouping.add(node, needs_counting ? counter.call_of(node, identity, class_name) : identity, path,
                   class_name);
      used_uncounted_keys_ = used_uncounted_keys_ || needs_counting;
    }
  }
  return grouping.take();
}

std::string CallFinder::family_of(Node node) const {
  const Node call = producer_of(node);
  const Metadata& meta = source_metadata(node);
  // Some releases leave a stray torch_fn on a higher-order call.
  if (runs_nested_graph(call) && meta.torch_fn) return operators_[call].family;
  if (!meta.source_fn_stack.empty()) {
    const std::string_view callable = meta.source_fn_stack.back().callable;
    const std::string name = expand_short_form(context_.rules.rename(callable, node));
    if (!meta.torch_fn || (name != expand_short_form(callable) && !looks_like_class(name))) {
      return looks_like_class(name) ? family_of_layer(name).value_or("") : family_of_callable(name);
    }
  }
  if (!meta.torch_fn) return {};
  const std::string_view function = torch_fn_name(*meta.torch_fn);
  const bool calls_renamed_operator =
      operators_[call].name != call.target() && function == parse_operator_name(call.target()).base;
  return calls_renamed_operator ? operators_[call].family : family_of_name(function);
}

const std::map<std::string, std::vector<Node>, std::less<>>& CallFinder::families() {
  if (families_) return *families_;
  auto& families = families_.emplace();
  // Without rules the family follows from two interned strings and the target.
  std::unordered_map<CallKey, std::vector<Node>*, CallKeyHash> known;
  for (const Node node : graph_.nodes()) {
    if (!node.is_call()) continue;
    const Metadata& meta = source_metadata(node);
    const CallKey key{meta.torch_fn ? meta.torch_fn->callable.data() : nullptr,
                      meta.source_fn_stack.empty() ? nullptr : meta.source_fn_stack.back().callable.data(),
                      producer_of(node).target().data()};
    std::vector<Node>*& nodes = known[key];
    if (nodes == nullptr || renames(context_.rules)) nodes = &families[family_of(node)];
    nodes->push_back(node);
  }
  families.erase("");
  return families;
}

bool CallFinder::is_inside_builtin_layer(Node node) const {
  const Metadata& meta = source_metadata(node);
  const auto is_layer = [&](std::string_view name) {
    return is_builtin_layer(context_.rules.rename(name, node));
  };
  return (!meta.nn_module_stack.empty() && is_layer(meta.nn_module_stack.back().class_name)) ||
         (!meta.source_fn_stack.empty() && is_layer(meta.source_fn_stack.back().callable));
}

std::vector<Call> CallFinder::find_family(const Wanted& wanted) {
  const auto family = families().find(wanted.family);
  if (family == families().end()) return {};
  Grouping grouping;
  for (const Node node : family->second) {
    if (wanted.kind == SourceKind::function && is_inside_builtin_layer(node)) continue;
    const Metadata& meta = source_metadata(node);
    const SourceFrame& frame = meta.torch_fn ? *meta.torch_fn : meta.source_fn_stack.back();
    const std::string_view spelling =
        meta.source_fn_stack.empty() ? frame.callable : meta.source_fn_stack.back().callable;
    // PyTorch counts calls from 1, and gives 0 to every node that one of its passes inserts.
    if (meta.torch_fn && (frame.name.ends_with("_0") || runs_nested_graph(producer_of(node)))) {
      grouping.add_alone(node, spelling);
    } else {
      grouping.add(node, frame, producer_of(node).module_path(), spelling);
    }
  }
  return grouping.take();
}

std::vector<Call> CallFinder::find_foreign_function(const Wanted& wanted) {
  Grouping grouping;
  for (const Node node : graph_.nodes()) {
    const std::vector<SourceFrame>& stack = source_metadata(node).source_fn_stack;
    if (!node.is_call() || stack.empty()) continue;
    const std::string_view callable = stack.back().callable;
    if (callable == wanted.name ||
        (renames(context_.rules) && context_.rules.rename(callable, node) == wanted.name)) {
      grouping.add(node, stack.back(), producer_of(node).module_path(), callable);
    }
  }
  return grouping.take();
}

void CallFinder::drop_leftovers(std::vector<Call>& calls, const Wanted& wanted) const {
  // For each nested graph, the calls with a part in it or in a graph below it.
  std::unordered_multimap<const Subgraph*, std::pair<CallKey, std::string_view>> held;
  for (const Call& call : calls) {
    for (const Subgraph* graph = &call.nodes.front().subgraph(); graph->parent != nullptr;
         graph = graph->parent) {
      held.emplace(graph, std::pair(call.key, call.module_path));
    }
  }
  const auto is_assertion = [&](Node node) { return operators_[node].role == Role::assertion; };
  const auto only_wraps_itself = [&](const Call& call, Node node) {
    return std::ranges::any_of(producer_of(node).inputs(), [&](Node input) {
      const auto [first, last] = held.equal_range(input.nested());
      return std::any_of(first, last, [&](const auto& inner) {
        // Old files name a layer's call differently inside the wrapper, but keep its path.
        const bool same_layer =
            wanted.kind == SourceKind::module_class && inner.second.second == call.module_path;
        return inner.second.first == call.key || same_layer;
      });
    });
  };
  std::erase_if(calls, [&](const Call& call) {
    const bool is_leftover = std::ranges::all_of(call.nodes, is_assertion) ||
                             (!held.empty() && std::ranges::all_of(call.nodes, [&](Node node) {
                               return only_wraps_itself(call, node);
                             }));
    if (is_leftover && context_.log.wants(LogLevel::debug)) {
      write_log(context_.log, LogLevel::debug, "left out of {}, as only assertions or a wrapper: {}",
                wanted.name, text::join_names(call.nodes));
    }
    return is_leftover;
  });
}

}  // namespace fxpart

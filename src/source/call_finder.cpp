#include "source/call_finder.hpp"

#include <algorithm>
#include <cstdint>
#include <set>
#include <span>
#include <unordered_map>

#include "graph/calls.hpp"
#include "io/release_quirks.hpp"
#include "ops/log.hpp"
#include "ops/names.hpp"
#include "source/call_counter.hpp"
#include "support/hash_index.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

std::string_view key_bytes(const CallKey& key) {
  return {reinterpret_cast<const char*>(key.data()), sizeof key};  // NOLINT(*-reinterpret-cast)
}

/// A graph stores equal stacks once, so their addresses tell.
bool have_same_stacks(const MetadataView& a, const MetadataView& b) {
  return a.nn_module_stack.data() == b.nn_module_stack.data() &&
         a.source_fn_stack.data() == b.source_fn_stack.data();
}

/// Collects nodes, in graph order, under the calls that they belong to.
class NodeGrouping {
 public:
  void add(Node node, const CallKey& key, std::string_view module_path, std::string_view spelling) {
    if (&node.subgraph() != subgraph_) index_ = {};
    subgraph_ = &node.subgraph();
    const auto key_of = [&](std::uint32_t call) { return key_bytes(calls_[call].key); };
    const auto add_call = [&](std::uint32_t /*hash*/) {
      constexpr std::size_t usual_nodes = 4;
      calls_.emplace_back(FoundCall{key, module_path, spelling, {}}).nodes.reserve(usual_nodes);
      return calls_.size() - 1;
    };
    const std::uint32_t call = index_.find_or_add(key_bytes(key), key_of, add_call);
    std::vector<Node>& nodes = calls_[call].nodes;
    if (!nodes.empty() && nodes.back() == node) return;
    nodes.push_back(node);
    if (node != latest_) latest_calls_.clear();
    latest_ = node;
    latest_calls_.push_back(call);
  }

  /// Adds a node to each call that holds `earlier`, after which no other node was given to `add`.
  void add_like(Node node, Node earlier) {
    if (earlier != latest_) return;
    for (const std::uint32_t call : latest_calls_) calls_[call].nodes.push_back(node);
  }

  /// By the name and callable of a frame, which count calls within one subgraph only.
  void add(Node node, const SourceFrame& frame, std::string_view module_path, std::string_view spelling) {
    add(node, {frame.name.data(), frame.callable.data(), &node.subgraph()}, module_path, spelling);
  }

  /// As a call of its own, with its getitem nodes.
  void add_alone(Node node, std::string_view spelling) {
    const Node call = producer_of(node);
    add(node, CallKey{&call.args()}, call.module_path(), spelling);
  }

  std::vector<FoundCall> take() { return std::move(calls_); }

 private:
  const Subgraph* subgraph_ = nullptr;
  /// The calls of that subgraph, by key.
  HashIndex index_;
  /// The latest node given to `add`, and its calls.
  Node latest_;
  std::vector<std::uint32_t> latest_calls_;
  std::vector<FoundCall> calls_;
};

}  // namespace

std::vector<FoundCall> CallFinder::find(const Wanted& wanted) {
  context_.cancellation.poll();
  std::vector<FoundCall> calls;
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
    for (const FoundCall& call : calls) {
      write_log(context_.log, LogLevel::debug, "a call of {} in '{}' made {}", call.spelling,
                call.module_path, join_names(call.nodes));
    }
  }
  return calls;
}

std::vector<FoundCall> CallFinder::find_decomposed(const Wanted& wanted) {
  if (const auto known = decomposed_by_family_.find(wanted.family); known != decomposed_by_family_.end())
    return known->second;
  std::vector<FoundCall> calls = find(wanted);
  std::erase_if(calls, [&](const FoundCall& call) {
    return operators_[producer_of(call.nodes.back())].family == wanted.family;
  });
  return decomposed_by_family_[wanted.family] = std::move(calls);
}

std::vector<FoundCall> CallFinder::find_operator(const Wanted& wanted) {
  std::vector<FoundCall> calls;
  for (const NodeId id : index_.of_operator(wanted.name)) {
    const Node node = graph_[id];
    calls.push_back({CallKey{&node.args()}, node.module_path(), called_target(node), {}});
    append_with_getitems(node, calls.back().nodes);
    sort_unique(calls.back().nodes);
  }
  return calls;
}

std::vector<FoundCall> CallFinder::find_class(const Wanted& wanted) {
  const SourceIndex::ClassCalls classes = index_.in_class(wanted.name);
  const Renamer& renamer = operators_.renamer();
  const auto is_wanted = [&](std::string_view class_name, Node node) {
    return classes.matches(class_name) ||
           (renamer.has_rules() && class_matches(wanted.name, renamer.rename(class_name, node)));
  };
  const LayerEntries entries(graph_.provenance());
  const bool has_counted_keys = keys_count_calls(graph_.provenance());

  NodeGrouping grouping;
  if (!has_counted_keys && clock_.empty()) clock_ = model_clock(graph_, operators_);
  CallCounter counter(clock_);
  // Rules and the counter look at the node itself. Without them, its stacks decide.
  const bool stacks_decide = has_counted_keys && !renamer.has_rules();
  Node decided;
  MetadataView decided_meta;
  for (const NodeId id : classes.calls) {
    const Node node = graph_[id];
    const MetadataView meta = source_metadata(node);
    if (stacks_decide && decided && have_same_stacks(meta, decided_meta) &&
        &node.subgraph() == &decided.subgraph()) {
      grouping.add_like(node, decided);
      continue;
    }
    decided = node;
    decided_meta = meta;
    std::span<const ModuleFrame> modules = meta.nn_module_stack;
    if (!meta.source_fn_stack.empty() && is_wanted(meta.source_fn_stack.back().callable, node) &&
        entries.names_layer_call(modules)) {
      const SourceFrame& frame = meta.source_fn_stack.back();
      grouping.add(node, frame, producer_of(node).module_path(), frame.callable);
      if (!modules.empty() && is_wanted(modules.back().class_name, node))
        modules = modules.first(modules.size() - 1);
    }
    for (const auto& [key, path, class_name] : modules) {
      if (!is_wanted(class_name, node)) continue;
      // Keys can collide, so the path and the class count too.
      const CallKey identity{key.data(), path.data(), class_name.data()};
      const bool needs_counting = !has_counted_keys && !path.empty();
      grouping.add(node, needs_counting ? counter.call_of(node, identity, class_name) : identity, path,
                   class_name);
      used_uncounted_keys_ = used_uncounted_keys_ || needs_counting;
    }
  }
  return grouping.take();
}

std::string CallFinder::family_of(Node node) const {
  const Node call = producer_of(node);
  const MetadataView meta = source_metadata(node);
  if (has_stray_torch_fn(node)) return operators_[call].family;
  if (!meta.source_fn_stack.empty()) {
    const std::string_view callable = meta.source_fn_stack.back().callable;
    const std::string name = expand_short_form(operators_.renamer().rename(callable, node));
    if (!meta.torch_fn || (name != expand_short_form(callable) && !looks_like_class(name))) {
      return family_of_source(name);
    }
  }
  if (!meta.torch_fn) return {};
  const std::string_view function = torch_fn_name(*meta.torch_fn);
  const std::string_view target = called_target(call);
  const bool calls_renamed_operator =
      operators_[call].name != target && function == parse_operator_name(target).base;
  return calls_renamed_operator ? operators_[call].family : family_of_name(function);
}

const std::map<std::string, std::vector<Node>, std::less<>>& CallFinder::families() {
  if (families_) return *families_;
  auto& families = families_.emplace();
  // Without rules the family follows from two interned strings and the operator.
  std::unordered_map<CallKey, std::vector<Node>*, CallKeyHash> known;
  for (const Node node : graph_.nodes()) {
    if (!node.is_call() || node.is_state()) continue;
    context_.cancellation.poll();
    const MetadataView meta = source_metadata(node);
    const CallKey key{meta.torch_fn ? meta.torch_fn->callable.data() : nullptr,
                      meta.source_fn_stack.empty() ? nullptr : meta.source_fn_stack.back().callable.data(),
                      &operators_[producer_of(node)]};
    std::vector<Node>*& nodes = known[key];
    if (nodes == nullptr || operators_.renamer().has_rules()) nodes = &families[family_of(node)];
    nodes->push_back(node);
  }
  families.erase("");
  return families;
}

bool CallFinder::is_inside_builtin_layer(Node node) const {
  const MetadataView meta = source_metadata(node);
  const auto is_layer = [&](std::string_view name) {
    return is_builtin_layer(operators_.renamer().rename(name, node));
  };
  return (!meta.nn_module_stack.empty() && is_layer(meta.nn_module_stack.back().class_name)) ||
         (!meta.source_fn_stack.empty() && is_layer(meta.source_fn_stack.back().callable));
}

std::vector<FoundCall> CallFinder::find_family(const Wanted& wanted) {
  const auto family = families().find(wanted.family);
  if (family == families().end()) return {};
  NodeGrouping grouping;
  for (const Node node : family->second) {
    if (wanted.kind == SourceKind::function && is_inside_builtin_layer(node)) continue;
    const MetadataView meta = source_metadata(node);
    const SourceFrame& frame = meta.torch_fn ? *meta.torch_fn : meta.source_fn_stack.back();
    const std::string_view spelling =
        meta.source_fn_stack.empty() ? frame.callable : meta.source_fn_stack.back().callable;
    if (has_unnumbered_torch_fn(node)) {
      grouping.add_alone(node, spelling);
    } else {
      grouping.add(node, frame, producer_of(node).module_path(), spelling);
    }
  }
  return grouping.take();
}

std::vector<FoundCall> CallFinder::find_foreign_function(const Wanted& wanted) {
  NodeGrouping grouping;
  for (const NodeId id : index_.of_function(wanted.name)) {
    const Node node = graph_[id];
    const SourceFrame& frame = source_metadata(node).source_fn_stack.back();
    grouping.add(node, frame, producer_of(node).module_path(), frame.callable);
  }
  return grouping.take();
}

void CallFinder::drop_leftovers(std::vector<FoundCall>& calls, const Wanted& wanted) const {
  // For each nested graph, the calls with a part in it or in a graph below it.
  struct Held {
    std::set<CallKey> keys;
    std::set<std::string_view> paths;
  };
  std::unordered_map<const Subgraph*, Held> held;
  for (const FoundCall& call : calls) {
    for (const Subgraph* graph = &call.nodes.front().subgraph(); graph->parent != nullptr;
         graph = graph->parent) {
      held[graph].keys.insert(call.key);
      // Old files name a layer's call differently inside the wrapper, but keep its path.
      if (wanted.kind == SourceKind::module_class) held[graph].paths.insert(call.module_path);
    }
  }
  const auto is_assertion = [&](Node node) { return operators_[node].role == Role::assertion; };
  const auto only_wraps_itself = [&](const FoundCall& call, Node node) {
    return std::ranges::any_of(producer_of(node).inputs(), [&](Node input) {
      const auto inner = held.find(input.nested());
      return inner != held.end() &&
             (inner->second.keys.contains(call.key) || inner->second.paths.contains(call.module_path));
    });
  };
  std::erase_if(calls, [&](const FoundCall& call) {
    const bool is_leftover = std::ranges::all_of(call.nodes, is_assertion) ||
                             (!held.empty() && std::ranges::all_of(call.nodes, [&](Node node) {
                               return only_wraps_itself(call, node);
                             }));
    if (is_leftover && context_.log.wants(LogLevel::debug)) {
      write_log(context_.log, LogLevel::debug, "left out of {}, as only assertions or a wrapper: {}",
                wanted.name, join_names(call.nodes));
    }
    return is_leftover;
  });
}

}  // namespace fxpart

#include "source/call_tree.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <span>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "graph/calls.hpp"
#include "graph/module_stack.hpp"
#include "graph/state.hpp"
#include "ops/operators.hpp"
#include "source/call_finder.hpp"

namespace fxpart {
namespace {

/// Export gives the call of a `no_grad` or autocast block only the root, wherever the block is.
bool records_modules(Node node) {
  const std::span<const ModuleFrame> frames = own_modules(node);
  return !frames.empty() && !(frames.back().path.empty() && runs_nested_graph(node));
}

class CallTreeBuilder {
 public:
  CallTreeBuilder(const Graph& graph, const Context& context)
      : operators_(graph, context),
        cancellation_(context.cancellation),
        tree_{graph, std::vector<SourceCall>(1), std::vector<std::size_t>(graph.size())},
        first_frame_(graph.size() + 1),
        function_calls_(graph.size()) {
    const Context quiet{.rules = context.rules, .cancellation = context.cancellation};
    CallFinder finder(graph, operators_, quiet);
    number_module_calls(finder);
    number_function_calls(finder);
  }

  CallTree build(const NodeFilter& filter) {
    for (const Subgraph& subgraph : tree_.graph.subgraphs()) place_graph(subgraph, 0);
    for (const Node node : tree_.graph.nodes()) {
      std::size_t& call = tree_.call_of_node[node.index()];
      if (node.is_call() && (!filter || filter(node))) {
        tree_.calls[call].nodes.push_back(node);
      } else {
        call = 0;
      }
    }
    if (filter) drop_empty_calls();
    sort_depth_first();
    return std::move(tree_);
  }

 private:
  /// The number of the call of each module in the node's stack.
  std::span<std::size_t> module_calls(Node node) {
    return std::span(module_calls_).subspan(first_frame_[node.index()], own_modules(node).size());
  }

  /// Keys alone do not tell the calls of a module apart in every release; source partitions do.
  void number_module_calls(CallFinder& finder) {
    std::set<std::string_view> classes;
    for (const Node node : tree_.graph.nodes()) {
      first_frame_[node.index() + 1] = first_frame_[node.index()] + own_modules(node).size();
      for (const ModuleFrame& frame : own_modules(node)) classes.insert(frame.class_name);
    }
    module_calls_.resize(first_frame_.back());
    // The parts of a call that spans graphs have one key.
    std::unordered_map<CallKey, std::size_t, CallKeyHash> numbers;
    for (const std::string_view class_name : classes) {
      for (const auto& call : finder.find({SourceKind::module_class, std::string(class_name)})) {
        const std::size_t number = numbers.try_emplace(call.key, numbers.size() + 1).first->second;
        for (const Node node : call.nodes) {
          const std::span<const ModuleFrame> frames = own_modules(node);
          for (std::size_t depth = 0; depth < frames.size(); ++depth) {
            if (frames[depth].class_name == class_name && frames[depth].path == call.module_path)
              module_calls(node)[depth] = number;
          }
        }
      }
    }
  }

  void number_function_calls(CallFinder& finder) {
    for (const auto& [family, members] : finder.families()) {
      for (const auto& call : finder.find({SourceKind::family, family, family})) {
        families_.push_back(family);
        for (const Node node : call.nodes) function_calls_[node.index()] = families_.size();
      }
    }
  }

  /// The child of `parent` with that number and name, which is added if it is new.
  std::size_t child(std::size_t parent, std::size_t number, std::string_view name, SourceKind kind,
                    std::string_view source, std::string_view module_path) {
    const auto [entry, is_new] = children_.try_emplace({parent, kind, number, name}, tree_.calls.size());
    if (is_new) {
      tree_.calls[parent].children.push_back(entry->second);
      tree_.calls.push_back({kind, std::string(source), module_path, parent});
    }
    return entry->second;
  }

  /// Whether `call` is, or lies in, a call of the module at `path`.
  [[nodiscard]] bool is_within(std::size_t call, std::string_view path) const {
    while (call != 0 && tree_.calls[call].module_path != path) call = tree_.calls[call].parent;
    return tree_.calls[call].module_path == path;
  }

  /// The call of the first `count` modules in the node's stack. `outer` is the call that runs the node's
  /// graph.
  std::size_t module_call(Node node, std::size_t count, std::size_t outer) {
    std::size_t call = outer;
    for (std::size_t depth = 0; depth < count; ++depth) {
      const auto& [key, path, class_name] = own_modules(node)[depth];
      if (depth == 0 && path.empty() && tree_.calls.front().source.empty())
        tree_.calls.front().source = class_name;
      // The stack in a nested graph repeats the modules that hold its call.
      if (is_within(outer, path)) continue;
      call = child(call, module_calls(node)[depth], path, SourceKind::module_class, class_name, path);
    }
    return call;
  }

  /// How many module calls, from the outermost inwards, hold both nodes.
  std::size_t shared_modules(Node a, Node b) {
    const auto [first, second] = std::pair(own_modules(a), own_modules(b));
    std::size_t depth = 0;
    while (depth < std::min(first.size(), second.size()) && first[depth].path == second[depth].path &&
           module_calls(a)[depth] == module_calls(b)[depth])
      ++depth;
    return depth;
  }

  /// `landmarks` are the calls of the node's graph that say where the model was. Outside the modules that run
  /// both before and after it, a call without a record would seem to form a cycle with them.
  std::size_t module_of(Node node, std::span<const Node> landmarks, std::size_t outer) {
    const auto next = std::ranges::lower_bound(landmarks, node);
    if (records_modules(node) || next == landmarks.begin() || next == landmarks.end())
      return module_call(node, own_modules(node).size(), outer);
    return module_call(*next, shared_modules(*std::prev(next), *next), outer);
  }

  std::size_t innermost_call(Node node, std::size_t module) {
    const std::string_view path = tree_.calls[module].module_path;
    if (const std::size_t number = function_calls_[node.index()])
      return child(module, number, {}, SourceKind::family, families_[number - 1], path);
    const std::span<const SourceFrame> sources = node.meta_view().source_fn_stack;
    if (!own_modules(node).empty() || sources.empty() || !looks_like_class(sources.back().callable))
      return module;
    // A class of the user's, in a graph that records sources and no modules.
    return child(module, 0, sources.back().name, SourceKind::module_class, sources.back().callable, path);
  }

  /// A nested graph is placed at the first call that runs it.
  void place_graph(const Subgraph& subgraph, std::size_t outer) {
    if (!placed_.insert(&subgraph).second) return;
    std::vector<Node> landmarks;
    for (const Node node : subgraph.nodes) {
      // A quantizer copies the stacks of quantize and dequantize nodes from their neighbours.
      if (is_operation(node) && records_modules(node) && !operators_[node].is_qdq())
        landmarks.push_back(node);
    }
    for (const Node node : subgraph.nodes) {
      cancellation_.poll();
      if (node.is_getitem()) tree_.call_of_node[node.index()] = tree_.call_of_node[producer_of(node).index()];
      if (!is_operation(node)) continue;
      const std::size_t module = module_of(node, landmarks, outer);
      tree_.call_of_node[node.index()] = innermost_call(node, module);
      for (const Node input : node.inputs()) {
        if (input.nested() != nullptr) place_graph(*input.nested(), module);
      }
    }
  }

  /// A call is added after its parent, so going backwards meets the children first.
  void drop_empty_calls() {
    const auto is_empty = [&](std::size_t index) {
      return tree_.calls[index].nodes.empty() && tree_.calls[index].children.empty();
    };
    for (std::size_t index = tree_.calls.size(); index-- > 0;)
      std::erase_if(tree_.calls[index].children, is_empty);
  }

  /// Keeps only the calls that the root leads to.
  void sort_depth_first() {
    std::vector<std::size_t> position(tree_.calls.size());
    std::vector<SourceCall> sorted;
    sorted.reserve(tree_.calls.size());
    for (std::vector<std::size_t> pending{0}; !pending.empty();) {
      const std::size_t index = pending.back();
      pending.pop_back();
      position[index] = sorted.size();
      const SourceCall& call = sorted.emplace_back(std::move(tree_.calls[index]));
      pending.insert(pending.end(), call.children.rbegin(), call.children.rend());
    }
    for (SourceCall& call : sorted) {
      call.parent = position[call.parent];
      for (std::size_t& index : call.children) index = position[index];
    }
    for (std::size_t& index : tree_.call_of_node) index = position[index];
    tree_.calls = std::move(sorted);
  }

  Operators operators_;
  const Cancellation& cancellation_;
  CallTree tree_;
  /// Calls are numbered from 1. By node, where its part of `module_calls_` starts.
  std::vector<std::size_t> first_frame_;
  std::vector<std::size_t> module_calls_;
  /// By node, the number of its function's call; and by that number less one, the function's family.
  std::vector<std::size_t> function_calls_;
  std::vector<std::string> families_;
  std::set<const Subgraph*> placed_;
  std::map<std::tuple<std::size_t, SourceKind, std::size_t, std::string_view>, std::size_t> children_;
};

void add_totals(CallTree& tree, const Cancellation& cancellation) {
  // The state that each call reads. Children come later, and add theirs to their parent's.
  std::vector<std::vector<Node>> state(tree.calls.size());
  for (std::size_t index = tree.calls.size(); index-- > 0;) {
    cancellation.poll();
    SourceCall& call = tree.calls[index];
    std::vector<Node> read = std::move(state[index]);
    for (const Node node : call.nodes) {
      if (is_operation(node)) ++call.operations;
      std::ranges::copy_if(node.inputs(), std::back_inserter(read), &Node::is_state);
    }
    sort_unique(read);
    StateSum sum;
    for (const Node node : read) sum.add(node);
    call.state = {sum.count(), sum.bytes(), sum.unknown()};
    if (index == 0) break;
    tree.calls[call.parent].operations += call.operations;
    state[call.parent].insert(state[call.parent].end(), read.begin(), read.end());
  }
}

}  // namespace

CallTree call_tree_without_totals(const Graph& graph, const Context& context) {
  return CallTreeBuilder(graph, context).build({});
}

CallTree call_tree(const Graph& graph, const NodeFilter& filter, const Context& context) {
  CallTree tree = CallTreeBuilder(graph, context).build(filter);
  add_totals(tree, context.cancellation);
  return tree;
}

}  // namespace fxpart

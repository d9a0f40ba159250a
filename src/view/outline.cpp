#include "view/outline.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "graph/calls.hpp"
#include "graph/module_stack.hpp"
#include "graph/text.hpp"
#include "source/call_finder.hpp"

namespace fxpart::view {
namespace {

/// Whether a quantize or dequantize node can lie on the edge from its operand without hiding another edge.
bool fits_on_edge(Node node, const Operators& operators) {
  const Node operand = first_operand(node);
  if (!operators[node].is_qdq() || !operand || node.users().empty()) return false;
  return std::ranges::all_of(node.inputs(), [&](Node input) {
    return input == operand || input.is_state() || operators[producer_of(input)].role == Role::choose_qparams;
  });
}

std::vector<Node> find_hosts(const Graph& graph, const Operators& operators) {
  std::vector<Node> hosts(graph.size());
  // Backwards, so that a node's readers have their hosts.
  for (std::size_t i = graph.size(); i-- > 0;) {
    const Node node = graph.nodes()[i];
    const Node producer = producer_of(node);
    const bool goes_with_reader = (node.is_state() && !node.is_call()) || node.nested() != nullptr ||
                                  (producer.is_call() && fits_on_edge(producer, operators));
    if (!goes_with_reader) {
      hosts[i] = node;
      continue;
    }
    for (const Node user : node.users()) {
      if (!hosts[i]) hosts[i] = hosts[user.index()];
    }
    if (!hosts[i] && is_operation(node)) hosts[i] = node;
  }
  for (const Node node : graph.nodes()) {
    if (node.is_getitem()) hosts[node.index()] = hosts[node.inputs().front().index()];
    if (node.is_getitem() && !hosts[node.index()]) hosts[node.index()] = node;
  }
  return hosts;
}

/// `1.conv` for `layer.1.conv` in `layer`.
std::string_view relative_path(std::string_view path, std::string_view outer) {
  const bool is_inside = !outer.empty() && path.size() > outer.size() && text::has_dotted_prefix(path, outer);
  return is_inside ? path.substr(outer.size() + 1) : path;
}

/// Export gives the call of a `no_grad` or autocast block only the root, wherever the block is.
bool records_modules(Node node) {
  const std::span<const ModuleFrame> frames = own_modules(node);
  return !frames.empty() && !(frames.back().path.empty() && runs_nested_graph(node));
}

class TreeBuilder {
 public:
  TreeBuilder(const Graph& graph, const Operators& operators, const Context& context)
      : graph_(graph), module_calls_(graph.size()), source_calls_(graph.size()) {
    outline_.hosts = find_hosts(graph, operators);
    outline_.families.resize(graph.size());
    const Context quiet{.rules = context.rules};
    CallFinder finder(graph, operators, quiet);
    number_module_calls(finder);
    number_source_calls(finder);
  }

  Outline build() {
    outline_.groups.emplace_back();
    roots_[&graph_.top()] = 0;
    for (const Subgraph& subgraph : graph_.subgraphs()) {
      if (!roots_.contains(&subgraph))
        roots_[&subgraph] = add_group(roots_.at(subgraph.parent), {.label = subgraph.name});
      place_nodes(subgraph);
    }
    return std::move(outline_);
  }

 private:
  /// More inputs than this are weights in all but name, and each goes beside its only reader.
  static constexpr std::size_t few_inputs = 12;

  [[nodiscard]] bool has_box(Node node) const { return outline_.hosts[node.index()] == node; }

  /// Keys alone do not tell the calls of a module apart in every release; source partitions do.
  void number_module_calls(CallFinder& finder) {
    std::set<std::string_view> classes;
    for (const Node node : graph_.nodes()) {
      module_calls_[node.index()].resize(own_modules(node).size());
      for (const ModuleFrame& frame : own_modules(node)) classes.insert(frame.class_name);
    }
    for (const std::string_view class_name : classes) {
      for (const Call& call : finder.find({SourceKind::module_class, std::string(class_name)})) {
        ++calls_;
        for (const Node node : call.nodes) {
          const std::span<const ModuleFrame> frames = own_modules(node);
          for (std::size_t depth = 0; depth < frames.size(); ++depth) {
            if (frames[depth].class_name == class_name && frames[depth].path == call.module_path)
              module_calls_[node.index()][depth] = calls_;
          }
        }
      }
    }
  }

  void number_source_calls(CallFinder& finder) {
    for (const auto& [family, members] : finder.families()) {
      for (const Node node : members) outline_.families[node.index()] = family;
      for (const Call& call : finder.find({SourceKind::family, family, family})) {
        ++calls_;
        if (std::ranges::count_if(call.nodes, [&](Node node) { return has_box(node); }) < 2) continue;
        for (const Node node : call.nodes) source_calls_[node.index()] = calls_;
      }
    }
  }

  std::size_t add_group(std::size_t parent, Group group) {
    if (group.kind != Group::Kind::module) group.path = outline_.groups[parent].path;
    outline_.groups[parent].items.push_back({.group = outline_.groups.size()});
    outline_.groups.push_back(std::move(group));
    parents_.push_back(parent);
    return outline_.groups.size() - 1;
  }

  /// The group in `parent` for one call, which `describe` makes on first use.
  template <class Describe>
  std::size_t group_for(std::size_t parent, std::size_t call, std::string_view name,
                        const Describe& describe) {
    const auto [entry, is_new] = children_.try_emplace({parent, call, name});
    if (is_new) entry->second = add_group(parent, describe());
    return entry->second;
  }

  /// Whether `group` lies in a call of the module at `path`.
  [[nodiscard]] bool is_within(std::size_t group, std::string_view path) const {
    while (group != 0 && outline_.groups[group].path != path) group = parents_[group];
    return outline_.groups[group].path == path;
  }

  /// The group of the first `count` modules in the node's stack.
  std::size_t module_group(Node node, std::size_t count) {
    const std::size_t root = roots_.at(&node.subgraph());
    std::size_t group = root;
    for (std::size_t depth = 0; depth < count; ++depth) {
      const ModuleFrame& frame = own_modules(node)[depth];
      // The stack in a nested graph repeats the modules that hold its call.
      if (is_within(root, frame.path)) continue;
      group = group_for(group, module_calls_[node.index()][depth], frame.path, [&] {
        const std::string_view label = relative_path(frame.path, outline_.groups[group].path);
        // A bare index says little away from its container.
        return Group{Group::Kind::module,
                     std::string(text::is_number(label) ? last_two_parts(frame.path) : label), frame.path,
                     frame.class_name};
      });
    }
    return group;
  }

  /// How many module calls, from the outermost inwards, hold both nodes.
  [[nodiscard]] std::size_t shared_modules(Node a, Node b) const {
    const auto [first, second] = std::pair(own_modules(a), own_modules(b));
    std::size_t depth = 0;
    while (depth < std::min(first.size(), second.size()) && first[depth].path == second[depth].path &&
           module_calls_[a.index()][depth] == module_calls_[b.index()][depth])
      ++depth;
    return depth;
  }

  /// A call that records no modules, such as one that export inserts, goes into those that run both before
  /// and after it. Outside them it would seem to form a cycle with them.
  std::size_t group_of_call(Node node, std::span<const Node> calls_in_modules) {
    const std::span<const ModuleFrame> frames = own_modules(node);
    const auto next = std::ranges::lower_bound(calls_in_modules, node);
    const bool lies_between =
        !records_modules(node) && next != calls_in_modules.begin() && next != calls_in_modules.end();
    const std::size_t group = lies_between ? module_group(*next, shared_modules(*std::prev(next), *next))
                                           : module_group(node, frames.size());
    const std::string& family = outline_.families[node.index()];
    if (const std::size_t call = source_calls_[node.index()])
      return group_for(group, call, {}, [&] { return Group{Group::Kind::source, family}; });
    if (!frames.empty() || !family.empty() || node.meta().source_fn_stack.empty()) return group;
    // A class of the user's, in a graph that records sources and no modules.
    const SourceFrame& frame = node.meta().source_fn_stack.back();
    return group_for(group, 0, frame.name,
                     [&] { return Group{Group::Kind::source, std::string(frame.name), {}, frame.callable}; });
  }

  static std::string_view last_two_parts(std::string_view path) {
    return relative_path(path, text::qualifier(text::qualifier(path)));
  }

  void place_nodes(const Subgraph& subgraph) {
    const std::size_t root = roots_.at(&subgraph);
    std::vector<Node> calls_in_modules;
    for (const Node node : subgraph.nodes) {
      if (node.is_call() && has_box(node) && records_modules(node)) calls_in_modules.push_back(node);
    }
    const auto is_input = [&](Node node) { return node.op() == Op::placeholder && has_box(node); };
    const bool has_many_inputs =
        std::cmp_greater(std::ranges::count_if(subgraph.placeholders, is_input), few_inputs);
    const auto waits_for_reader = [&](Node node) {
      return has_many_inputs && is_input(node) && !node.users().empty() && has_box(node.users().front());
    };
    for (const Node node : subgraph.nodes) {
      if (!has_box(node) || waits_for_reader(node)) continue;
      const std::size_t group = node.is_call() ? group_of_call(node, calls_in_modules) : root;
      for (const Node input : node.inputs()) {
        if (waits_for_reader(input) && input.users().front() == node)
          outline_.groups[input.users().size() == 1 ? group : root].items.push_back({input});
      }
      place_node(node, group);
    }
  }

  /// A call opens into the nested graphs that it is the first to run.
  void place_node(Node node, std::size_t group) {
    std::vector<const Subgraph*> bodies;
    for (const Node input : node.inputs()) {
      const Subgraph* body = input.nested();
      if (body != nullptr && node.is_call() && !roots_.contains(body) &&
          std::ranges::count(bodies, body) == 0)
        bodies.push_back(body);
    }
    if (bodies.empty()) return outline_.groups[group].items.push_back({node});
    const std::size_t call = add_group(group, {.label = std::string(node.name()), .call = node});
    for (const Subgraph* body : bodies)
      roots_[body] = bodies.size() == 1 ? call : add_group(call, {.label = body->name});
  }

  const Graph& graph_;
  Outline outline_;
  /// Calls are numbered from 1. By node: the call of each module in its stack, and that of its function.
  std::size_t calls_ = 0;
  std::vector<std::vector<std::size_t>> module_calls_;
  std::vector<std::size_t> source_calls_;
  std::vector<std::size_t> parents_{0};
  std::map<const Subgraph*, std::size_t> roots_;
  std::map<std::tuple<std::size_t, std::size_t, std::string_view>, std::size_t> children_;
};

/// Drops the groups of a function that add nothing: those that fill their module, or hold one item.
void dissolve_needless_groups(Outline& outline) {
  std::vector<Group>& groups = outline.groups;
  for (Group& group : groups) {
    std::vector<Item> items;
    for (const Item& item : group.items) {
      Group& inner = groups[item.group];
      const bool fills_module = group.kind == Group::Kind::module && group.items.size() == 1;
      if (item.node || inner.kind != Group::Kind::source || (!fills_module && inner.items.size() > 1)) {
        items.push_back(item);
      } else {
        std::ranges::copy(std::exchange(inner.items, {}), std::back_inserter(items));
      }
    }
    group.items = std::move(items);
  }
}

}  // namespace

Outline make_outline(const Graph& graph, const Operators& operators, const Context& context) {
  Outline outline = TreeBuilder(graph, operators, context).build();
  dissolve_needless_groups(outline);
  fold_repeats(outline, operators);
  tuck_away_glue(outline);
  cut_into_chunks(outline);
  return outline;
}

}  // namespace fxpart::view

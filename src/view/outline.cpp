#include "view/outline.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <span>
#include <utility>

#include "graph/calls.hpp"
#include "source/call_tree.hpp"
#include "support/text.hpp"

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
    const bool goes_with_reader = node.is_state() || node.nested() != nullptr ||
                                  (producer.is_call() && fits_on_edge(producer, operators));
    if (!goes_with_reader) {
      hosts[i] = node;
      continue;
    }
    for (const Node user : node.users()) {
      if (!hosts[i]) hosts[i] = hosts[user.index()];
    }
    if (!hosts[i] && is_operation(node) && !node.is_state()) hosts[i] = node;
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

/// Lays the tree of calls out as groups, and opens each higher-order call into its graphs.
class OutlineBuilder {
 public:
  OutlineBuilder(const Graph& graph, const Operators& operators, const Context& context)
      : graph_(graph),
        cancellation_(context.cancellation),
        tree_(call_tree_without_totals(graph, context)),
        needs_group_(tree_.calls.size(), true) {
    outline_.hosts = find_hosts(graph, operators);
    outline_.families.resize(graph.size());
    for (std::size_t index = 0; index < tree_.calls.size(); ++index) {
      const SourceCall& call = tree_.calls[index];
      if (call.kind != SourceKind::family) continue;
      for (const Node node : call.nodes) outline_.families[node.index()] = call.source;
      needs_group_[index] = std::ranges::count_if(call.nodes, [&](Node node) { return has_box(node); }) > 1;
    }
  }

  Outline build() {
    outline_.groups.emplace_back();
    roots_[&graph_.top()] = {};
    for (const Subgraph& subgraph : graph_.subgraphs()) {
      if (!roots_.contains(&subgraph))
        roots_[&subgraph] = {add_group(roots_.at(subgraph.parent).group, {.label = subgraph.name})};
      place_nodes(subgraph);
    }
    return std::move(outline_);
  }

 private:
  /// The group of a graph, and the call of the tree that runs it.
  struct Root {
    std::size_t group = 0;
    std::size_t call = 0;
  };

  /// More inputs than this are weights in all but name, and each goes beside its only reader.
  static constexpr std::size_t few_inputs = 12;

  [[nodiscard]] bool has_box(Node node) const { return outline_.hosts[node.index()] == node; }

  std::size_t add_group(std::size_t parent, Group group) {
    if (group.kind != Group::Kind::module) group.path = outline_.groups[parent].path;
    outline_.groups[parent].items.push_back({.group = outline_.groups.size()});
    outline_.groups.push_back(std::move(group));
    return outline_.groups.size() - 1;
  }

  [[nodiscard]] Group describe(const SourceCall& call, std::size_t parent) const {
    if (call.kind == SourceKind::family) return {Group::Kind::source, call.source};
    if (call.module_path == tree_.calls[call.parent].module_path && !call.nodes.empty()) {
      // A graph without module stacks names the call only in its sources.
      const std::span<const SourceFrame> sources = call.nodes.front().meta_view().source_fn_stack;
      if (!sources.empty()) return {Group::Kind::source, std::string(sources.back().name), {}, call.source};
    }
    return {Group::Kind::module, module_label(call.module_path, outline_.groups[parent].path),
            call.module_path, call.source};
  }

  /// The group for the part of the node's innermost call that lies in its graph.
  std::size_t group_of(Node node) {
    const auto [root, outer_call] = roots_.at(&node.subgraph());
    std::vector<std::size_t> inner_first;
    for (std::size_t call = tree_.call_of_node[node.index()]; call != outer_call && call != 0;
         call = tree_.calls[call].parent) {
      if (needs_group_[call]) inner_first.push_back(call);
    }
    std::size_t group = root;
    for (const std::size_t call : std::views::reverse(inner_first)) {
      const auto [entry, is_new] = children_.try_emplace({group, call});
      if (is_new) entry->second = add_group(group, describe(tree_.calls[call], group));
      group = entry->second;
    }
    return group;
  }

  void place_nodes(const Subgraph& subgraph) {
    const std::size_t root = roots_.at(&subgraph).group;
    const auto is_input = [&](Node node) { return node.op() == Op::placeholder && has_box(node); };
    const bool has_many_inputs =
        std::cmp_greater(std::ranges::count_if(subgraph.placeholders, is_input), few_inputs);
    const auto waits_for_reader = [&](Node node) {
      return has_many_inputs && is_input(node) && !node.users().empty() && has_box(node.users().front());
    };
    for (const Node node : subgraph.nodes) {
      cancellation_.poll();
      if (!has_box(node) || waits_for_reader(node)) continue;
      const std::size_t group = node.is_call() ? group_of(node) : root;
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
    std::size_t module = tree_.call_of_node[node.index()];
    if (tree_.calls[module].kind == SourceKind::family) module = tree_.calls[module].parent;
    for (const Subgraph* body : bodies)
      roots_[body] = {bodies.size() == 1 ? call : add_group(call, {.label = body->name}), module};
  }

  const Graph& graph_;
  const Cancellation& cancellation_;
  CallTree tree_;
  /// By call. A function that left one box needs none.
  std::vector<bool> needs_group_;
  Outline outline_;
  std::map<const Subgraph*, Root> roots_;
  /// By a group and a call within it.
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> children_;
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

std::string module_label(std::string_view path, std::string_view outer) {
  const std::string_view label = relative_path(path, outer);
  // A bare index says little away from its container.
  return std::string(text::is_number(label) ? relative_path(path, text::qualifier(text::qualifier(path)))
                                            : label);
}

std::vector<std::size_t> inner_groups_first(const Outline& outline) {
  std::vector<std::size_t> order{0};
  for (std::size_t next = 0; next < order.size(); ++next) {
    for (const Item& item : outline.groups[order[next]].items) {
      if (!item.node) order.push_back(item.group);
    }
  }
  std::ranges::reverse(order);
  return order;
}

Outline make_outline(const Graph& graph, const Operators& operators, const Context& context) {
  Outline outline = OutlineBuilder(graph, operators, context).build();
  dissolve_needless_groups(outline);
  context.cancellation.poll();
  fold_repeats(outline, operators);
  context.cancellation.poll();
  tuck_away_glue(outline);
  cut_into_chunks(outline);
  return outline;
}

}  // namespace fxpart::view

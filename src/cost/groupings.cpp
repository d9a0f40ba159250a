#include "cost/groupings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "cost/weights.hpp"
#include "fxpart/sites.hpp"
#include "graph/module_stack.hpp"
#include "ops/operators.hpp"
#include "source/call_tree.hpp"
#include "source/vocabulary.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// Rows that are found by their parent and name.
class RowTree {
 public:
  std::size_t child(std::size_t parent, std::string_view name, std::string_view detail = {}) {
    const auto [entry, is_new] = numbers_.try_emplace({parent, std::string(name)}, rows.size());
    if (is_new) add(parent, std::string(name), std::string(detail));
    return entry->second;
  }

  BreakdownRow& add(std::size_t parent, std::string name, std::string detail = {}) {
    rows.push_back({std::move(name), std::move(detail), parent, rows[parent].depth + 1});
    return rows.back();
  }

  std::vector<BreakdownRow> rows{1};

 private:
  std::map<std::pair<std::size_t, std::string>, std::size_t> numbers_;
};

void group_by_module(std::span<const Node> calls, RowTree& tree) {
  std::span<const ModuleFrame> last;
  std::vector<std::size_t> last_rows;
  for (const Node call : calls) {
    const std::span<const ModuleFrame> stack = enclosing_modules(call);
    // Neighbours share most of their stacks.
    const auto differs = std::ranges::mismatch(stack, last, {}, &ModuleFrame::path, &ModuleFrame::path).in1;
    last_rows.resize(static_cast<std::size_t>(differs - stack.begin()));
    for (const ModuleFrame& frame : std::span(differs, stack.end())) {
      const std::size_t parent = last_rows.empty() ? 0 : last_rows.back();
      if (frame.path.empty() && parent == 0) tree.rows.front().detail = frame.class_name;
      last_rows.push_back(frame.path.empty() ? parent : tree.child(parent, frame.path, frame.class_name));
    }
    last = stack;
    const bool is_bare_layer = stack.empty() && call.op() == Op::call_module;
    const std::size_t row = last_rows.empty() ? 0 : last_rows.back();
    tree.rows[is_bare_layer ? tree.child(0, call.target()) : row].nodes.push_back(call);
  }
}

void group_by_source(const Graph& graph, std::span<const Node> calls, const Context& context, RowTree& tree) {
  const CallTree sources = call_tree_without_totals(graph, context);
  const Operators operators(graph, context);
  for (const Node call : calls) {
    const SourceCall& innermost = sources.calls[sources.call_of_node[call.index()]];
    const bool is_function = innermost.kind == SourceKind::family;
    const SourceCall& module = is_function ? sources.calls[innermost.parent] : innermost;
    std::string name = is_function ? innermost.source : operators[call].family;
    if (is_builtin_layer(module.source)) name = fmt::format("nn.{}", text::last_part(module.source));
    tree.rows[tree.child(0, name)].nodes.push_back(call);
  }
}

void group_by_line(std::span<const Node> calls, const Context& context, RowTree& tree) {
  Sites sites = find_sites(calls, context);
  for (Site& site : sites.sites) {
    tree.add(0, fmt::format("{}:{}", site.frame.file, site.frame.line), std::string(site.frame.code)).nodes =
        std::move(site.nodes);
  }
  if (!sites.framework_only.empty()) tree.add(0, "(framework only)").nodes = std::move(sites.framework_only);
  if (!sites.no_stack.empty()) tree.add(0, "(no stack)").nodes = std::move(sites.no_stack);
}

void group_by_region(const Graph& graph, std::span<const Node> calls, std::span<const RegionGroup> groups,
                     RowTree& tree) {
  for (const RegionGroup& group : groups) {
    const std::size_t parent = tree.child(0, group.name);
    for (const std::vector<Node>& region : group.regions) {
      graph.check_contains(region);
      std::vector<Node> members = with_nested_calls(region);
      std::erase_if(members, [&](Node member) { return !std::ranges::binary_search(calls, member); });
      if (members.empty()) continue;
      BreakdownRow& row =
          tree.add(parent, members.front().qualified_name(), std::string(members.front().module_path()));
      row.nodes = std::move(members);
    }
  }
}

/// The path with `*` for each run of digits.
std::string without_numbers(std::string_view path) {
  std::string general;
  for (const char c : path) {
    if (!text::is_digit(c)) general += c;
    if (text::is_digit(c) && !general.ends_with('*')) general += '*';
  }
  return general;
}

/// What a row's path adds to its parent's, or all of it if the module belongs elsewhere.
std::string_view path_below_parent(std::span<const BreakdownRow> rows, const BreakdownRow& row) {
  const std::string& outer = rows[row.parent].name;
  const bool is_inside = !outer.empty() && text::has_dotted_prefix(row.name, outer);
  return std::string_view(row.name).substr(is_inside ? outer.size() : 0);
}

/// By row, a number that is equal for modules that are alike.
std::vector<std::size_t> number_alike(std::span<const BreakdownRow> rows) {
  using Children = std::vector<std::pair<std::string_view, std::size_t>>;
  std::map<std::tuple<std::string_view, std::int64_t, std::int64_t, Children>, std::size_t> known;
  std::vector<Children> children(rows.size());
  std::vector<std::size_t> numbers(rows.size());
  for (std::size_t index = rows.size(); index-- > 1;) {
    const BreakdownRow& row = rows[index];
    numbers[index] = known
                         .try_emplace({row.detail, row.amounts.flops, row.amounts.weight_bytes,
                                       std::move(children[index])},
                                      known.size())
                         .first->second;
    children[row.parent].emplace_back(path_below_parent(rows, row), numbers[index]);
  }
  return numbers;
}

}  // namespace

std::vector<BreakdownRow> group_calls(const Graph& graph, std::span<const Node> calls,
                                      const BreakdownOptions& options, const Context& context) {
  RowTree tree;
  const Operators operators(graph, context);
  switch (options.by) {
    case Grouping::module:
      group_by_module(calls, tree);
      break;
    case Grouping::source:
      group_by_source(graph, calls, context, tree);
      break;
    case Grouping::op:
      for (const Node call : calls) tree.rows[tree.child(0, operators[call].packet)].nodes.push_back(call);
      break;
    case Grouping::line:
      group_by_line(calls, context, tree);
      break;
    case Grouping::node:
      for (const Node call : calls) tree.add(0, call.qualified_name(), operators[call].name).nodes = {call};
      break;
    case Grouping::region:
      group_by_region(graph, calls, options.groups, tree);
      break;
  }
  return std::move(tree.rows);
}

std::vector<BreakdownRow> fold_repeats(std::vector<BreakdownRow> rows) {
  const std::vector<std::size_t> alike = number_alike(rows);
  // A module joins the first that is like it, under its own parent or under the one that its parent joined.
  std::map<std::tuple<std::size_t, std::string, std::size_t>, std::size_t> firsts;
  std::vector<std::size_t> first_of(rows.size());
  std::vector<std::size_t> repeats(rows.size());
  for (std::size_t index = 1; index < rows.size(); ++index) {
    const std::size_t parent = rows[index].parent;
    first_of[index] = firsts
                          .try_emplace({first_of[parent],
                                        without_numbers(path_below_parent(rows, rows[index])), alike[index]},
                                       index)
                          .first->second;
    if (rows[first_of[index]].parent == parent) ++repeats[first_of[index]];
  }
  std::vector<BreakdownRow> folded{{.detail = rows.front().detail, .nodes = std::move(rows.front().nodes)}};
  std::vector<std::size_t> position(rows.size());
  for (std::size_t index = 1; index < rows.size(); ++index) {
    const BreakdownRow& row = rows[index];
    if (first_of[index] == index) {
      const std::string_view below = path_below_parent(rows, row);
      const std::size_t parent = position[first_of[row.parent]];
      std::string name = below.size() < row.name.size() ? folded[parent].name : "";
      name += repeats[index] > 1 ? without_numbers(below) : std::string(below);
      position[index] = folded.size();
      folded.push_back({std::move(name), row.detail, parent, row.depth, repeats[index]});
    }
    std::ranges::copy(row.nodes, std::back_inserter(folded[position[first_of[index]]].nodes));
  }
  for (BreakdownRow& row : folded) std::ranges::sort(row.nodes);
  return folded;
}

}  // namespace fxpart

// The tree of calls as a table and as fields.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "fxpart/fields.hpp"
#include "report/page.hpp"
#include "report/phrases.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// By call, a number that is equal for calls with the same source, totals and children.
std::vector<std::size_t> number_structures(const CallTree& tree) {
  using Structure =
      std::tuple<std::string_view, std::size_t, std::int64_t, std::size_t, std::vector<std::size_t>>;
  std::map<Structure, std::size_t> known;
  std::vector<std::size_t> numbers(tree.calls.size());
  for (std::size_t index = tree.calls.size(); index-- > 0;) {
    const SourceCall& call = tree.calls[index];
    std::vector<std::size_t> children;
    children.reserve(call.children.size());
    for (const std::size_t child : call.children) children.push_back(numbers[child]);
    Structure structure{call.source, call.operations, call.state.bytes, call.state.unknown,
                        std::move(children)};
    numbers[index] = known.try_emplace(std::move(structure), known.size()).first->second;
  }
  return numbers;
}

/// A module's path from its parent, or a function's name.
std::string name_in_tree(const CallTree& tree, const SourceCall& call) {
  if (call.kind == SourceKind::family) return call.source + "()";
  std::string_view path = call.module_path;
  const std::string prefix = fmt::format("{}.", tree.calls[call.parent].module_path);
  if (path.starts_with(prefix)) path.remove_prefix(prefix.size());
  return std::string(path.empty() ? "(model)" : path);
}

/// A row of the table: one call, or a run of siblings that are like the call before them.
struct TreeRow {
  std::size_t depth = 0;
  std::vector<std::size_t> calls;
  bool is_repeat = false;
};

class TreeTable {
 public:
  TreeTable(const CallTree& tree, TextStyle style, TreeDetail detail)
      : tree_(tree), style_(style), detail_(detail), structures_(number_structures(tree)) {}

  [[nodiscard]] std::vector<Row> rows() const {
    std::vector<Row> rows;
    for (std::vector<TreeRow> pending{{0, {0}}}; !pending.empty();) {
      const TreeRow row = std::move(pending.back());
      pending.pop_back();
      rows.push_back(cells_of(row));
      if (row.is_repeat || row.depth == detail_.depth) continue;
      const std::vector<TreeRow> below = rows_below(row);
      pending.insert(pending.end(), below.rbegin(), below.rend());
    }
    return rows;
  }

 private:
  [[nodiscard]] std::vector<TreeRow> rows_below(const TreeRow& parent) const {
    std::vector<TreeRow> below;
    for (const std::size_t child : tree_.calls[parent.calls.front()].children) {
      const SourceCall& call = tree_.calls[child];
      if (call.kind == SourceKind::family && !detail_.functions) continue;
      // Only numbered modules are folded, since the name of any other says what it is for.
      const bool repeats = !style_.full && !below.empty() && is_numbered(call) &&
                           structures_[below.back().calls.back()] == structures_[child];
      if (repeats && below.back().is_repeat) {
        below.back().calls.push_back(child);
      } else {
        below.push_back({parent.depth + 1, {child}, repeats});
      }
    }
    return below;
  }

  static bool is_numbered(const SourceCall& call) {
    const std::string_view name = text::last_part(call.module_path);
    return call.kind == SourceKind::module_class && name.find_first_of("0123456789") != text::npos;
  }

  [[nodiscard]] Row cells_of(const TreeRow& row) const {
    constexpr std::size_t deepest_indent = 40;
    const SourceCall& call = tree_.calls[row.calls.front()];
    std::string name = std::string(2 * std::min(row.depth, deepest_indent), ' ') + name_in_tree(tree_, call);
    if (row.calls.size() > 1) name += " to " + name_in_tree(tree_, tree_.calls[row.calls.back()]);
    return {std::move(name), call.kind == SourceKind::family ? "" : short_class(call.source),
            std::to_string(call.operations),
            call.state.count == 0 ? "" : byte_size(call.state.bytes, call.state.unknown),
            row.is_repeat ? repeat_note(row.calls.size()) : ""};
  }

  static std::string repeat_note(std::size_t count) {
    return count == 1 ? "like the one before" : fmt::format("each of {}, like the one before", count);
  }

  const CallTree& tree_;
  TextStyle style_;
  TreeDetail detail_;
  std::vector<std::size_t> structures_;
};

}  // namespace

std::string to_text(const CallTree& tree, TextStyle style, TreeDetail detail) {
  const auto functions =
      static_cast<std::size_t>(std::ranges::count(tree.calls, SourceKind::family, &SourceCall::kind));
  Page page(style);
  page.heading(fmt::format("{}, {}", text::counted(tree.calls.size() - functions - 1, "module call"),
                           text::counted(functions, "function call")));
  page.table({"module", "class", ">operators", ">state", ""}, TreeTable(tree, style, detail).rows());
  return page.take();
}

fields::Record fields::describe(const CallTree& tree) {
  const auto describe_call = [](const SourceCall& call) {
    return Record{"SourceCall",
                  {{"kind", to_string(call.kind)},
                   {"source", call.source},
                   {"module_path", call.module_path},
                   {"parent", call.parent},
                   {"children", call.children},
                   {"nodes", list_of(call.nodes, located_node)},
                   {"operations", call.operations},
                   {"state", call.state}}};
  };
  return {"CallTree", {{"calls", list_of(tree.calls, describe_call)}}};
}

}  // namespace fxpart

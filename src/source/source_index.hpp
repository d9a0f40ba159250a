#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/operators.hpp"
#include "support/prefix_index.hpp"

namespace fxpart {

/// Finds the calls that a name concerns without a pass over the graph. Each table is built on first use, and
/// each answer is in graph order. A name counts both as the graph spells it and as the rules rename it.
class SourceIndex {
 public:
  struct ClassCalls {
    /// Whether the name matches this class of the graph before any renaming.
    [[nodiscard]] bool matches(std::string_view interned_name) const;

    /// Ascending.
    std::vector<const char*> interned_names;
    std::vector<NodeId> calls;
  };

  /// Borrows both.
  SourceIndex(const Graph& graph, const Operators& operators) : graph_(graph), operators_(operators) {}

  /// The calls with a matching class in their module stack, or at the end of their `source_fn_stack`.
  ClassCalls in_class(std::string_view wanted);
  /// The calls whose `source_fn_stack` ends in this callable.
  std::vector<NodeId> of_function(std::string_view callable);
  /// The calls of an operator, in any overload if the name gives none.
  std::vector<NodeId> of_operator(std::string_view wanted);
  /// The calls of the operator with this index in Operators.
  std::span<const Node> of_operator(std::size_t index);

 private:
  struct ClassList {
    /// Null for a name that the rules made.
    const char* interned_name;
    std::span<const NodeId> calls;
  };

  const PrefixIndex<std::size_t>& class_table();

  const Graph& graph_;
  const Operators& operators_;
  std::vector<ClassList> class_lists_;
  std::map<std::string, std::vector<NodeId>> by_renamed_class_;
  /// Positions in `class_lists_`, by `class_key`.
  std::optional<PrefixIndex<std::size_t>> by_class_;
  std::optional<PrefixIndex<NodeId>> by_function_;
  std::vector<std::vector<Node>> by_operator_;
  /// The calls whose operator is renamed, by its name before that.
  std::optional<PrefixIndex<NodeId>> by_old_target_;
};

}  // namespace fxpart

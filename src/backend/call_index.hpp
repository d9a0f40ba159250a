#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fxpart/support.hpp"
#include "graph/module_globs.hpp"
#include "ops/operators.hpp"
#include "source/call_finder.hpp"
#include "support/digraph.hpp"

namespace fxpart {

/// Names a set of calls: those of an operator, of a family, in a module glob or in a pattern's matches.
using Tag = std::size_t;
/// A union of such sets, ascending.
using Tags = std::vector<Tag>;

/// The sets of calls that support rules speak of, each found once however many entries name it. No set holds
/// a getitem.
class CallIndex {
 public:
  /// What an operator's or a family's name selects.
  struct Named {
    /// The calls of those operators.
    Tags operators;
    /// The calls that the family's functions were decomposed into, other than assertions.
    Tags families;
  };

  /// The calls of a family's functions, as the source of that name finds them.
  struct Family {
    std::string name;
    std::vector<std::vector<Node>> calls;
  };

  /// Borrows the graph and the context.
  CallIndex(const Graph& graph, const SupportRules& rules, const Context& context);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const MatchOptions& match_options() const { return match_options_; }
  [[nodiscard]] const Operators& operators() const { return operators_; }
  [[nodiscard]] bool is_assertion(Node call) const { return operators_[call].role == Role::assertion; }

  Named named(const std::string& name);
  /// The glob is one of the rules'.
  Tag in_module(std::string_view glob) { return globs_.add(glob); }
  Tag add(std::vector<Node> calls);

  /// In graph order.
  [[nodiscard]] std::span<const Node> calls(Tag tag) const { return calls_[tag]; }
  /// A call counts once for each of the sets that holds it.
  [[nodiscard]] std::size_t count(const Tags& tags) const;
  [[nodiscard]] const Tags& tags_of(Node call) const { return tags_of_[call.index()]; }
  /// The first of `tags` whose set holds the call.
  [[nodiscard]] std::optional<Tag> find(Node call, const Tags& tags) const;
  /// By tag, each family that has been named and that the graph has.
  [[nodiscard]] const std::map<Tag, Family>& families() const { return families_; }
  [[nodiscard]] bool is_core_aten_tag(Tag tag) const { return core_aten_tag_ == tag; }
  /// Whether the metadata records a call of the family, whatever operators it became.
  bool has_family(std::string_view family) { return finder_.families().contains(family); }

 private:
  Tag operator_tag(std::size_t index);
  Tag family_tag(const Wanted& wanted);
  Tag core_aten_tag();

  const Graph& graph_;
  const Context& context_;
  MatchOptions match_options_;
  Operators operators_;
  CallFinder finder_;
  /// Their numbers are the first tags.
  ModuleGlobs globs_;
  Digraph calls_of_operator_;
  std::map<std::size_t, Tag> operator_tags_;
  std::map<std::string, Tag> family_tags_;
  std::optional<Tag> core_aten_tag_;
  /// With `edge_names`, the operators that the other dialect spells differently, by that spelling.
  std::vector<std::pair<std::string, std::size_t>> other_names_;
  std::map<Tag, Family> families_;
  std::vector<std::vector<Node>> calls_;
  std::vector<Tags> tags_of_;
};

}  // namespace fxpart

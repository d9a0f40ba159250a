#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/call_index.hpp"
#include "fxpart/match.hpp"

namespace fxpart {

/// One entry of a support list, held against a graph.
class SupportEntry {
 public:
  /// Borrows both.
  SupportEntry(const CallSelector& selector, CallIndex& index);

  [[nodiscard]] const CallSelector& selector() const { return *selector_; }
  [[nodiscard]] const std::vector<Match>& matches() const { return matches_; }
  /// The sets that its operators and families stand for.
  [[nodiscard]] const Tags& names() const { return names_; }

  /// The calls that it names and that lie in its modules, whatever their tensors, in graph order. The time is
  /// that of its narrowest condition.
  [[nodiscard]] std::vector<Node> calls_in_scope() const;
  /// Whether the call has the operator and lies in a match, whatever its tensors and its module. Only an
  /// operator or a pattern names an assertion.
  [[nodiscard]] bool is_named(Node call) const;
  /// Whether a call that it names is named only as a part of a decomposed function.
  [[nodiscard]] bool is_named_by_origin(Node call) const;
  /// Whether it names a call in its scope by a pattern, or by the call's own operator other than through
  /// `core_aten`.
  [[nodiscard]] bool spells_out(Node call) const;

  /// As an entry of `supported`: why it does not cover a call in its scope. Empty if it does.
  [[nodiscard]] std::string why_not_covered(Node call) const;
  /// As an entry of `unsupported`: why it refuses a call in its scope. Empty if it does not.
  [[nodiscard]] std::string why_refused(Node call) const;

 private:
  [[nodiscard]] bool has_dtype(Node tensor) const;
  [[nodiscard]] bool has_rank(Node tensor) const;

  /// Whether a tensor meets all the entry's conditions, or may.
  [[nodiscard]] bool may_meet_conditions(Node tensor) const;

  const CallSelector* selector_;
  std::vector<Condition> conditions_;
  const CallIndex* index_;
  Tags operators_;
  Tags families_;
  /// Both of the above.
  Tags names_;
  Tags modules_;
  std::map<Tag, std::string_view> globs_;
  std::vector<Match> matches_;
  /// One tag, if there is a pattern.
  Tags matched_;
};

/// `a or b`, or for a long list `a, b, c or 879 more`.
std::string abridge_list(std::span<const std::string> items, std::string_view conjunction);

}  // namespace fxpart

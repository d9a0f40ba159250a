#pragma once

#include <cstddef>
#include <unordered_map>
#include <vector>

#include "match/compiled_pattern.hpp"

namespace fxpart {

/// Predicts where a pattern with a `*` must fail, so that the search does not follow a long chain again from
/// each of its nodes. It ignores captures, escapes and convexity. Its answers therefore do not depend on the
/// attempt, and are memoized.
class Lookahead {
 public:
  /// What lies ahead of a repeated call at one node.
  struct Run {
    /// The most repetitions from here.
    std::size_t length = 0;
    /// False only if no match repeats the call here once or more.
    bool may_succeed = false;
  };

  /// Borrows everything.
  Lookahead(const CompiledPattern& compiled, const Operators& operators, const NodeFilter& filter)
      : compiled_(compiled), operators_(operators), filter_(filter) {}

  /// False only if `instruction` cannot match `operand`. It recurses on the pattern, never on the graph.
  bool may_match(const Instruction& instruction, const Operand& operand);
  Run run_at(const Instruction& call, Node node);

 private:
  [[nodiscard]] std::vector<Atom> atoms_at(const Instruction& call, Node node) const;
  /// Whether the call's operands from `first` on may match the atom's arguments.
  bool may_match_operands(const Instruction& call, const Atom& atom, Node node, std::size_t first);
  bool may_match_once(const Instruction& call, Node node);
  /// Counts in `run` the repetitions that take `atom` at `node` and go on as `rest`.
  void extend(Run& run, const Instruction& call, const Atom& atom, Node node, const Run& rest);

  const CompiledPattern& compiled_;
  const Operators& operators_;
  const NodeFilter& filter_;
  std::unordered_map<const Instruction*, std::unordered_map<Node, Run>> runs_;
  std::unordered_map<const Instruction*, std::unordered_map<Node, bool>> single_calls_;
};

}  // namespace fxpart

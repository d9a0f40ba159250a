#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "fxpart/match.hpp"
#include "match/operand.hpp"
#include "source/call_finder.hpp"

namespace fxpart {

/// What a pattern's call can stand for: one operator with its getitem nodes, or a whole source partition.
struct Atom {
  /// The operator, or the one operator of a partition. Null for a partition of several.
  Node op{};
  const SourcePartition* partition = nullptr;
  /// Its first two arguments are taken in the other order.
  bool is_swapped = false;
};

/// The sources of one call, looked up in one graph.
struct Heads {
  /// By index in Operators.
  std::vector<bool> operators;
  std::vector<std::size_t> operator_indices;
  /// Whether a source names a wrapper such as `with_effects`, and so means the wrapper's own arguments.
  bool names_wrapper = false;
  /// By the nodes that stand for their results.
  std::unordered_multimap<Node, const SourcePartition*> partitions;
  std::size_t largest_partition = 1;
  bool is_commutative = false;
};

/// A pattern's node, bound to a graph.
struct Instruction {
  const detail::PatternNode* pattern = nullptr;
  /// Its children and then its keywords.
  std::vector<const Instruction*> operands;
  const Heads* heads = nullptr;
  /// Of a capture.
  std::size_t slot = 0;
  /// The captures that every match of it binds, ascending.
  std::vector<std::size_t> bound_slots;
  /// The most edges between its node and a capture.
  std::size_t reach = 0;
  /// Whether it is a call or holds one.
  bool has_call = false;
  /// The fewest calls that a match of it has, a named part counting at each use.
  std::size_t fewest_calls = 0;
};

/// A pattern, bound to a graph.
class CompiledPattern {
 public:
  static constexpr std::size_t unbounded = 1'000'000'000;

  /// Borrows everything.
  CompiledPattern(const Pattern& pattern, const Operators& operators, CallFinder& finder,
                  const MatchOptions& options, const SourceRules& rules);

  [[nodiscard]] const std::vector<const Instruction*>& roots() const { return roots_; }
  [[nodiscard]] const std::vector<std::string>& capture_names() const { return capture_names_; }

  /// Whether the capture may be a constant or a list.
  [[nodiscard]] bool takes_any_argument(std::size_t slot) const { return takes_any_argument_[slot]; }

  /// Appends the ways in which `call` can stand for `node`, the preferred first.
  void atoms_for(const Instruction& call, Node node, std::vector<Atom>& atoms) const;
  /// The atom's argument that the call's operand at `index` is matched against.
  [[nodiscard]] Operand operand_of(const Atom& atom, Node node, const Instruction& call,
                                   std::size_t index) const;
  /// False only if no call of the pattern can have `node` among its nodes.
  [[nodiscard]] bool may_hold(Node node) const {
    return held_operators_[operators_.index(node)] ||
           ((node.is_getitem() || !held_nodes_.empty()) && holds_indirectly(node));
  }
  /// The calls at which an output of the pattern may lie, and perhaps others, in graph order.
  [[nodiscard]] std::vector<Node> anchors() const;
  /// False only if no match that holds `node` goes on from it to one of its inputs.
  [[nodiscard]] bool may_descend_from(Node node) const {
    return node.is_getitem() || inner_operators_[operators_.index(node)];
  }
  /// Whether `node` lies in a source partition that some call of the pattern can stand for.
  [[nodiscard]] bool is_in_partition(Node node) const;
  /// Whether the only values of a match that may be read from outside are those of its one output's operator.
  [[nodiscard]] bool hides_inner_values() const {
    return roots_.size() == 1 && !has_shared_ && !options_.allow_escapes;
  }
  /// Whether a match is one line of operators, each matched after the one that reads it.
  [[nodiscard]] bool is_one_line() const {
    return !has_fork_ && held_nodes_.empty() && !options_.through_qdq;
  }
  [[nodiscard]] bool has_repetition() const { return has_repetition_; }
  /// False only if `instruction` cannot match at `node`. It looks at operators alone, a few levels deep.
  [[nodiscard]] bool may_match(const Instruction& instruction, Node node, int levels = 2) const;

  /// The sources of required calls that nothing in the graph answers to.
  [[nodiscard]] const std::vector<std::string>& absent_sources() const { return absent_sources_; }

 private:
  const Instruction* compile(const Pattern& pattern);
  const Heads* heads_for(const std::vector<std::string>& sources);
  void add_operators(Heads& heads, const Wanted& wanted);
  void add_partitions(Heads& heads, const Wanted& wanted);
  void own_atoms_for(const Instruction& call, Node node, std::vector<Atom>& atoms) const;
  /// What lies behind the quantize and dequantize nodes that a match may step over. Null if there are none.
  [[nodiscard]] Node stepped_over(Node node) const;
  [[nodiscard]] bool holds_indirectly(Node node) const;
  [[nodiscard]] bool is_commutative(Node op) const;
  [[nodiscard]] const std::vector<Node>& operands_of(const SourcePartition& partition) const;

  const Operators& operators_;
  CallFinder& finder_;
  const MatchOptions& options_;
  const SourceRules& rules_;
  std::unordered_map<const detail::PatternNode*, Instruction> instructions_;
  std::map<std::vector<std::string>, Heads> heads_;
  std::deque<SourcePartition> partitions_;
  std::vector<bool> held_operators_;
  /// Those of a call that is repeated or has another among its operands.
  std::vector<bool> inner_operators_;
  std::vector<Node> held_nodes_;
  bool has_repetition_ = false;
  bool has_shared_ = false;
  bool has_fork_ = false;
  mutable std::unordered_map<const SourcePartition*, std::vector<Node>> operands_by_partition_;
  std::vector<const Instruction*> roots_;
  std::vector<std::string> capture_names_;
  std::vector<bool> takes_any_argument_;
  std::vector<std::string> absent_sources_;
};

}  // namespace fxpart

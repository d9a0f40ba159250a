#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "match/program.hpp"
#include "match/workspace.hpp"

namespace fxpart {

/// A Miss, and how far it got.
struct ScoredMiss {
  std::size_t score = 0;
  std::shared_ptr<const Miss> miss;
};

/// For each node, the furthest failed attempt that matched it or failed at it.
using MissTable = std::unordered_map<Node, ScoredMiss>;

/// Matches one pattern by backtracking. The goals that remain are a linked list whose tails are shared, and
/// all bindings go on trails, so going back to a choice is cutting each back to a mark. It never recurses.
class Search {
 public:
  /// Borrows everything.
  Search(Workspace& workspace, const Pattern& pattern, const MatchOptions& options);

  /// By first node, without those that lie within others. Failures go into `misses`, if given.
  std::vector<Match> run(MissTable* misses = nullptr);

  /// For a node that no match holds, from the misses of a run.
  [[nodiscard]] Miss why_unmatched(Node node, const MissTable& misses) const;

  [[nodiscard]] const Program& program() const { return program_; }

 private:
  using GoalIndex = std::uint32_t;
  static constexpr GoalIndex no_goal = std::numeric_limits<GoalIndex>::max();

  struct Goal {
    enum class Task : std::uint8_t { match, test, choose_root };
    Task task;
    const Instruction* instruction;
    Operand operand;
    GoalIndex next;
  };

  struct Marks {
    std::size_t goals, members, placements, bindings, exposed;
  };

  struct Choice {
    GoalIndex goal;
    std::size_t option;
    Marks marks;
  };

  /// An atom that stands for `node`.
  struct Placement {
    Node node;
    Atom atom;
  };

  struct Binding {
    Node node;
    /// The named pattern that has been matched against it, if any.
    const Instruction* definition = nullptr;
  };

  void search_from(Node anchor);
  [[nodiscard]] Marks marks() const;
  void undo(const Marks& marks);
  void spend(std::size_t steps);
  GoalIndex push(Goal::Task task, const Instruction* instruction, const Operand& operand, GoalIndex next);

  std::size_t count_options(const Goal& goal, bool is_first_visit);
  /// These put the goals that follow from an option before `next`, and say whether it is still possible.
  bool attempt(const Goal& goal, std::size_t option, GoalIndex& next);
  bool attempt_root(const Goal& goal, std::size_t option, GoalIndex& next);
  bool attempt_named(const Goal& goal, GoalIndex& next);
  bool attempt_call(const Goal& goal, std::size_t option, GoalIndex& next);
  bool attempt_list(const Goal& goal, GoalIndex& next);
  bool passes_test(const Goal& goal);
  bool claim(Node node);
  std::vector<Node> root_candidates(const Instruction& root);

  /// Judges a complete assignment, and records it if it is a match.
  bool finish();
  bool check_escapes();
  bool check_convexity();
  void record();

  /// Returns false. `reason` is called only if the failure is worth keeping.
  template <class Reason>
  bool fail(Node node, const Reason& reason, bool is_complete = false);
  void keep_miss(Node node, std::size_t score, std::string reason);
  [[nodiscard]] bool improves_on_misses(Node node, std::size_t score) const;

  Workspace& workspace_;
  const MatchOptions& options_;
  Program program_;
  MissTable* misses_ = nullptr;
  std::size_t steps_ = 0;

  std::vector<Goal> goals_;
  std::vector<Choice> choices_;
  std::vector<Node> members_;
  std::vector<bool> is_member_;
  std::vector<Placement> placements_;
  std::vector<Binding> bindings_;
  /// Slots with what they held before.
  std::vector<std::pair<std::size_t, Binding>> binding_trail_;
  /// Values that may be read from outside.
  std::vector<Node> exposed_;
  std::vector<Node> roots_;
  std::vector<std::vector<Node>> candidates_;
  /// The choices that remain once the last root has its match.
  std::size_t choices_before_last_root_ = 0;
  std::vector<Atom> atoms_;
  std::vector<Node> scratch_;
  std::vector<std::vector<Node>> matched_roots_;
  std::vector<Match> found_;
};

template <class Reason>
bool Search::fail(Node node, const Reason& reason, bool is_complete) {
  constexpr std::size_t per_call = 1000;
  if (misses_ == nullptr || (placements_.empty() && !is_member_[node.index()] && !is_complete)) return false;
  const std::size_t score =
      (placements_.size() * per_call) + (is_complete ? per_call - 1 : binding_trail_.size());
  if (improves_on_misses(node, score)) keep_miss(node, score, reason());
  return false;
}

}  // namespace fxpart

#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "match/compiled_pattern.hpp"
#include "match/lookahead.hpp"
#include "match/misses.hpp"
#include "match/workspace.hpp"

namespace fxpart {

/// One place at which a match uses a capture. One tensor may be two captures, each with its own readers.
struct CaptureUse {
  std::string_view name;
  /// Null for the pattern's output.
  Node reader;
};

/// Matches one pattern by backtracking. The goals that remain are a linked list whose tails are shared, and
/// all bindings go on trails, so going back to a choice is cutting each back to a mark. It never recurses.
class Search {
 public:
  /// Borrows everything.
  Search(Workspace& workspace, const Pattern& pattern, const MatchOptions& options);

  /// By first node, without those that lie within others. Failures go into `misses`, if given.
  std::vector<Match> run(MissTable* misses = nullptr);

  /// For a node that no match holds, from the misses of a run.
  Miss why_unmatched(Node node, const MissTable& misses);
  /// Its reason alone, which is much cheaper after a long attempt.
  [[nodiscard]] std::string reason_unmatched(Node node, const MissTable& misses) const;
  /// The attempt that `misses` has for `node`, with all that the search left out of it.
  Miss miss_at(Node node, const MissTable& misses);
  [[nodiscard]] std::string reason_of(const MissTable::Attempt& attempt, const MissTable& misses) const;

  [[nodiscard]] const CompiledPattern& compiled() const { return compiled_; }

  /// Makes later runs keep what `uses_in` returns for each of their matches.
  void keep_uses() { keeps_uses_ = true; }
  [[nodiscard]] std::span<const CaptureUse> uses_in(const Match& match) const {
    return keeps_uses_ ? uses_by_match_.at(match.nodes) : std::span<const CaptureUse>();
  }

 private:
  using GoalIndex = std::uint32_t;
  static constexpr GoalIndex no_goal = std::numeric_limits<GoalIndex>::max();

  struct Goal {
    enum class Task : std::uint8_t { match, test, choose_root };
    Task task;
    const Instruction* instruction;
    Operand operand;
    GoalIndex next;
    /// The fewest calls that it and the goals after it still have to match.
    std::size_t calls_left;
  };

  struct Marks {
    std::size_t goals, members, placements, bindings, exposed, uses;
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
    /// How many of the placements up to this one are of calls that are not optional.
    std::size_t required_calls;
  };

  struct Binding {
    Node node;
    /// The named pattern that has been matched against it, if any.
    const Instruction* definition = nullptr;
    /// In place of `node`, for a constant or a list.
    const Argument* argument = nullptr;
    Node owner{};

    [[nodiscard]] bool is_bound() const { return node || argument != nullptr; }
  };

  using Omitted = MissTable::Omitted;
  /// What a matched call adds to the score of an attempt.
  static constexpr std::size_t score_per_call = 1000;

  [[nodiscard]] bool is_worth_trying(Node anchor);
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
  [[nodiscard]] bool agrees(const Binding& bound, const Binding& found) const;
  bool attempt_call(const Goal& goal, std::size_t option, GoalIndex& next);
  [[nodiscard]] Node sure_outside_reader(Node node) const;
  bool should_repeat(const Instruction& call, Node node, std::size_t option);
  bool attempt_list(const Goal& goal, GoalIndex& next);
  bool passes_test(const Goal& goal);
  bool claim(Node node);
  std::vector<Node> root_candidates(const Instruction& root);

  /// Judges a complete assignment, and records it if it is a match.
  bool finish();
  void join(Node node);
  void join_inner_qdq();
  bool check_escapes();
  bool check_inner_value(Node member);
  bool check_convexity();
  /// The node to blame and the reason, unless the nodes are convex.
  [[nodiscard]] std::optional<std::pair<Node, std::string>> find_nonconvexity(std::span<const Node> nodes,
                                                                              bool may_have_detour) const;
  void record();
  void mark_enclosed(const Match& match);

  /// Returns false. `reason` is called only if the failure is worth keeping.
  template <class Reason>
  bool fail(Node node, const Reason& reason, bool is_complete = false, Omitted omitted = Omitted::nothing);
  /// The node itself if an attempt involved it, else the first such user if the pattern names it, else null.
  [[nodiscard]] Node nearest_attempted(Node node, const MissTable& misses) const;
  [[nodiscard]] std::string why_never_reached(Node node) const;

  Workspace& workspace_;
  const MatchOptions& options_;
  CompiledPattern compiled_;
  Lookahead lookahead_;
  std::vector<Node> anchors_;
  MissTable* misses_ = nullptr;
  /// Whether explanations have grown too costly to follow a repetition twice.
  bool shares_failures_ = false;
  /// The repetitions followed since then: the call, its node and its option.
  std::set<std::tuple<const Instruction*, Node, std::size_t>> followed_runs_;
  /// Anchors whose match, if they have one, lies within a match already found.
  std::vector<bool> is_enclosed_;
  /// Whether the lookahead rules the current anchor out.
  bool is_hopeless_ = false;
  std::size_t steps_ = 0;
  /// That of the goal at hand.
  std::size_t calls_left_ = 0;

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
  bool keeps_uses_ = false;
  std::vector<CaptureUse> uses_;
  std::map<std::vector<Node>, std::vector<CaptureUse>> uses_by_match_;
};

template <class Reason>
bool Search::fail(Node node, const Reason& reason, bool is_complete, Omitted omitted) {
  if (misses_ == nullptr || (placements_.empty() && !is_member_[node.index()] && !is_complete)) return false;
  const std::size_t score =
      (placements_.size() * score_per_call) + (is_complete ? score_per_call - 1 : binding_trail_.size());
  if (!misses_->may_improve(roots_.front(), node, score, members_)) return false;
  const bool is_near =
      is_complete || (!placements_.empty() && placements_.back().required_calls > calls_left_);
  misses_->keep({roots_.front(), node, is_member_[node.index()], reason(), omitted, is_near}, score);
  return false;
}

}  // namespace fxpart

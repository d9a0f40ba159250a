// The backtracking loop, and what each kind of pattern node does in it.

#include "match/search.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "match/qdq_values.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {
namespace {

using PartKind = detail::PatternNode::Kind;
using Count = detail::PatternNode::Count;

}  // namespace

Search::Search(Workspace& workspace, const Pattern& pattern, const MatchOptions& options)
    : workspace_(workspace),
      options_(options),
      compiled_(pattern, workspace.operators(), workspace.finder(), options, workspace.context().rules),
      lookahead_(compiled_, workspace.operators(), options.filter),
      anchors_(compiled_.anchors()),
      is_member_(workspace.graph().size()),
      bindings_(compiled_.capture_names().size()),
      roots_(compiled_.roots().size()),
      candidates_(compiled_.roots().size()) {
  if (const std::size_t most = workspace.context().limits.pattern_size; pattern.node().size > most)
    throw BudgetError(fmt::format("the pattern has {} parts, and {} is the most (the limit pattern_size)",
                                  pattern.node().size, most));
}

Search::Marks Search::marks() const {
  return {goals_.size(),         members_.size(), placements_.size(),
          binding_trail_.size(), exposed_.size(), uses_.size()};
}

void Search::undo(const Marks& marks) {
  if (misses_ != nullptr) misses_->backtrack(marks.members);
  for (; members_.size() > marks.members; members_.pop_back()) is_member_[members_.back().index()] = false;
  for (; binding_trail_.size() > marks.bindings; binding_trail_.pop_back()) {
    bindings_[binding_trail_.back().first] = binding_trail_.back().second;
  }
  goals_.resize(marks.goals);
  placements_.resize(marks.placements);
  exposed_.resize(marks.exposed);
  uses_.resize(marks.uses);
}

void Search::spend(std::size_t steps) {
  constexpr std::size_t costly_steps = 100'000;
  workspace_.context().cancellation.poll();
  steps_ += steps;
  if (misses_ != nullptr && steps_ > std::min(costly_steps, options_.budget / 2)) shares_failures_ = true;
  if (steps_ <= options_.budget) return;
  throw BudgetError(fmt::format(
      "the pattern used up its budget of {} steps at {}; make it more specific, or raise the budget",
      options_.budget, roots_.front().qualified_name()));
}

Search::GoalIndex Search::push(Goal::Task task, const Instruction* instruction, const Operand& operand,
                               GoalIndex next) {
  const std::size_t own_calls = task == Goal::Task::test ? 0 : instruction->fewest_calls;
  goals_.push_back(
      {task, instruction, operand, next, own_calls + (next != no_goal ? goals_[next].calls_left : 0)});
  return static_cast<GoalIndex>(goals_.size() - 1);
}

void Search::search_from(Node anchor) {
  roots_.front() = anchor;
  matched_roots_.clear();
  choices_before_last_root_ = 0;
  GoalIndex current = no_goal;
  for (std::size_t root = roots_.size(); --root > 0;) {
    current = push(Goal::Task::choose_root, compiled_.roots()[root], {.position = root}, current);
  }
  current = push(Goal::Task::match, compiled_.roots().front(), {.node = anchor}, current);

  for (std::size_t option = 0;;) {
    spend(1);
    if (current == no_goal) {
      if (finish()) choices_.resize(choices_before_last_root_);
    } else {
      const Goal goal = goals_[current];
      calls_left_ = goal.calls_left;
      if (option + 1 < count_options(goal, option == 0)) choices_.push_back({current, option + 1, marks()});
      current = goal.next;
      if (attempt(goal, std::exchange(option, 0), current)) continue;
    }
    if (choices_.empty()) break;
    current = choices_.back().goal;
    option = choices_.back().option;
    undo(choices_.back().marks);
    choices_.pop_back();
  }
  undo({});
}

std::size_t Search::count_options(const Goal& goal, bool is_first_visit) {
  if (goal.task == Goal::Task::choose_root) {
    std::vector<Node>& candidates = candidates_[goal.operand.position];
    if (is_first_visit) candidates = root_candidates(*goal.instruction);
    return candidates.size();
  }
  const detail::PatternNode& pattern = *goal.instruction->pattern;
  if (pattern.kind == PartKind::either) return pattern.children.size();
  if (pattern.kind != PartKind::call) return 1;
  atoms_.clear();
  if (goal.operand.node) compiled_.atoms_for(*goal.instruction, goal.operand.node, atoms_);
  return atoms_.size() + (pattern.count == Count::one ? 0 : 1);
}

bool Search::attempt(const Goal& goal, std::size_t option, GoalIndex& next) {
  if (goal.task == Goal::Task::choose_root) return attempt_root(goal, option, next);
  if (goal.task == Goal::Task::test) return passes_test(goal);
  const Instruction& instruction = *goal.instruction;
  switch (instruction.pattern->kind) {
    case PartKind::named:
      return attempt_named(goal, next);
    case PartKind::call:
      return attempt_call(goal, option, next);
    case PartKind::list:
      return attempt_list(goal, next);
    case PartKind::or_none:
      if (goal.operand.is_none()) return true;
      break;
    case PartKind::tested:
      // The test comes second, so that a failure is blamed on a node that otherwise fits.
      next = push(Goal::Task::test, &instruction, goal.operand, next);
      break;
    case PartKind::either:
      break;
    default:
      return true;
  }
  next = push(Goal::Task::match, instruction.operands[option], goal.operand, next);
  return true;
}

/// The nodes at which a further output may match. It must reach each node that it shares with the outputs
/// before it, through nodes that the pattern can hold, so only what lies just after one of those is tried.
std::vector<Node> Search::root_candidates(const Instruction& root) {
  Node shared;
  for (const std::size_t slot : root.bound_slots) {
    const Node bound = bindings_[slot].node;
    if (bound && (!shared || bound.users().size() < shared.users().size())) shared = bound;
  }
  std::vector<Node> candidates;
  if (!shared) {
    const NodeRange all = roots_.front().subgraph().nodes;
    candidates.assign(std::ranges::lower_bound(anchors_, all.front()),
                      std::ranges::upper_bound(anchors_, all.back()));
    spend(candidates.size());
    return candidates;
  }
  std::unordered_set<Node> seen;
  candidates.push_back(shared);
  if (const Node quantized = first_operand(shared);
      quantized && workspace_.operators()[shared].role == Role::dequantize) {
    spend(quantized.users().size());
    std::ranges::copy_if(quantized.users(), std::back_inserter(candidates),
                         [&](Node twin) { return is_same_value(twin, shared, workspace_.operators()); });
  }
  for (std::size_t distance = 0, first = 0; distance <= root.reach && first < candidates.size(); ++distance) {
    const std::size_t last = candidates.size();
    for (std::size_t i = std::exchange(first, last); i < last; ++i) {
      spend(candidates[i].users().size());
      for (const Node user : candidates[i].users()) {
        if (!compiled_.may_hold(user) || (distance == root.reach && !user.is_getitem()) ||
            !seen.insert(user).second)
          continue;
        append_with_getitems(user, candidates);
      }
    }
  }
  sort_unique(candidates);
  std::erase_if(candidates, [](Node node) { return !node.is_call(); });
  return candidates;
}

bool Search::attempt_root(const Goal& goal, std::size_t option, GoalIndex& next) {
  const std::size_t root = goal.operand.position;
  if (option >= candidates_[root].size()) {
    return fail(roots_.front(), [&] {
      return fmt::format("nothing near {} can be output {} of the pattern", roots_.front().name(), root + 1);
    });
  }
  roots_[root] = candidates_[root][option];
  choices_before_last_root_ = choices_.size();
  next = push(Goal::Task::match, goal.instruction, {.node = roots_[root]}, next);
  return true;
}

bool Search::agrees(const Binding& bound, const Binding& found) const {
  if (bound.node || found.node) return is_same_value(bound.node, found.node, workspace_.operators());
  return bound.argument == found.argument ||
         (bound.argument != nullptr && found.argument != nullptr && *bound.argument == *found.argument);
}

bool Search::attempt_named(const Goal& goal, GoalIndex& next) {
  static const Argument none;
  const Instruction& instruction = *goal.instruction;
  const std::string& name = instruction.pattern->name;
  const Operand& operand = goal.operand;
  const bool is_hidden = name.starts_with('#');
  Binding found{.node = operand.node, .owner = operand.owner};
  const bool is_misspelled = operand.is_absent() && !operand.parameter.empty();
  if (!operand.node && !is_misspelled && compiled_.takes_any_argument(instruction.slot))
    found.argument = operand.argument != nullptr ? operand.argument : &none;
  if (!found.is_bound() && !is_hidden) {
    return fail(operand.owner, [&] {
      return fmt::format("{}, and the pattern needs a node for {}", operand.describe(), name);
    });
  }
  Binding& binding = bindings_[instruction.slot];
  if (binding.is_bound() && !agrees(binding, found)) {
    const auto shown = [](const Binding& one) {
      if (one.node) return std::string(one.node.name());
      return one.argument != nullptr ? to_string(*one.argument, one.owner) : "a constant";
    };
    return fail(operand.place(), [&] {
      return fmt::format("{} must be one {}, and is both {} and {}",
                         is_hidden ? "a definition's argument" : name, binding.node ? "node" : "value",
                         shown(binding), shown(found));
    });
  }
  if (keeps_uses_ && !is_hidden) uses_.push_back({name, operand.owner});
  const bool defines =
      !instruction.operands.empty() && (!binding.is_bound() || binding.definition != &instruction);
  if (!binding.is_bound() || defines) {
    binding_trail_.emplace_back(instruction.slot, binding);
    binding = found;
    binding.definition = defines ? &instruction : nullptr;
  }
  if (defines) next = push(Goal::Task::match, instruction.operands.front(), operand, next);
  return true;
}

bool Search::claim(Node node) {
  if (is_member_[node.index()]) {
    return fail(node, [&] {
      return fmt::format("two calls of the pattern both fall on {}; give it a name to use it twice",
                         node.name());
    });
  }
  is_member_[node.index()] = true;
  members_.push_back(node);
  if (!options_.filter || options_.filter(node)) return true;
  return fail(node, [&] { return fmt::format("the filter excludes {}", node.name()); });
}

bool Search::attempt_call(const Goal& goal, std::size_t option, GoalIndex& next) {
  const Instruction& call = *goal.instruction;
  const Count count = call.pattern->count;
  const Node node = goal.operand.node;
  if (option == atoms_.size()) {
    if (count == Count::one) {
      return fail(goal.operand.place(), [&] {
        return fmt::format("{}, not {}", goal.operand.describe(), fmt::join(call.pattern->sources, " or "));
      });
    }
    next = push(Goal::Task::match, call.operands.front(), goal.operand, next);
    return true;
  }
  const Atom atom = atoms_[option];
  if (count == Count::repeated && !should_repeat(call, node, option)) return false;
  const std::span nodes =
      atom.partition != nullptr ? std::span(atom.partition->nodes) : std::span(&atom.op, 1);
  spend(nodes.size());
  if (!std::ranges::all_of(nodes, [&](Node member) { return claim(member); })) return false;
  const std::size_t required_before = placements_.empty() ? 0 : placements_.back().required_calls;
  placements_.push_back({node, atom, required_before + (count == Count::one ? 1 : 0)});
  // The first argument goes first, except that named arguments, being mostly constants, are cheaper still.
  const std::size_t positional = call.pattern->children.size();
  for (std::size_t i = call.operands.size(); i-- > 0;) {
    const std::size_t index = (i + positional) % call.operands.size();
    const Instruction* operand = index == 0 && count == Count::repeated ? &call : call.operands[index];
    next = push(Goal::Task::match, operand, compiled_.operand_of(atom, node, call, index), next);
  }
  return true;
}

/// A reader of `node` that is sure to lie outside the match, so that the value would escape. Null if there is
/// none, or if that cannot be known before the match is complete.
Node Search::sure_outside_reader(Node node) const {
  if (placements_.empty() || !compiled_.hides_inner_values() || compiled_.is_in_partition(node)) return {};
  const auto reader = std::ranges::find_if(node.users(), [&](Node user) {
    const bool is_attached = user.is_getitem() || workspace_.operators()[user].role == Role::assertion;
    return !is_member_[user.index()] && !is_attached &&
           (compiled_.is_one_line() || !compiled_.may_hold(user));
  });
  return reader != node.users().end() ? *reader : Node();
}

/// Whether to repeat `call` at `node`. A chain that cannot lead to a match is skipped, unless the search is
/// collecting explanations. When explanations become too costly, each chain is followed only once more, and
/// later attempts reuse the failure found there.
bool Search::should_repeat(const Instruction& call, Node node, std::size_t option) {
  const Lookahead::Run run = lookahead_.run_at(call, node);
  if (run.may_succeed && !is_hopeless_) {
    const Node reader = misses_ == nullptr || shares_failures_ ? sure_outside_reader(node) : Node();
    return !reader || fail(node, [&] { return describe_escape(node, reader); });
  }
  if (misses_ == nullptr) return false;
  if (!shares_failures_ || followed_runs_.emplace(&call, node, option).second) return true;
  const MissTable::Attempt* first = run.may_succeed ? nullptr : misses_->find(node);
  const std::size_t score = ((placements_.size() + run.length) * score_per_call) + binding_trail_.size();
  if (first != nullptr && misses_->may_improve(roots_.front(), node, score, members_))
    misses_->keep({roots_.front(), first->node, false, first->reason, Omitted::run}, score);
  return false;
}

bool Search::attempt_list(const Goal& goal, GoalIndex& next) {
  const Instruction& list = *goal.instruction;
  const Operand& operand = goal.operand;
  const bool is_open = list.pattern->is_open;
  const std::size_t fixed = list.operands.size() - (is_open ? 1 : 0);
  const auto* items = operand.argument != nullptr ? operand.argument->get_if<Argument::List>() : nullptr;
  if (items == nullptr || items->size() < fixed || (!is_open && items->size() > fixed)) {
    return fail(operand.place(), [&] {
      return fmt::format("{}, and the pattern needs a list of {}{}", operand.describe(), fixed,
                         is_open ? " or more" : "");
    });
  }
  spend(items->size());
  for (std::size_t i = items->size(); i-- > 0;) {
    Operand item = operand;
    item.argument = &(*items)[i];
    item.node = operand.owner.resolve(*item.argument);
    next = push(Goal::Task::match, list.operands[std::min(i, fixed)], item, next);
  }
  return true;
}

bool Search::passes_test(const Goal& goal) {
  const detail::PatternNode& pattern = *goal.instruction->pattern;
  const Operand& operand = goal.operand;
  if (!pattern.condition) {
    if (operand.node && pattern.test(operand.node)) return true;
    return fail(operand.place(),
                [&] { return fmt::format("{}, which is not {}", operand.describe(), pattern.name); });
  }
  if (pattern.condition->subject == Condition::Subject::shared && operand.node)
    exposed_.push_back(operand.node);
  if (satisfies(operand, *pattern.condition, workspace_.operators())) return true;
  return fail(operand.place(), [&] { return describe_failure(operand, *pattern.condition); });
}

}  // namespace fxpart

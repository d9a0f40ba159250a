// A search's run over the anchors, and what it does with a complete assignment.

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "fxpart/connectivity.hpp"
#include "graph/calls.hpp"
#include "match/qdq_values.hpp"
#include "match/search.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// Keeps the first of equal matches, and none that lies within a larger one.
std::vector<Match> maximal(std::vector<Match> matches) {
  using Membership = std::pair<Node, std::size_t>;
  std::vector<Membership> memberships;
  for (std::size_t i = 0; i < matches.size(); ++i) {
    for (const Node node : matches[i].nodes) memberships.emplace_back(node, i);
  }
  sort_unique(memberships);
  const auto holders = [&](Node node) {
    return std::ranges::equal_range(memberships, node, {}, &Membership::first);
  };
  std::vector<bool> is_covered;
  for (std::size_t i = 0; i < matches.size(); ++i) {
    const std::vector<Node>& nodes = matches[i].nodes;
    const Node rarest = *std::ranges::min_element(nodes, {}, [&](Node node) { return holders(node).size(); });
    is_covered.push_back(std::ranges::any_of(holders(rarest), [&](const Membership& holder) {
      const std::size_t other = holder.second;
      const std::vector<Node>& more = matches[other].nodes;
      return (more.size() > nodes.size() || (more.size() == nodes.size() && other < i)) &&
             std::ranges::includes(more, nodes);
    }));
  }
  std::vector<Match> kept;
  kept.reserve(matches.size());
  for (std::size_t i = 0; i < matches.size(); ++i) {
    if (!is_covered[i]) kept.push_back(std::move(matches[i]));
  }
  std::ranges::sort(kept, {}, &Match::nodes);
  return kept;
}

}  // namespace

std::vector<Match> Search::run(MissTable* misses) {
  // Each anchor gets some free steps, so that the budget stops runaway patterns and not large graphs.
  constexpr std::size_t free_steps_per_node = 200;
  misses_ = misses;
  steps_ = 0;
  followed_runs_.clear();
  uses_by_match_.clear();
  shares_failures_ = false;
  is_enclosed_.assign(compiled_.has_repetition() ? workspace_.graph().size() : 0, false);
  // With a repetition, anchors are tried from last to first. The longest match is then found first, and the
  // anchors inside it can be skipped.
  const bool is_backwards = compiled_.has_repetition();
  for (std::size_t i = 0; i < anchors_.size(); ++i) {
    const Node anchor = anchors_[is_backwards ? anchors_.size() - 1 - i : i];
    workspace_.context().cancellation.poll();
    steps_ -= std::min(steps_, free_steps_per_node);
    const auto earlier = std::ssize(found_);
    if (is_worth_trying(anchor)) search_from(anchor);
    if (is_backwards) std::reverse(found_.begin() + earlier, found_.end());
  }
  if (is_backwards) std::ranges::reverse(found_);
  misses_ = nullptr;
  return maximal(std::exchange(found_, {}));
}

bool Search::is_worth_trying(Node anchor) {
  const Instruction& root = *compiled_.roots().front();
  if (!compiled_.has_repetition()) return misses_ != nullptr || compiled_.may_match(root, anchor);
  if (is_enclosed_[anchor.index()]) return false;
  is_hopeless_ = !lookahead_.may_match(root, {.node = anchor});
  // An attempt that is sure to fail is worth making only for its explanation.
  return misses_ != nullptr || !is_hopeless_;
}

bool Search::finish() {
  if (members_.empty()) return false;
  if (std::ranges::count(matched_roots_, roots_) > 0) return true;
  spend(members_.size() + matched_roots_.size());
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows as it is read.
  for (std::size_t i = 0; i < members_.size(); ++i) {
    for (const Node user : workspace_.attached_users(members_[i])) {
      if (user.is_getitem()) join(user);
    }
  }
  if (options_.through_qdq) join_inner_qdq();
  if (!check_escapes() || !check_convexity()) return false;
  record();
  return true;
}

void Search::join(Node node) {
  if (is_member_[node.index()]) return;
  is_member_[node.index()] = true;
  members_.push_back(node);
}

/// Takes in the nodes that quantize a member's result and dequantize it for another member.
void Search::join_inner_qdq() {
  const Operators& operators = workspace_.operators();
  std::vector<Node>& between = scratch_;
  between.clear();
  for (const Node member : members_) {
    for (const Node input : member.inputs()) {
      const Node source = requantized_source(input, operators);
      if (!source || !is_member_[source.index()]) continue;
      between.insert(between.end(), {input, first_operand(input)});
      for (const Node parameter : input.inputs()) {
        if (operators[parameter.producer()].role == Role::choose_qparams)
          append_with_getitems(parameter.producer(), between);
      }
    }
  }
  for (const Node node : between) join(node);
}

/// Also takes in the assertions on inner values, which would otherwise keep every cast from matching.
bool Search::check_escapes() {
  std::vector<Node>& readable = scratch_ = exposed_;
  readable.insert(readable.end(), roots_.begin(), roots_.end());
  sort_unique(readable);
  const auto given = std::ssize(readable);
  for (const auto& [node, atom, required_calls] : placements_) {
    if (!std::binary_search(readable.begin(), readable.begin() + given, node)) continue;
    if (atom.partition != nullptr) {
      readable.insert(readable.end(), atom.partition->nodes.begin(), atom.partition->nodes.end());
      continue;
    }
    readable.push_back(atom.op);
    for (std::size_t i = readable.size() - 1; i < readable.size(); ++i) {
      std::ranges::copy_if(workspace_.attached_users(readable[i]), std::back_inserter(readable),
                           &Node::is_getitem);
    }
  }
  sort_unique(readable);
  for (std::size_t i = 0, count = members_.size(); i < count; ++i) {
    if (std::ranges::binary_search(readable, members_[i]) || check_inner_value(members_[i])) continue;
    // Each choice made since this member was matched would end in the same escape.
    if (shares_failures_ && sure_outside_reader(members_[i])) {
      while (!choices_.empty() && choices_.back().marks.members > i) choices_.pop_back();
    }
    return false;
  }
  return true;
}

bool Search::check_inner_value(Node member) {
  const auto is_in_or_joins = [&](Node user) -> bool {
    if (workspace_.operators()[user].role == Role::assertion) join(user);
    return is_member_[user.index()];
  };
  if (options_.allow_escapes) {
    std::ranges::for_each(workspace_.attached_users(member), is_in_or_joins);
    return true;
  }
  const auto outside = std::ranges::find_if_not(member.users(), is_in_or_joins);
  if (outside == member.users().end()) return true;
  return fail(member, [&] { return describe_escape(member, *outside); }, /*is_complete=*/true);
}

bool Search::check_convexity() {
  if (options_.allow_non_convex || members_.size() == 1) return true;
  if (Workspace::are_far_apart(members_)) {
    return workspace_.is_convex(members_) ||
           fail(members_.front(), [] { return std::string(); }, /*is_complete=*/true, Omitted::detour);
  }
  // If nothing but the last operator is read from outside, no path can return.
  const bool has_one_exit = roots_.size() == 1 && exposed_.empty() && !options_.allow_escapes &&
                            placements_.front().atom.partition == nullptr;
  const auto fault = find_nonconvexity(members_, !has_one_exit);
  return !fault || fail(fault->first, [&] { return fault->second; }, /*is_complete=*/true);
}

std::optional<std::pair<Node, std::string>> Search::find_nonconvexity(std::span<const Node> nodes,
                                                                      bool may_have_detour) const {
  if (const std::vector<Node> detour = may_have_detour ? find_detour(nodes) : std::vector<Node>();
      !detour.empty())
    return std::pair(detour.front(), "a path leaves the match and returns: " + join_names(detour, " -> "));
  const std::vector<Ordering> hazards = workspace_.hazards(nodes);
  if (hazards.empty()) return std::nullopt;
  return std::pair(hazards.front().writer, describe_hazard(hazards.front()));
}

void Search::record() {
  check_room(found_.size(), workspace_.context().limits);
  matched_roots_.push_back(roots_);
  Match& match = found_.emplace_back(Match{make_region(members_)});
  if (keeps_uses_) uses_by_match_.try_emplace(match.nodes, uses_);
  match.captures.reserve(bindings_.size());
  for (std::size_t slot = 0; slot < bindings_.size(); ++slot) {
    const std::string& name = compiled_.capture_names()[slot];
    const Binding& binding = bindings_[slot];
    if (name.starts_with('#')) continue;
    if (binding.node) match.captures.push_back({name, binding.node});
    if (binding.argument != nullptr) match.arguments.push_back({name, *binding.argument, binding.owner});
  }
  if (compiled_.has_repetition() && roots_.size() == 1) mark_enclosed(match);
}

/// A match anchored at one of this match's nodes can hold only what the pattern reaches from there. If all of
/// that lies in this match too, it would be left out as the smaller one.
void Search::mark_enclosed(const Match& match) {
  const Node root = roots_.front().producer();
  const auto is_member = [&](Node node) -> bool { return is_member_[node.index()]; };
  for (const Node node : match.nodes) {
    // The smaller match might take in an assertion that this one lacks.
    if (node.producer() != root && !std::ranges::all_of(workspace_.attached_users(node), is_member)) return;
  }
  std::vector<Node> enclosed;
  const auto stays_inside = [&](Node input) {
    return !input.is_call() || !compiled_.may_hold(input) || std::ranges::binary_search(enclosed, input);
  };
  for (const Node node : match.nodes) {
    if (node >= root || compiled_.is_in_partition(node)) continue;
    if (compiled_.may_descend_from(node) && !std::ranges::all_of(node.inputs(), stays_inside)) continue;
    enclosed.push_back(node);
    is_enclosed_[node.index()] = true;
  }
}

}  // namespace fxpart

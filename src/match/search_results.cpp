// What a search does with a complete assignment, and with its failures.

#include <fmt/format.h>

#include <algorithm>

#include "fxpart/connectivity.hpp"
#include "graph/calls.hpp"
#include "graph/digraph.hpp"
#include "graph/text.hpp"
#include "match/search.hpp"

namespace fxpart {
namespace {

/// Keeps the first of equal matches, and none that lies within a larger one.
std::vector<Match> maximal(std::vector<Match> matches, std::size_t graph_size) {
  std::vector<Arc> memberships;
  for (Vertex i = 0; i < matches.size(); ++i) {
    for (const Node node : matches[i].nodes) memberships.emplace_back(node.index(), i);
  }
  const Digraph by_node(graph_size, memberships);
  const auto holders = [&](Node node) { return by_node[static_cast<Vertex>(node.index())]; };
  std::vector<bool> is_covered;
  for (std::size_t i = 0; i < matches.size(); ++i) {
    const std::vector<Node>& nodes = matches[i].nodes;
    const Node rarest = *std::ranges::min_element(nodes, {}, [&](Node node) { return holders(node).size(); });
    is_covered.push_back(std::ranges::any_of(holders(rarest), [&](std::size_t other) {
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
  // So that the budget bounds runaway patterns, and not large graphs.
  constexpr std::size_t free_steps_per_node = 200;
  misses_ = misses;
  steps_ = 0;
  for (const Node node : workspace_.graph().nodes()) {
    if (!node.is_call() || !program_.may_hold(node)) continue;
    steps_ -= std::min(steps_, free_steps_per_node);
    // An attempt that is sure to fail is worth making only for its explanation.
    if (misses != nullptr || program_.may_match(*program_.roots().front(), node)) search_from(node);
  }
  return maximal(std::exchange(found_, {}), workspace_.graph().size());
}

Miss Search::why_unmatched(Node node, const MissTable& misses) const {
  if (const auto miss = misses.find(node); miss != misses.end()) return *miss->second.miss;
  if (!node.is_call() || !program_.may_hold(node))
    return {node, node, Operand{.node = node}.describe() + ", which no call of the pattern names", {}};
  // No attempt got as far as the node, so the trouble lies with what reads it.
  std::vector<std::string> readers;
  for (const Node user : node.users()) {
    if (const auto miss = misses.find(user); miss != misses.end()) return *miss->second.miss;
    readers.push_back(user.is_call() ? fmt::format("{} ({})", user.name(), user.target())
                                     : "the graph's output");
  }
  if (readers.empty()) readers.emplace_back("nothing");
  return {node,
          node,
          fmt::format("{} is read by {}, which leads to no output of the pattern", node.name(),
                      fmt::join(readers, " and ")),
          {}};
}

bool Search::finish() {
  if (members_.empty()) return false;
  if (std::ranges::count(matched_roots_, roots_) > 0) return true;
  spend(members_.size() + matched_roots_.size());
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows as it is read.
  for (std::size_t i = 0; i < members_.size(); ++i) {
    for (const Node user : members_[i].users()) {
      if (!user.is_getitem() || is_member_[user.index()]) continue;
      is_member_[user.index()] = true;
      members_.push_back(user);
    }
  }
  if (!check_escapes() || !check_convexity()) return false;
  record();
  return true;
}

/// Also takes in the assertions on inner values, which would otherwise keep every cast from matching.
bool Search::check_escapes() {
  std::vector<Node>& readable = scratch_ = exposed_;
  readable.insert(readable.end(), roots_.begin(), roots_.end());
  for (const auto& [node, atom] : placements_) {
    if (std::ranges::count(exposed_, node) + std::ranges::count(roots_, node) == 0) continue;
    if (atom.partition == nullptr) append_with_getitems(atom.op, readable);
    if (atom.partition != nullptr)
      readable.insert(readable.end(), atom.partition->nodes.begin(), atom.partition->nodes.end());
  }
  sort_unique(readable);
  for (std::size_t i = 0, count = members_.size(); i < count; ++i) {
    const Node member = members_[i];
    if (std::ranges::binary_search(readable, member)) continue;
    for (const Node user : member.users()) {
      if (is_member_[user.index()]) continue;
      if (workspace_.operators()[user].role == Role::assertion) {
        is_member_[user.index()] = true;
        members_.push_back(user);
      } else if (!options_.allow_escapes) {
        const auto reason = [&] {
          return user.op() == Op::output ? fmt::format("{} is also an output of the graph", member.name())
                                         : fmt::format("{} is also read by {}", member.name(), user.name());
        };
        return fail(member, reason, /*is_complete=*/true);
      }
    }
  }
  return true;
}

bool Search::check_convexity() {
  if (options_.allow_non_convex || members_.size() == 1) return true;
  // If nothing but the last operator is read from outside, no path can return.
  const bool has_one_exit = roots_.size() == 1 && exposed_.empty() && !options_.allow_escapes &&
                            placements_.front().atom.partition == nullptr;
  if (const std::vector<Node> detour = has_one_exit ? std::vector<Node>() : find_detour(members_);
      !detour.empty()) {
    const auto reason = [&] {
      return fmt::format("a path leaves the match and returns: {}", text::join_names(detour, " -> "));
    };
    return fail(detour.front(), reason, /*is_complete=*/true);
  }
  const std::vector<Ordering> hazards = workspace_.hazards(members_);
  if (hazards.empty()) return true;
  const auto reason = [&] {
    return "fusing would break an in-place ordering: " + to_string(hazards.front());
  };
  return fail(hazards.front().writer, reason, /*is_complete=*/true);
}

void Search::record() {
  check_room(found_.size(), workspace_.context().limits);
  matched_roots_.push_back(roots_);
  Match& match = found_.emplace_back(Match{make_region(members_)});
  match.captures.reserve(bindings_.size());
  for (std::size_t slot = 0; slot < bindings_.size(); ++slot) {
    const std::string& name = program_.capture_names()[slot];
    if (bindings_[slot].node && !name.starts_with('#'))
      match.captures.push_back({name, bindings_[slot].node});
  }
}

bool Search::improves_on_misses(Node node, std::size_t score) const {
  const auto improves = [&](Node involved) {
    const auto known = misses_->find(involved);
    return known == misses_->end() || known->second.score < score;
  };
  return improves(node) || std::ranges::any_of(members_, improves);
}

void Search::keep_miss(Node node, std::size_t score, std::string reason) {
  spend(members_.size());
  auto miss = std::make_shared<Miss>(Miss{roots_.front(), node, std::move(reason), members_});
  std::ranges::sort(miss->matched);
  const auto offer = [&](Node involved) {
    ScoredMiss& known = (*misses_)[involved];
    if (!known.miss || known.score < score) known = {score, miss};
  };
  for (const Node member : members_) offer(member);
  offer(node);
}

}  // namespace fxpart

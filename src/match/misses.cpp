#include "match/misses.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace fxpart {

const MissTable::Attempt* MissTable::find(Node node) const {
  const auto entry = entries_.find(node);
  return entry != entries_.end() ? entry->second.attempt.get() : nullptr;
}

std::vector<Node> MissTable::matched_by(const Attempt& attempt) const {
  std::vector<Node> nodes;
  for (std::size_t link = attempt.last_link; link != no_link; link = links_[link].previous)
    nodes.push_back(links_[link].node);
  std::ranges::sort(nodes);
  return nodes;
}

MissTable::Rank MissTable::next_rank(Node anchor, std::size_t score) const {
  return {score, -static_cast<std::int64_t>(anchor.index()), -kept_};
}

MissTable::Rank MissTable::rank_at(Node node) const {
  const Attempt* attempt = find(node);
  return attempt != nullptr ? attempt->rank : Rank{0, std::numeric_limits<std::int64_t>::min(), 0};
}

bool MissTable::may_improve(Node anchor, Node node, std::size_t score, std::span<const Node> members) {
  for (const Node member : members.subspan(levels_.size())) {
    const Rank own = rank_at(member);
    const Rank weakest = levels_.empty() ? own : std::min(own, levels_.back().weakest);
    links_.push_back({member, levels_.empty() ? no_link : levels_.back().link});
    levels_.push_back({links_.size() - 1, weakest, nullptr});
  }
  const Rank rank = next_rank(anchor, score);
  if (rank > rank_at(node)) return true;
  if (levels_.empty()) return false;
  const Level& top = levels_.back();
  return rank > top.weakest && (!top.pending || rank > top.pending->rank);
}

void MissTable::keep(Failure failure, std::size_t score) {
  const Rank rank = next_rank(failure.anchor, score);
  ++kept_;
  const auto attempt = std::make_shared<const Attempt>(
      Attempt{std::move(failure), rank, levels_.empty() ? no_link : levels_.back().link});
  if (attempt->omitted != Omitted::run) offer(attempt->node, attempt, attempt->had_matched_node);
  offer_to_stack(attempt);
}

void MissTable::backtrack(std::size_t members) {
  while (levels_.size() > members) {
    const Level level = std::move(levels_.back());
    levels_.pop_back();
    if (!level.pending) continue;
    offer(links_[level.link].node, level.pending, /*is_matched=*/true);
    offer_to_stack(level.pending);
  }
}

void MissTable::offer(Node node, const std::shared_ptr<const Attempt>& attempt, bool is_matched) {
  Entry& entry = entries_[node];
  if (!entry.attempt || attempt->rank > entry.attempt->rank) entry = {attempt, is_matched};
}

void MissTable::offer_to_stack(const std::shared_ptr<const Attempt>& attempt) {
  if (levels_.empty()) return;
  std::shared_ptr<const Attempt>& pending = levels_.back().pending;
  if (!pending || attempt->rank > pending->rank) pending = attempt;
}

}  // namespace fxpart

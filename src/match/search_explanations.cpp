// Turns the failures that a search kept into explanations.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "match/search.hpp"

namespace fxpart {

Miss Search::miss_at(Node node, const MissTable& misses) {
  const MissTable::Attempt* attempt = misses.find(node);
  const MissTable* table = &misses;
  MissTable alone;
  if (attempt->omitted == Omitted::run) {
    // On its own, the attempt is the first to follow its repetitions.
    followed_runs_.clear();
    shares_failures_ = false;
    steps_ = 0;
    misses_ = &alone;
    if (is_worth_trying(attempt->anchor)) search_from(attempt->anchor);
    misses_ = nullptr;
    found_.clear();
    if (const MissTable::Attempt* whole = alone.find(node)) {
      attempt = whole;
      table = &alone;
    }
  }
  Miss miss{attempt->anchor, attempt->node, attempt->reason, table->matched_by(*attempt),
            node.graph().keep_alive()};
  if (attempt->omitted != Omitted::detour) return miss;
  if (auto fault = find_nonconvexity(miss.matched, /*may_have_detour=*/true))
    std::tie(miss.node, miss.reason) = std::move(*fault);
  return miss;
}

std::string Search::reason_of(const MissTable::Attempt& attempt, const MissTable& misses) const {
  if (attempt.omitted != Omitted::detour) return attempt.reason;
  const auto fault = find_nonconvexity(misses.matched_by(attempt), /*may_have_detour=*/true);
  return fault ? fault->second : attempt.reason;
}

Node Search::nearest_attempted(Node node, const MissTable& misses) const {
  if (misses.find(node) != nullptr) return node;
  if (!node.is_call() || !compiled_.may_hold(node)) return {};
  // No attempt reached the node, so the explanation is found at one of its users.
  const auto user = std::ranges::find_if(node.users(), [&](Node one) { return misses.find(one) != nullptr; });
  return user != node.users().end() ? *user : Node();
}

std::string Search::why_never_reached(Node node) const {
  if (!node.is_call() || !compiled_.may_hold(node))
    return Operand{.node = node}.describe() + ", which no call of the pattern names";
  std::vector<std::string> readers;
  for (const Node user : node.users()) {
    readers.push_back(user.is_call() ? fmt::format("{} ({})", user.name(), called_target(user))
                                     : "the graph's output");
  }
  if (readers.empty()) readers.emplace_back("nothing");
  return fmt::format("{} is read by {}, which leads to no output of the pattern", node.name(),
                     fmt::join(readers, " and "));
}

Miss Search::why_unmatched(Node node, const MissTable& misses) {
  const Node attempted = nearest_attempted(node, misses);
  return attempted ? miss_at(attempted, misses)
                   : Miss{node, node, why_never_reached(node), {}, node.graph().keep_alive()};
}

std::string Search::reason_unmatched(Node node, const MissTable& misses) const {
  const Node attempted = nearest_attempted(node, misses);
  return attempted ? reason_of(*misses.find(attempted), misses) : why_never_reached(node);
}

}  // namespace fxpart

#include "match/workspace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {

void check_room(std::size_t count, const Limits& limits) {
  if (count < limits.matches) return;
  throw BudgetError(fmt::format("the search finds more than {} (the limit matches)",
                                text::counted(limits.matches, "match")));
}

std::string describe_escape(Node value, Node reader) {
  return reader.op() == Op::output ? fmt::format("{} is also an output of the graph", value.name())
                                   : fmt::format("{} is also read by {}", value.name(), reader.name());
}

std::string describe_hazard(const Ordering& hazard) {
  return "fusing would break an ordering: " + to_string(hazard);
}

std::vector<Ordering> Workspace::hazards(std::span<const Node> nodes) {
  // A path that leaves and returns needs a node in between.
  std::vector<Node> distinct(nodes.begin(), nodes.end());
  sort_unique(distinct);
  if (distinct.back().index() - distinct.front().index() < distinct.size()) return {};
  if (are_far_apart(distinct) && is_convex(distinct)) return {};
  return effects().hazards(distinct);
}

bool Workspace::are_far_apart(std::span<const Node> nodes) {
  constexpr std::size_t longest_walk = 256;
  const auto [first, last] = std::ranges::minmax(nodes);
  return last.index() - first.index() > longest_walk + nodes.size();
}

bool Workspace::is_convex(std::span<const Node> nodes) {
  context_.cancellation.poll();
  return (convexity_ ? *convexity_ : convexity_.emplace(graph_, effects().orderings())).is_convex(nodes);
}

std::vector<Node> Workspace::attached_users(Node node) {
  constexpr std::size_t few_users = 32;
  const auto find = [&] {
    std::vector<Node> attached;
    std::ranges::copy_if(node.users(), std::back_inserter(attached), [&](Node user) {
      return user.is_getitem() || operators_[user].role == Role::assertion;
    });
    return attached;
  };
  if (node.users().size() <= few_users) return find();
  const auto [entry, is_new] = attached_users_.try_emplace(node);
  if (is_new) entry->second = find();
  return entry->second;
}

const Effects& Workspace::effects() { return effects_ ? *effects_ : effects_.emplace(graph_, context_); }

}  // namespace fxpart

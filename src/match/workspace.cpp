#include "match/workspace.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/operator_effects.hpp"
#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "graph/text.hpp"

namespace fxpart {

void check_room(std::size_t count, const Limits& limits) {
  if (count < limits.matches) return;
  throw BudgetError(fmt::format("the search finds more than {} (the limit matches)",
                                text::counted(limits.matches, "match")));
}

std::vector<Ordering> Workspace::hazards(std::span<const Node> nodes) {
  constexpr std::size_t longest_scan = 256;
  const auto [first, last] = std::ranges::minmax(nodes);
  if (!effects_ && last.index() - first.index() < longest_scan) {
    may_write_.resize(operators_.all().size());
    const auto may_write = [&](NodeId id) {
      std::optional<bool>& known = may_write_[operators_.index(graph_[id])];
      if (!known) known = !OperatorEffects(operators_[graph_[id]]).writes.empty();
      return *known || runs_nested_graph(graph_[id]);
    };
    if (std::ranges::none_of(graph_.nodes().ids().subspan(first.index(), last.index() - first.index() + 1),
                             may_write))
      return {};
  }
  return (effects_ ? *effects_ : effects_.emplace(graph_, context_)).hazards(nodes);
}

}  // namespace fxpart

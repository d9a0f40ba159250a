#include "view/dead_ends.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "fxpart/match.hpp"
#include "match/pattern_node.hpp"
#include "ops/operators.hpp"
#include "support/sort_unique.hpp"

namespace fxpart::view {
namespace {

/// How far a call gets towards an output of the pattern.
struct Progress {
  static constexpr std::size_t all_the_way = SIZE_MAX;

  /// The readers that fit before one is missing.
  std::size_t steps = 0;
  std::string obstacle{};
};

using ProgressByNode = std::unordered_map<Node, Progress>;

void keep_further(ProgressByNode& known, Node node, const Progress& progress) {
  const auto [entry, is_new] = known.try_emplace(node, progress);
  if (!is_new && progress.steps > entry->second.steps) entry->second = progress;
}

/// What may read the value at one place in a pattern.
struct Readers {
  bool is_output = false;
  std::vector<std::string> sources{};
  std::vector<const ProgressByNode*> calls{};
};

/// Goes from the pattern's outputs to its inputs, and looks only at which operator reads which.
class DeadEndFinder {
 public:
  DeadEndFinder(const Graph& graph, const Context& context)
      : graph_(graph), context_(context), operators_(graph, context) {}

  std::unordered_map<Node, std::string> find(const Pattern& pattern) {
    visit(pattern.node(), {.is_output = true});
    std::unordered_map<Node, std::string> obstacles;
    for (auto& [node, progress] : furthest_) {
      if (progress.steps != Progress::all_the_way) obstacles.emplace(node, std::move(progress.obstacle));
    }
    return obstacles;
  }

 private:
  using PatternPart = detail::PatternNode;

  void visit(const PatternPart& part, const Readers& readers) {
    if (part.kind != PatternPart::Kind::call) {
      for (const Pattern& child : part.children) visit(child.node(), readers);
      return;
    }
    ProgressByNode own;
    const Readers only_this{false, part.sources, {&own}};
    Readers this_or_later = readers;
    std::ranges::copy(part.sources, std::back_inserter(this_or_later.sources));
    this_or_later.calls.push_back(&own);

    for (const Match& call : std::views::reverse(calls_of(part.sources))) {
      context_.cancellation.poll();
      const Progress progress =
          progress_of(call, part.count == PatternPart::Count::repeated ? this_or_later : readers);
      for (const Node node : call.nodes) {
        keep_further(own, node, progress);
        keep_further(furthest_, node, progress);
      }
    }
    for (const Pattern& child : part.children) {
      const bool may_stand_alone = &child == part.children.data() && part.count != PatternPart::Count::one;
      visit(child.node(), may_stand_alone ? this_or_later : only_this);
    }
    for (const auto& [name, argument] : part.keywords) visit(argument.node(), only_this);
  }

  const std::vector<Match>& calls_of(const std::vector<std::string>& sources) {
    const auto [entry, is_new] = calls_.try_emplace(sources);
    if (is_new) {
      const MatchOptions lenient{.allow_escapes = true, .allow_non_convex = true};
      entry->second = find_matches(graph_, Pattern::call(sources), lenient, context_).matches;
    }
    return entry->second;
  }

  [[nodiscard]] Progress progress_of(const Match& call, const Readers& readers) const {
    if (readers.is_output) return {Progress::all_the_way};
    const Progress* best = nullptr;
    std::vector<std::string> actual;
    for (const Node user : users_outside(call)) {
      actual.push_back(user.is_call() ? operators_[user].base : "the graph's output");
      for (const ProgressByNode* calls : readers.calls) {
        const auto found = calls->find(user);
        if (found != calls->end() && (best == nullptr || found->second.steps > best->steps))
          best = &found->second;
      }
    }
    if (best != nullptr)
      return best->steps == Progress::all_the_way ? *best : Progress{best->steps + 1, best->obstacle};
    std::vector<std::string> wanted = readers.sources;
    sort_unique(wanted);
    sort_unique(actual);
    if (actual.empty()) actual.emplace_back("nothing");
    const Node result = call.output_nodes.empty() ? call.nodes.back() : call.output_nodes.back().producer();
    return {0, fmt::format("{} is read by {}, not {}", result.name(), fmt::join(actual, " and "),
                           fmt::join(wanted, " or "))};
  }

  static std::vector<Node> users_outside(const Match& call) {
    std::vector<Node> users;
    for (const Node result : call.output_nodes)
      std::ranges::copy_if(result.users(), std::back_inserter(users),
                           [&](Node user) { return !call.contains(user); });
    return users;
  }

  const Graph& graph_;
  const Context& context_;
  Operators operators_;
  std::map<std::vector<std::string>, std::vector<Match>> calls_;
  /// Over all places in the pattern.
  ProgressByNode furthest_;
};

}  // namespace

std::unordered_map<Node, std::string> find_dead_ends(const Graph& graph, const Pattern& pattern,
                                                     const Context& context) {
  return DeadEndFinder(graph, context).find(pattern);
}

}  // namespace fxpart::view

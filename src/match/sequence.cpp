// Links each stage's partitions to the next stage's, from the last stage backwards so that only links that
// lead to a whole chain remain, and then walks the links.

#include "fxpart/sequence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_set>

#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "match/workspace.hpp"
#include "support/digraph.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {
namespace {

bool overlap(const Region& a, const Region& b) {
  if (a.nodes.back() < b.nodes.front() || b.nodes.back() < a.nodes.front()) return false;
  if (a.nodes.size() > b.nodes.size()) return overlap(b, a);
  return std::ranges::any_of(a.nodes, [&](Node node) { return b.contains(node); });
}

std::vector<SourcePartition> by_first_node(SourcePartitions found) {
  if (found.entries.size() == 1) return std::move(found.entries.front().partitions);
  std::vector<SourcePartition> all;
  for (auto& entry : found.entries) std::ranges::move(entry.partitions, std::back_inserter(all));
  std::ranges::stable_sort(all, {}, [](const Region& region) { return region.nodes.front(); });
  return all;
}

void check_length(std::size_t steps) {
  constexpr std::size_t most_sources = 1000;
  if (steps == 0 || steps > most_sources)
    throw QueryError(fmt::format("a sequence needs from 1 to {} sources", most_sources));
}

/// Appends to each chain, in every way possible, one of the `candidates` that reads its last partition.
std::vector<Chain> lengthen(const std::vector<Chain>& chains, const std::vector<SourcePartition>& candidates,
                            const Context& context) {
  std::vector<const Region*> regions;
  regions.reserve(chains.size() + candidates.size());
  for (const Chain& chain : chains) regions.push_back(&chain.back());
  for (const Region& candidate : candidates) regions.push_back(&candidate);
  const std::vector<std::vector<std::size_t>> readers = partition_graph(regions);
  std::vector<Chain> longer;
  for (std::size_t i = 0; i < chains.size(); ++i) {
    for (const std::size_t reader : readers[i]) {
      if (reader < chains.size()) continue;
      context.cancellation.poll();
      check_room(longer.size(), context.limits);
      longer.emplace_back(chains[i]).push_back(candidates[reader - chains.size()]);
    }
  }
  return longer;
}

class ChainFinder {
 public:
  ChainFinder(const Graph& graph, const SequenceOptions& options, const Context& context)
      : graph_(graph), options_(options), workspace_(graph, context) {}

  Sequences run(std::span<const std::vector<Source>> steps) {
    CallFinder& finder = workspace_.finder();
    std::vector<Source> sources;
    for (const std::vector<Source>& step : steps) {
      StepKey key;
      for (const Source& source : step) key.emplace_back(source.text(), source.kind());
      const auto [found, is_new] = by_step_.try_emplace(std::move(key));
      if (is_new) found->second = by_first_node(finder.partitions(step, options_.filter));
      stages_.push_back({found->second, {}, std::vector<bool>(found->second.size())});
      sources.insert(sources.end(), step.begin(), step.end());
    }
    result_.notes = finder.notes(sources);
    if (options_.non_overlapping) taken_.resize(graph_.size());

    for (std::size_t stage = stages_.size() - 1; stage-- > 0;) link(stages_[stage], stages_[stage + 1]);
    for (Vertex first = 0; first < stages_.front().partitions.size(); ++first) extend(first);
    result_.matches = take_found();
    std::ranges::stable_sort(result_.rejected, {},
                             [](const RejectedChain& r) { return r.chain.front().nodes.front(); });
    return std::move(result_);
  }

 private:
  using StepKey = std::vector<std::pair<std::string, std::optional<SourceKind>>>;

  struct Stage {
    std::span<SourcePartition> partitions;
    /// To the next stage's partitions.
    Digraph links;
    /// No chain can be finished from here.
    std::vector<bool> is_dead;
  };

  enum class Outcome : std::uint8_t { found, dead, blocked_by_prefix };

  [[nodiscard]] bool steps_over(Node value, Node reader) const {
    const Operator& op = workspace_.operators()[reader.producer()];
    if (op.is_qdq()) return options_.through_qdq;
    const bool is_view = op.role == Role::view || op.family == "clone" || op.family == "contiguous";
    return options_.through_views && is_view && first_operand(reader) == value;
  }

  /// Describes a reader of `from` other than `next`. If there is none, it returns an empty string and appends
  /// the nodes between the two regions to `stepped`.
  std::string find_other_reader(const Region& from, const Region& next, std::vector<Node>& stepped) const {
    std::vector<Node> values = from.output_nodes;
    std::unordered_set<Node> seen;
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows as it is read.
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Node value = values[i];
      for (const Node reader : value.users()) {
        if (from.contains(reader) || next.contains(reader)) continue;
        if (reader.op() == Op::output || !steps_over(value, reader)) return describe_escape(value, reader);
        if (seen.insert(reader).second) values.push_back(reader);
      }
    }
    stepped.insert(stepped.end(), values.begin() + std::ssize(from.output_nodes), values.end());
    return {};
  }

  /// Empty if the partitions can run as one step.
  std::string why_not_fusible(std::span<const SourcePartition* const> chain) {
    std::string reason;
    std::vector<Node> merged = chain.back()->nodes;
    for (std::size_t i = 0; i + 1 < chain.size() && reason.empty(); ++i) {
      reason = find_other_reader(*chain[i], *chain[i + 1], merged);
      merged.insert(merged.end(), chain[i]->nodes.begin(), chain[i]->nodes.end());
    }
    if (!reason.empty()) return reason;
    const std::vector<Ordering> hazards = workspace_.hazards(merged);
    return hazards.empty() ? "" : describe_hazard(hazards.front());
  }

  bool accept(std::span<const SourcePartition* const> chain) {
    workspace_.context().cancellation.poll();
    std::string reason = options_.fusible ? why_not_fusible(chain) : "";
    if (reason.empty()) return true;
    check_room(result_.rejected.size(), workspace_.context().limits);
    result_.rejected.push_back({copy(chain), std::move(reason)});
    return false;
  }

  static Chain copy(std::span<const SourcePartition* const> chain) {
    Chain result;
    result.reserve(chain.size());
    for (const SourcePartition* partition : chain) result.push_back(*partition);
    return result;
  }

  /// By node, where a search for partitions goes on once it has stepped over that node: past any stretch that
  /// neither forks nor is read by a partition. Null if it would find none. Empty if nothing is stepped over.
  [[nodiscard]] std::vector<Node> find_shortcuts(const Digraph& holders) const {
    std::vector<Node> shortcuts(options_.through_qdq || options_.through_views ? graph_.size() : 0);
    for (std::size_t i = shortcuts.size(); i-- > 0;) {
      const Node value = graph_.nodes()[i];
      for (const Node reader : value.users()) {
        const Node further = steps_over(value, reader) ? shortcuts[reader.index()] : Node();
        if (!holders[static_cast<Vertex>(reader.index())].empty() || (further && shortcuts[i])) {
          shortcuts[i] = value;
          break;
        }
        if (further) shortcuts[i] = further;
      }
    }
    return shortcuts;
  }

  /// The holders of the nodes that read `from`, at once or through what is stepped over.
  [[nodiscard]] std::vector<Vertex> find_readers(const Region& from, const Digraph& holders,
                                                 std::span<const Node> shortcuts) const {
    std::vector<Vertex> readers;
    std::vector<Node> values = from.output_nodes;
    std::unordered_set<Node> seen;
    while (!values.empty()) {
      const Node value = values.back();
      values.pop_back();
      for (const Node reader : value.users()) {
        if (from.contains(reader)) continue;
        for (const Vertex holder : holders[static_cast<Vertex>(reader.index())]) readers.push_back(holder);
        const Node further = steps_over(value, reader) ? shortcuts[reader.index()] : Node();
        if (further && seen.insert(further).second) values.push_back(further);
      }
    }
    sort_unique(readers);
    return readers;
  }

  void link(Stage& stage, const Stage& next) {
    std::vector<Arc> arcs;
    for (Vertex i = 0; i < next.partitions.size(); ++i) {
      if (next.is_dead[i]) continue;
      for (const Node node : next.partitions[i].nodes) arcs.emplace_back(node.index(), i);
    }
    const Digraph holders(graph_.size(), arcs);
    const std::vector<Node> shortcuts = find_shortcuts(holders);
    arcs.clear();
    for (Vertex i = 0; i < stage.partitions.size(); ++i) {
      workspace_.context().cancellation.poll();
      SourcePartition& partition = stage.partitions[i];
      for (const Vertex j : find_readers(partition, holders, shortcuts)) {
        if (!overlap(partition, next.partitions[j]) && accept(std::array{&partition, &next.partitions[j]}))
          arcs.emplace_back(i, j);
      }
      stage.is_dead[i] = arcs.empty() || arcs.back().first != i;
    }
    stage.links = Digraph(stage.partitions.size(), arcs);
  }

  Outcome finish() {
    if (chain_.size() > 2 && !accept(chain_)) return Outcome::blocked_by_prefix;
    check_room(found_.size() / stages_.size(), workspace_.context().limits);
    found_.insert(found_.end(), chain_.begin(), chain_.end());
    if (!options_.non_overlapping) return Outcome::found;
    for (const SourcePartition* partition : chain_) {
      for (const Node node : partition->nodes) taken_[node.index()] = true;
    }
    return Outcome::found;
  }

  /// A partition that is in only one chain is moved there, which saves a copy of most.
  std::vector<Chain> take_found() {
    std::vector<SourcePartition*> sorted = found_;
    std::ranges::sort(sorted);
    std::vector<Chain> chains(found_.size() / stages_.size());
    for (std::size_t i = 0; i < found_.size(); ++i) {
      workspace_.context().cancellation.poll();
      Chain& chain = chains[i / stages_.size()];
      chain.reserve(stages_.size());
      if (std::ranges::equal_range(sorted, found_[i]).size() == 1) {
        chain.push_back(std::move(*found_[i]));
      } else {
        chain.push_back(*found_[i]);
      }
    }
    return chains;
  }

  /// Recurses once for each source.
  Outcome extend(Vertex index) {
    workspace_.context().cancellation.poll();
    Stage& stage = stages_[chain_.size()];
    SourcePartition& partition = stage.partitions[index];
    const auto is_taken = [&](Node node) { return taken_[node.index()]; };
    if (stage.is_dead[index] || (options_.non_overlapping && std::ranges::any_of(partition.nodes, is_taken)))
      return Outcome::dead;
    if (std::ranges::any_of(chain_, [&](const Region* earlier) { return overlap(*earlier, partition); }))
      return Outcome::blocked_by_prefix;

    chain_.push_back(&partition);
    const bool is_last = chain_.size() == stages_.size();
    Outcome outcome = is_last ? finish() : Outcome::dead;
    for (const Vertex next : is_last ? std::span<const Vertex>() : stage.links[index]) {
      const Outcome further = extend(next);
      if (outcome != Outcome::found && further != Outcome::dead) outcome = further;
      if (outcome == Outcome::found && options_.non_overlapping) break;
    }
    chain_.pop_back();
    if (outcome == Outcome::dead) stage.is_dead[index] = true;
    return outcome;
  }

  const Graph& graph_;
  const SequenceOptions& options_;
  Workspace workspace_;
  std::map<StepKey, std::vector<SourcePartition>> by_step_;
  std::vector<Stage> stages_;
  std::vector<SourcePartition*> chain_;
  /// The accepted chains, end to end.
  std::vector<SourcePartition*> found_;
  std::vector<bool> taken_;
  Sequences result_;
};

}  // namespace

Sequences find_sequential_partitions(const Graph& graph, const std::vector<Source>& sources,
                                     const SequenceOptions& options, const Context& context) {
  std::vector<std::vector<Source>> steps;
  steps.reserve(sources.size());
  for (const Source& source : sources) steps.push_back({source});
  return find_sequential_partitions(graph, steps, options, context);
}

Sequences find_sequential_partitions(const Graph& graph, std::span<const std::vector<Source>> steps,
                                     const SequenceOptions& options, const Context& context) {
  check_length(steps.size());
  return ChainFinder(graph, options, context).run(steps);
}

Sequences find_sequential_partitions(const Graph& graph, std::span<const std::vector<Source>> steps,
                                     Compat compat, const NodeFilter& filter_fn, const Context& context) {
  check_length(steps.size());
  Sequences result;
  SourcePartitions first = get_source_partitions(graph, steps.front(), compat, filter_fn);
  result.notes = first.notes;
  for (SourcePartition& partition : by_first_node(std::move(first)))
    result.matches.push_back({std::move(partition)});
  for (const std::vector<Source>& step : steps.subspan(1))
    result.matches = lengthen(result.matches,
                              by_first_node(get_source_partitions(graph, step, compat, filter_fn)), context);
  return result;
}

}  // namespace fxpart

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
#include "graph/digraph.hpp"
#include "match/workspace.hpp"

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
std::vector<Chain> lengthen(const std::vector<Chain>& chains,
                            const std::vector<SourcePartition>& candidates) {
  std::vector<const Region*> regions;
  regions.reserve(chains.size() + candidates.size());
  for (const Chain& chain : chains) regions.push_back(&chain.back());
  for (const Region& candidate : candidates) regions.push_back(&candidate);
  const std::vector<std::vector<std::size_t>> readers = partition_graph(regions);
  std::vector<Chain> longer;
  for (std::size_t i = 0; i < chains.size(); ++i) {
    for (const std::size_t reader : readers[i]) {
      if (reader < chains.size()) continue;
      check_room(longer.size(), Limits());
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
    std::ranges::stable_sort(result_.rejected, {},
                             [](const RejectedChain& r) { return r.chain.front().nodes.front(); });
    return std::move(result_);
  }

 private:
  using StepKey = std::vector<std::pair<std::string, std::optional<SourceKind>>>;

  struct Stage {
    std::span<const SourcePartition> partitions;
    /// To the next stage's partitions.
    Digraph links;
    /// No chain can be finished from here.
    std::vector<bool> is_dead;
  };

  enum class Outcome : std::uint8_t { found, dead, blocked_by_prefix };

  [[nodiscard]] bool steps_over(Node value, Node reader) const {
    const Operator& op = workspace_.operators()[producer_of(reader)];
    if (op.is_qdq()) return options_.through_qdq;
    const bool is_view = op.role == Role::view || op.family == "clone" || op.family == "contiguous";
    return options_.through_views && is_view && first_operand(reader) == value;
  }

  /// Calls `visit(value, reader)` for each read of `from` outside it and `until`, and of what is stepped
  /// over.
  template <class Visit>
  void for_each_read(const Region& from, const Region* until, const Visit& visit) {
    stepped_.clear();
    std::unordered_set<Node> seen;
    const auto read = [&](Node value) {
      for (const Node reader : value.users()) {
        if (from.contains(reader) || (until != nullptr && until->contains(reader))) continue;
        visit(value, reader);
        if (steps_over(value, reader) && seen.insert(reader).second) stepped_.push_back(reader);
      }
    };
    for (const Node output : from.output_nodes) read(output);
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows as it is read.
    for (std::size_t i = 0; i < stepped_.size(); ++i) read(stepped_[i]);
  }

  /// Empty if the partitions can run as one step.
  std::string why_not_fusible(std::span<const SourcePartition* const> chain) {
    std::string reason;
    std::vector<Node> merged = chain.back()->nodes;
    for (std::size_t i = 0; i + 1 < chain.size(); ++i) {
      for_each_read(*chain[i], chain[i + 1], [&](Node value, Node reader) {
        if (!reason.empty() || steps_over(value, reader)) return;
        reason = reader.op() == Op::output
                     ? fmt::format("{} is also an output of the graph", value.name())
                     : fmt::format("{} is also read by {}", value.name(), reader.name());
      });
      merged.insert(merged.end(), stepped_.begin(), stepped_.end());
      merged.insert(merged.end(), chain[i]->nodes.begin(), chain[i]->nodes.end());
    }
    if (!reason.empty()) return reason;
    const std::vector<Ordering> hazards = workspace_.hazards(merged);
    return hazards.empty() ? "" : "fusing would break an in-place ordering: " + to_string(hazards.front());
  }

  bool accept(std::span<const SourcePartition* const> chain) {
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

  void link(Stage& stage, const Stage& next) {
    std::vector<Arc> arcs;
    for (Vertex i = 0; i < next.partitions.size(); ++i) {
      if (next.is_dead[i]) continue;
      for (const Node node : next.partitions[i].nodes) arcs.emplace_back(node.index(), i);
    }
    const Digraph holders(graph_.size(), arcs);
    arcs.clear();
    std::vector<Vertex> readers;
    for (Vertex i = 0; i < stage.partitions.size(); ++i) {
      const SourcePartition& partition = stage.partitions[i];
      readers.clear();
      for_each_read(partition, nullptr, [&](Node /*value*/, Node reader) {
        for (const Vertex holder : holders[static_cast<Vertex>(reader.index())]) readers.push_back(holder);
      });
      sort_unique(readers);
      for (const Vertex j : readers) {
        if (!overlap(partition, next.partitions[j]) && accept(std::array{&partition, &next.partitions[j]}))
          arcs.emplace_back(i, j);
      }
      stage.is_dead[i] = arcs.empty() || arcs.back().first != i;
    }
    stage.links = Digraph(stage.partitions.size(), arcs);
  }

  Outcome finish() {
    if (chain_.size() > 2 && !accept(chain_)) return Outcome::blocked_by_prefix;
    check_room(result_.matches.size(), workspace_.context().limits);
    result_.matches.push_back(copy(chain_));
    for (const SourcePartition* partition :
         options_.non_overlapping ? std::span(chain_) : std::span<const SourcePartition*>()) {
      for (const Node node : partition->nodes) taken_[node.index()] = true;
    }
    return Outcome::found;
  }

  /// Recurses once for each source.
  Outcome extend(Vertex index) {
    Stage& stage = stages_[chain_.size()];
    const SourcePartition& partition = stage.partitions[index];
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
  std::vector<const SourcePartition*> chain_;
  std::vector<Node> stepped_;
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
                                     Compat compat, const NodeFilter& filter_fn) {
  check_length(steps.size());
  Sequences result;
  SourcePartitions first = get_source_partitions(graph, steps.front(), compat, filter_fn);
  result.notes = first.notes;
  for (SourcePartition& partition : by_first_node(std::move(first)))
    result.matches.push_back({std::move(partition)});
  for (const std::vector<Source>& step : steps.subspan(1))
    result.matches =
        lengthen(result.matches, by_first_node(get_source_partitions(graph, step, compat, filter_fn)));
  return result;
}

}  // namespace fxpart

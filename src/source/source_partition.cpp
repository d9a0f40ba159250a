// Turns the calls of several sources into one answer: each call once, numbered, filtered and with its
// boundary.

#include "fxpart/source_partition.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <memory_resource>
#include <numeric>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "fxpart/connectivity.hpp"
#include "fxpart/error.hpp"
#include "source/call_finder.hpp"
#include "source/entries.hpp"

namespace fxpart {
namespace {

struct Candidate {
  FoundCall& call;
  std::size_t entry = 0;
  /// Tells the members of a user's family apart.
  std::size_t search = 0;
  bool is_class = false;
  /// The smallest has the call.
  std::tuple<SourceKind, bool, std::size_t> rank;
  std::size_t call_index = 0;
  std::size_t call_id = 0;
  bool is_outranked = false;
};

/// A node's place in a run of the program, in which a nested graph runs at its first call.
std::vector<Node> running_position(Node node) {
  std::vector<Node> position{node};
  while (!position.back().subgraph().calls.empty())
    position.push_back(position.back().subgraph().calls.front().node);
  std::ranges::reverse(position);
  return position;
}

void number_calls(std::span<Candidate> candidates, std::size_t& next_id) {
  std::vector<Candidate*> in_running_order;
  in_running_order.reserve(candidates.size());
  for (Candidate& candidate : candidates) in_running_order.push_back(&candidate);
  if (!candidates.empty() && candidates.back().call.nodes.front().subgraph().parent != nullptr) {
    std::ranges::stable_sort(in_running_order, {},
                             [](const Candidate* c) { return running_position(c->call.nodes.front()); });
  }
  std::unordered_map<CallKey, const Candidate*, CallKeyHash> first_part;
  std::pmr::monotonic_buffer_resource arena;
  std::pmr::unordered_map<const char*, std::size_t> calls_at_path(&arena);
  calls_at_path.reserve(candidates.size());
  for (Candidate* candidate : in_running_order) {
    const bool may_span = candidates.back().call.nodes.front().subgraph().parent != nullptr;
    const Candidate* first =
        may_span ? first_part.try_emplace(candidate->call.key, candidate).first->second : candidate;
    candidate->call_index =
        first == candidate ? calls_at_path[candidate->call.module_path.data()]++ : first->call_index;
    candidate->call_id = first == candidate ? next_id++ : first->call_id;
  }
}

bool is_same_call(const Candidate& a, const Candidate& b) {
  return a.search != b.search && a.call.nodes == b.call.nodes &&
         (!a.is_class || !b.is_class || a.call.key == b.call.key);
}

void give_each_call_one_source(std::vector<Candidate>& candidates) {
  std::unordered_multimap<Node, Candidate*> by_first_node;
  for (Candidate& candidate : candidates) {
    for (auto [other, end] = by_first_node.equal_range(candidate.call.nodes.front()); other != end; ++other) {
      if (is_same_call(candidate, *other->second))
        (candidate.rank < other->second->rank ? *other->second : candidate).is_outranked = true;
    }
    by_first_node.emplace(candidate.call.nodes.front(), &candidate);
  }
}

}  // namespace

SourcePartitions CallFinder::partitions(const std::vector<Source>& sources, const NodeFilter& filter) {
  SourcePartitions result;
  EntryIndex entries(result);
  std::deque<std::vector<FoundCall>> found;
  std::vector<Candidate> candidates;
  std::size_t searches = 0;
  std::size_t next_id = 0;
  for (const Source& source : sources) {
    const std::size_t entry = entries.find_or_add(source);
    for (const Wanted& wanted : resolve(source, operators_, context_.rules)) {
      const std::string spelling = metadata_spelling(wanted.name);
      const std::size_t first = candidates.size();
      std::vector<FoundCall>& calls = found.emplace_back(find(wanted));
      if (first == 0) candidates.reserve(calls.size());
      for (FoundCall& call : calls) {
        // A full name beats the short form that expands to it.
        const bool is_spelled_so =
            call.spelling == (wanted.kind == SourceKind::module_class ? source.name() : spelling);
        candidates.push_back({call,
                              entry,
                              searches,
                              wanted.kind == SourceKind::module_class,
                              {wanted.kind, !is_spelled_so, searches}});
      }
      number_calls(std::span(candidates).subspan(first), next_id);
      ++searches;
    }
  }
  if (searches > 1) give_each_call_one_source(candidates);

  std::vector<std::size_t> most_partitions(result.entries.size());
  for (const Candidate& candidate : candidates) ++most_partitions[candidate.entry];
  for (Candidate& candidate : candidates) {
    context_.cancellation.poll();
    if (candidate.is_outranked || (filter && !std::ranges::all_of(candidate.call.nodes, filter))) continue;
    auto& [source, partitions] = result.entries[candidate.entry];
    if (partitions.empty()) partitions.reserve(most_partitions[candidate.entry]);
    partitions.push_back({make_region(std::move(candidate.call.nodes)), source, candidate.call.module_path,
                          candidate.call_index, candidate.call_id});
  }
  const auto first_node = [](const SourcePartition& partition) { return partition.nodes.front(); };
  for (auto& [source, partitions] : result.entries) {
    if (!std::ranges::is_sorted(partitions, {}, first_node))
      std::ranges::stable_sort(partitions, {}, first_node);
  }
  return result;
}

SourcePartitions get_source_partitions(const Graph& graph, const std::vector<Source>& wanted_sources,
                                       const NodeFilter& filter_fn, const Context& context) {
  const Operators operators(graph, context);
  CallFinder finder(graph, operators, context);
  SourcePartitions result = finder.partitions(wanted_sources, filter_fn);
  result.notes = finder.notes(wanted_sources);
  return result;
}

const std::vector<SourcePartition>& SourcePartitions::operator[](std::string_view source) const& {
  const auto entry = std::ranges::find(entries, source, &Entry::source);
  if (entry == entries.end()) throw QueryError(fmt::format("the source '{}' was not asked for", source));
  return entry->partitions;
}

std::vector<SourcePartition> SourcePartitions::operator[](std::string_view source) const&& {
  return (*this)[source];
}

std::vector<SourcePartition> SourcePartitions::all() const {
  std::vector<SourcePartition> flat;
  for (const Entry& entry : entries)
    flat.insert(flat.end(), entry.partitions.begin(), entry.partitions.end());
  return flat;
}

std::vector<Node> first_nodes_of_calls(std::span<const SourcePartition> partitions) {
  std::vector<Node> firsts;
  std::unordered_set<std::size_t> seen;
  for (const SourcePartition& partition : partitions) {
    if (seen.insert(partition.call_id).second) firsts.push_back(partition.nodes.front());
  }
  return firsts;
}

bool check_subgraphs_connected(const Region& first, const Region& second) {
  return is_direct(first.nodes, second.nodes);
}

}  // namespace fxpart

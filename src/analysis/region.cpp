#include "fxpart/region.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {
namespace {

/// Keeps the first of each. Most lists are so short that searching them beats hashing.
void remove_repeats(std::vector<Node>& nodes) {
  constexpr std::size_t short_list = 64;
  std::unordered_set<Node> seen;
  auto kept = nodes.begin();
  for (const Node node : nodes) {
    const bool is_first =
        nodes.size() <= short_list ? std::find(nodes.begin(), kept, node) == kept : seen.insert(node).second;
    if (is_first) *kept++ = node;
  }
  nodes.erase(kept, nodes.end());
}

void check_member(Node node, Node first) {
  if (!node) throw QueryError("a region cannot hold a null node");
  if (!node.is_call()) {
    throw QueryError(fmt::format("a region holds calls only, and {} is {} {} node", node.qualified_name(),
                                 node.op() == Op::output ? "the" : "a", to_string(node.op())));
  }
  if (&node.subgraph() != &first.subgraph()) {
    throw QueryError(fmt::format("a region lies in one graph, and {} and {} are in different ones",
                                 first.qualified_name(), node.qualified_name()));
  }
}

}  // namespace

bool Region::contains(Node node) const { return std::ranges::binary_search(nodes, node); }

Region make_region(std::vector<Node> nodes) {
  sort_unique(nodes);
  Region region{.nodes = std::move(nodes)};
  const auto append = [](std::vector<Node>& list, Node node) {
    constexpr std::size_t usual_size = 3;
    if (list.empty()) list.reserve(usual_size);
    list.push_back(node);
  };
  const auto is_outside = [&](Node node) { return !region.contains(node); };
  for (const Node node : region.nodes) {
    check_member(node, region.nodes.front());
    for (const Node input : node.inputs()) {
      if (input.is_state()) {
        append(region.params, input);
      } else if (input.nested() == nullptr && is_outside(input)) {
        append(region.input_nodes, input);
      }
    }
    if (std::ranges::any_of(node.users(), is_outside)) region.output_nodes.push_back(node);
  }
  remove_repeats(region.params);
  remove_repeats(region.input_nodes);
  if (!region.nodes.empty()) region.keep_alive = region.nodes.front().graph().keep_alive();
  return region;
}

std::vector<std::vector<std::size_t>> partition_graph(std::span<const Region* const> regions) {
  std::unordered_multimap<Node, std::size_t> owners;
  std::optional<Graph> graph;
  for (std::size_t i = 0; i < regions.size(); ++i) {
    for (const Node node : regions[i]->nodes) {
      if (!graph) graph = node ? node.graph() : Graph();
      graph->check_contains(node);
      owners.emplace(node, i);
    }
  }
  std::vector<std::vector<std::size_t>> readers(regions.size());
  for (std::size_t reader = 0; reader < regions.size(); ++reader) {
    for (const Node node : regions[reader]->nodes) {
      for (const Node input : node.inputs()) {
        for (auto [owner, end] = owners.equal_range(input); owner != end; ++owner) {
          std::vector<std::size_t>& list = readers[owner->second];
          if (owner->second != reader && (list.empty() || list.back() != reader)) list.push_back(reader);
        }
      }
    }
  }
  return readers;
}

}  // namespace fxpart

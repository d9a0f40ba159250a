#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/node_filter.hpp"
#include "fxpart/region.hpp"
#include "fxpart/source.hpp"

namespace FXPART_EXPORT fxpart {

/// The nodes that one call of a module or function left in one subgraph.
struct SourcePartition : Region {
  /// Spelled as it was asked for.
  std::string source{};
  /// The module that was called, or the one in which the function was. It points into the graph.
  std::string_view module_path{};
  /// Which of this source's calls at `module_path` it is, from 0, in the order in which they run.
  std::size_t call_index = 0;
  /// Numbers the calls of one result. A call that spans graphs has a partition in each, all with its number.
  std::size_t call_id = 0;
};

/// Maps each wanted source to its partitions.
struct SourcePartitions {
  struct Entry {
    std::string source;
    /// Graph by graph, then by first node.
    std::vector<SourcePartition> partitions;
  };

  /// In the order asked. A source that found nothing has an entry too.
  std::vector<Entry> entries;
  /// Where the file lacks facts that the answer needs.
  std::vector<std::string> notes;

  /// Throws QueryError if `source` was not asked for.
  const std::vector<SourcePartition>& operator[](std::string_view source) const&;
  std::vector<SourcePartition> operator[](std::string_view source) const&&;
  [[nodiscard]] auto begin() const { return entries.begin(); }
  [[nodiscard]] auto end() const { return entries.end(); }
  /// The partitions of all sources. No call is among them twice.
  [[nodiscard]] std::vector<SourcePartition> all() const;
};

/// Finds every call of the wanted sources, in nested graphs too. A partition is kept only if all its nodes
/// pass `filter_fn`. A call that several sources name goes to the most exact of them. After one pass over
/// the graph, each source costs only as much as the nodes that it finds.
SourcePartitions get_source_partitions(const Graph& graph, const std::vector<Source>& wanted_sources,
                                       const NodeFilter& filter_fn = {}, const Context& context = {});

/// The first node of each call among partitions of one result, in their order. A call that spans graphs
/// counts once, by its first partition.
std::vector<Node> first_nodes_of_calls(std::span<const SourcePartition> partitions);

/// A release of PyTorch whose own `get_source_partitions` can be reproduced.
enum class Compat : std::uint8_t { torch_2_4, torch_2_14 };

/// The answer that release gives, including its bugs. Boundaries are in graph order, and rules do not apply.
SourcePartitions get_source_partitions(const Graph& graph, const std::vector<Source>& wanted_sources,
                                       Compat compat, const NodeFilter& filter_fn = {});

/// Whether a node of `second` reads a node of `first`. One way only.
bool check_subgraphs_connected(const Region& first, const Region& second);

struct SourceCount {
  std::string source;
  SourceKind kind = SourceKind::family;
  std::size_t partitions = 0;
  /// Fewer than `partitions` if a call spans graphs.
  std::size_t calls = 0;
};

/// The sources that find something in a graph: by kind, then by name. A partition counts only if all its
/// nodes pass `filter_fn`.
std::vector<SourceCount> list_sources(const Graph& graph, const Context& context = {},
                                      const NodeFilter& filter_fn = {});
std::vector<SourceCount> list_sources(const Graph& graph, Compat compat, const NodeFilter& filter_fn = {});

/// For each of `wanted`, the classes of a graph that seem to derive from it, and whose calls it does not
/// find. No file records base classes, so this is a guess. For a `torch.nn` layer, they are those that call
/// its function themselves, and have its name within theirs or pass their own `weight`. For another class,
/// they are those whose names end in its name, and that neither hold it nor lie inside it. A source that is
/// no class has none.
std::vector<std::vector<SourceCount>> likely_subclasses(const Graph& graph, const std::vector<Source>& wanted,
                                                        const Context& context = {},
                                                        const NodeFilter& filter_fn = {});

/// Those of `available` that are spelled most nearly as `wanted`.
std::vector<SourceCount> near_sources(const Source& wanted, const std::vector<SourceCount>& available);

}  // namespace FXPART_EXPORT fxpart

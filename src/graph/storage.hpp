#pragma once

// What stands behind a Graph and a GraphBuilder.

#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/graph.hpp"
#include "fxpart/limits.hpp"
#include "graph/name_map.hpp"

namespace fxpart::detail {

/// Owns text. Equal strings that `intern` returns have the same address, so analyses may compare and hash
/// targets, metadata and dtypes by `data()`.
class StringPool {
 public:
  std::string_view intern(std::string_view text) {
    if (text.empty()) return {};
    return interned_.find_or_add(text, [&] { return std::pair(copy(text), std::monostate()); }).first;
  }

  /// For text that is unlikely to recur.
  std::string_view copy(std::string_view text) {
    if (text.empty()) return {};
    auto* stored = static_cast<char*>(arena_.allocate(text.size(), 1));
    return {stored, text.copy(stored, text.size())};
  }

 private:
  std::pmr::monotonic_buffer_resource arena_;
  NameMap<std::monostate> interned_;
};

/// In a finished graph, a name that was referred to and neither added nor read has the id `never_added`.
using NameTable = NameMap<NodeId>;
constexpr NodeId never_added{std::numeric_limits<std::uint32_t>::max()};

/// Lets a question about sources visit only the calls that it concerns. Each list is in graph order.
struct MetadataIndex {
  /// By each class of a call's module stack, and by the last callable of its `source_fn_stack`.
  std::vector<std::pair<std::string_view, std::vector<NodeId>>> calls_by_class;
  /// The calls that lack a `torch_fn` or a module stack, or have only a wrapper's.
  std::vector<NodeId> incomplete_calls;
  /// Whether some node is a `call_module`, which no export holds.
  bool has_module_calls = false;
};

MetadataIndex index_metadata(std::span<const NodeRecord> records);

struct GraphStorage {
  static const GraphStorage& of(const Graph& graph) { return *graph.storage_; }
  std::unique_ptr<StringPool> strings;
  std::deque<NodeSpec> specs;
  std::vector<NodeRecord> records;
  /// Every id once and in order, then all input lists, then all user lists.
  std::vector<NodeId> ids;
  std::vector<Subgraph> subgraphs;
  /// Parallel to `subgraphs`.
  std::vector<NameTable> names;
  std::vector<std::string_view> targets;
  MetadataIndex index;
  Provenance provenance;
};

/// Nodes as they were added. Their ids index `specs`, and change when the graph is assembled.
struct Draft {
  struct Scope {
    std::string name;
    std::string path;
    NameTable names;
    std::vector<NodeId> added;
    std::map<std::string, std::size_t, std::less<>> children;
  };

  struct Slot {
    std::size_t scope = 0;
    /// False for a node that is so far only referred to.
    bool added = false;
  };

  std::unique_ptr<StringPool> strings = std::make_unique<StringPool>();
  std::deque<NodeSpec> specs;
  std::vector<Slot> slots;
  std::deque<Scope> scopes = std::deque<Scope>(1);
  Limits limits;
};

/// Such as "node 'relu' of graph 'true_graph_0'", for errors.
std::string place_of(const Draft::Scope& scope, std::string_view node);

/// Checks and orders a draft, and links its nodes.
std::shared_ptr<const GraphStorage> assemble(Draft draft, Provenance provenance);

/// Fills in each subgraph's calls, and marks the placeholders that they feed with state.
void bind_nested_graphs(GraphStorage& storage, std::span<NodeSpec* const> specs);

}  // namespace fxpart::detail

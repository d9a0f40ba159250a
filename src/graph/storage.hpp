#pragma once

// What stands behind a Graph and a GraphBuilder.

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "fxpart/cancellation.hpp"
#include "fxpart/graph.hpp"
#include "fxpart/limits.hpp"
#include "graph/node_pool.hpp"
#include "support/hash_index.hpp"

namespace fxpart::detail {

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

/// An Argument that names a node carries a hash of that node's name. Ids alone do not tell graphs apart.
struct NamedReference {
  static Argument make(NodeId id, std::uint32_t name_hash) {
    Argument reference(id);
    reference.name_hash_ = name_hash;
    return reference;
  }

  /// 0 if the argument was made from a bare id.
  static std::uint32_t hash_in(const Argument& reference) { return reference.name_hash_; }

  /// Calls `visit(Argument&, NodeId)` for each argument, at any depth, that names a node.
  template <class Visit>
  static void for_each(Argument::List& args, Argument::Dict& kwargs, const Visit& visit) {
    const auto visit_with_id = [&](Argument& reference) {
      visit(reference, std::get<NodeId>(reference.value_));
    };
    for (Argument& argument : args) Argument::walk(argument, visit_with_id);
    for (auto& keyword : kwargs) Argument::walk(keyword.second, visit_with_id);
  }
};

struct SharedAnalyses;

struct GraphStorage : std::enable_shared_from_this<GraphStorage> {
  static const GraphStorage& of(const Graph& graph) { return *graph.storage_; }
  std::unique_ptr<NodePool> nodes;
  /// By a node's number in the pool. `no_vertex` for a name that was referred to and neither added nor read.
  std::vector<std::uint32_t> id_by_number;
  std::vector<NodeRecord> records;
  /// Every id once and in order, then the edges of each node.
  std::vector<NodeId> ids;
  std::vector<Subgraph> subgraphs;
  /// Numbers in the pool, parallel to `subgraphs`.
  std::vector<HashIndex> names;
  std::vector<std::string_view> targets;
  MetadataIndex index;
  Provenance provenance;
  /// Only `SharedAnalyses::of` touches these.
  mutable std::mutex analyses_mutex;
  mutable std::shared_ptr<const SharedAnalyses> analyses;

  /// The node of that name in the subgraph at that position. Null if there is none.
  [[nodiscard]] Node find(std::size_t subgraph, std::string_view name) const;

  /// A copy of a constant that lasts as long as the graph. Equal constants share one. Any thread may call it.
  const Argument& keep(const Argument& constant) const;

 private:
  friend class fxpart::Node;

  /// Guards the copies below, which are made on demand.
  mutable std::mutex copies_mutex_;
  mutable std::unordered_map<NodeId, Metadata> metadata_;
  mutable std::unordered_map<NodeId, NodeSpec> specs_;
  mutable std::map<std::string, Argument> constants_;
};

/// Nodes as they were added. Their ids index `nodes`, and change when the graph is assembled.
struct Draft {
  struct Scope {
    std::string name;
    std::string path;
    HashIndex names;
    std::vector<NodeId> added;
    std::map<std::string, std::size_t, std::less<>> children;
  };

  struct Slot {
    std::uint32_t scope = 0;
    std::uint32_t name_hash = 0;
    Op op = Op::call_function;
    /// False for a node that is so far only referred to.
    bool added = false;
  };

  std::unique_ptr<NodePool> nodes = std::make_unique<NodePool>();
  std::vector<Slot> slots;
  std::deque<Scope> scopes = std::deque<Scope>(1);
  Limits limits;
  Cancellation cancellation;
};

/// These make copies that the graph does not keep. Their text points into the graph.
NodeSpec spec_of(Node node);
Metadata copy_metadata(const MetadataView& meta);

/// Such as "node 'relu' of graph 'true_graph_0'", for errors.
std::string place_of(std::string_view graph_path, std::string_view node);

/// Checks and orders a draft, and links its nodes.
std::shared_ptr<const GraphStorage> assemble(Draft draft, Provenance provenance);

/// Fills in each subgraph's calls.
void bind_nested_graphs(GraphStorage& storage);

}  // namespace fxpart::detail

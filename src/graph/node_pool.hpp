#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory_resource>
#include <span>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "fxpart/graph.hpp"
#include "support/name_map.hpp"

namespace fxpart::detail {

/// Owns the data of a graph's nodes, and stores what recurs only once. Equal values, equal stacks, and equal
/// text in the targets of calls, in metadata and in values have the same address, so analyses may compare and
/// hash them by it.
class NodePool {
 public:
  /// By the order in which they were reserved, which is not graph order.
  NodeData& operator[](std::size_t number) { return nodes_[number]; }
  const NodeData& operator[](std::size_t number) const { return nodes_[number]; }
  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  /// For a HashIndex of node numbers.
  [[nodiscard]] auto name_of() const {
    return [this](std::uint32_t number) { return nodes_[number].name; };
  }

  /// Appends a node that has only a name so far.
  void reserve_node(std::string_view name);
  /// Gives a reserved node all of `spec` but its name and op.
  void fill(NodeData& node, NodeSpec spec);
  /// Frees the tables that `fill` needs. It must not be called afterwards.
  void stop_filling() { tables_ = {}; }

  /// The node's extras, for writing.
  NodeExtras& own_extras(NodeData& node);
  /// The text in `value` must be the pool's.
  const Value* share(Value value) { return &*values_.insert(std::move(value)).first; }
  std::string_view copy(std::string_view text);

 private:
  struct ValueHash {
    std::size_t operator()(const Value& value) const;
  };

  /// Each is keyed by the bytes of what it points to.
  struct Tables {
    NameMap<const char*> text;
    NameMap<const SourceFrame*> source_stacks;
    NameMap<const ModuleFrame*> module_stacks;
    NameMap<const SharedMetadata*> metadata;
    NameMap<const std::int64_t*> strides;
  };

  template <class T>
  std::span<const T> copy_items(std::span<const T> items);
  template <class T>
  std::span<const T> intern(NameMap<const T*>& table, std::span<const T> items);
  std::string_view intern(std::string_view text);
  const Value* intern(Value value);
  std::span<const ModuleFrame> intern_modules(std::span<ModuleFrame> stack);
  void fill_metadata(NodeData& node, Metadata& meta);

  std::pmr::monotonic_buffer_resource arena_;
  std::deque<NodeData> nodes_;
  /// The first two are shared: by every node that has none, and by those that are only known to be
  /// contiguous.
  std::deque<NodeExtras> extras_{{}, {.strides = std::span<const std::int64_t>()}};
  std::unordered_set<Value, ValueHash> values_;
  Tables tables_;
  /// Neighbours mostly share their metadata, and comparing with the last is cheaper than hashing.
  MetadataView last_;
};

}  // namespace fxpart::detail

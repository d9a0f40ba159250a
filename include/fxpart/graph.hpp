#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/argument.hpp"
#include "fxpart/metadata.hpp"

namespace FXPART_EXPORT fxpart {

/// FX's six kinds of node.
enum class Op : std::uint8_t { placeholder, get_attr, call_function, call_method, call_module, output };

std::string_view to_string(Op op);

/// All that defines a node: what a GraphBuilder takes, and what a Node gives back.
struct NodeSpec {
  std::string_view name{};
  Op op = Op::call_function;
  std::string_view target{};
  Argument::List args{};
  Argument::Dict kwargs{};
  /// The names of `args`, for an operator whose schema is not built in. May be empty.
  std::vector<std::string_view> arg_names{};
  Value value{};
  State state{};
  Metadata meta{};
};

class NodeRange;
struct Subgraph;

namespace detail {
struct GraphStorage;

/// What traversals touch, kept apart from the bulky NodeSpec.
struct NodeRecord {
  NodeId id{};
  std::uint32_t target_index = 0;
  Op op = Op::placeholder;
  bool is_getitem = false;
  bool is_state = false;
  std::span<const NodeId> inputs;
  std::span<const NodeId> users;
  const NodeSpec* spec = nullptr;
  const Subgraph* subgraph = nullptr;
  const Subgraph* nested = nullptr;
};
}  // namespace detail

/// A node of a Graph, the size of a pointer. It is valid while any copy of its graph lives.
/// Nodes of one graph compare in graph order. A default-constructed Node is null and converts to false.
class Node {
 public:
  Node() = default;
  explicit Node(const detail::NodeRecord* record) : record_(record) {}
  explicit operator bool() const { return record_ != nullptr; }

  [[nodiscard]] NodeId id() const { return record_->id; }
  /// The id as a number, for indexing a side table of `Graph::size()` entries.
  [[nodiscard]] std::size_t index() const { return static_cast<std::size_t>(record_->id); }
  /// Unique within the node's own subgraph.
  [[nodiscard]] std::string_view name() const { return spec().name; }
  /// Unique within the whole Graph: `relu` at the top, `true_graph_0:relu` in a nested graph.
  [[nodiscard]] std::string qualified_name() const;
  [[nodiscard]] Op op() const { return record_->op; }
  /// Without `torch.ops.`: `aten.relu.default`, `higher_order.cond`, `operator.getitem`.
  [[nodiscard]] std::string_view target() const { return spec().target; }
  /// The target's position in `Graph::targets()`.
  [[nodiscard]] std::size_t target_index() const { return record_->target_index; }
  [[nodiscard]] const Argument::List& args() const { return spec().args; }
  [[nodiscard]] const Argument::Dict& kwargs() const { return spec().kwargs; }
  [[nodiscard]] const Value& value() const { return spec().value; }
  [[nodiscard]] const State& state() const { return spec().state; }
  [[nodiscard]] const Metadata& meta() const { return spec().meta; }
  [[nodiscard]] const NodeSpec& spec() const { return *record_->spec; }

  /// The distinct nodes in the arguments, lists and keywords included, in order of appearance.
  [[nodiscard]] NodeRange inputs() const;
  /// The distinct nodes that read this one, in graph order.
  [[nodiscard]] NodeRange users() const;
  /// The node that one of this node's arguments names. Null if the argument is no node.
  [[nodiscard]] Node resolve(const Argument& argument) const {
    const auto* id = argument.get_if<NodeId>();
    return id != nullptr ? Node(first_record() + static_cast<std::size_t>(*id)) : Node();
  }

  [[nodiscard]] bool is_call() const { return op() >= Op::call_function && op() <= Op::call_module; }
  /// Whether it picks one result of a call that has several. That call is its first input.
  [[nodiscard]] bool is_getitem() const { return record_->is_getitem; }
  /// Whether it stands for a parameter, buffer or constant tensor of the model.
  [[nodiscard]] bool is_state() const { return record_->is_state; }

  /// The graph, top or nested, that holds the node.
  [[nodiscard]] const Subgraph& subgraph() const { return *record_->subgraph; }
  /// The nested graph that this `get_attr` names, else null.
  [[nodiscard]] const Subgraph* nested() const { return record_->nested; }
  /// The path of the innermost module known to hold the node. Empty at the root.
  [[nodiscard]] std::string_view module_path() const;

  auto operator<=>(const Node&) const = default;

 private:
  [[nodiscard]] const detail::NodeRecord* first_record() const { return record_ - index(); }

  const detail::NodeRecord* record_ = nullptr;
};

/// A borrowed run of nodes, stored as ids.
class NodeRange {
 public:
  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = Node;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = Node;

    Iterator() = default;
    Iterator(const detail::NodeRecord* records, const NodeId* at) : records_(records), at_(at) {}
    Node operator*() const { return Node(records_ + static_cast<std::size_t>(*at_)); }
    Iterator& operator++() { return ++at_, *this; }
    Iterator operator++(int) { return {records_, at_++}; }
    bool operator==(const Iterator& other) const { return at_ == other.at_; }

   private:
    const detail::NodeRecord* records_ = nullptr;
    const NodeId* at_ = nullptr;
  };

  NodeRange() = default;
  NodeRange(const detail::NodeRecord* records, std::span<const NodeId> ids) : records_(records), ids_(ids) {}

  [[nodiscard]] Iterator begin() const { return {records_, ids_.data()}; }
  [[nodiscard]] Iterator end() const { return {records_, ids_.data() + ids_.size()}; }
  [[nodiscard]] std::size_t size() const { return ids_.size(); }
  [[nodiscard]] bool empty() const { return ids_.empty(); }
  Node operator[](std::size_t i) const { return Node(records_ + static_cast<std::size_t>(ids_[i])); }
  [[nodiscard]] Node front() const { return (*this)[0]; }
  [[nodiscard]] Node back() const { return (*this)[size() - 1]; }
  [[nodiscard]] std::span<const NodeId> ids() const { return ids_; }

 private:
  const detail::NodeRecord* records_ = nullptr;
  std::span<const NodeId> ids_;
};

inline NodeRange Node::inputs() const { return {first_record(), record_->inputs}; }
inline NodeRange Node::users() const { return {first_record(), record_->users}; }

/// The top graph, or one that a higher-order call such as `cond` runs. No edge joins two subgraphs.
struct Subgraph {
  /// One use of a nested graph.
  struct Call {
    Node node;
    /// What feeds each placeholder: null for a constant. Empty if the call's arguments do not tell.
    std::vector<Node> operands;
  };

  /// Empty at the top, then `true_graph_0`, `true_graph_0.submod_1`.
  std::string path;
  /// What a `get_attr` of the parent calls it.
  std::string name;
  const Subgraph* parent = nullptr;
  NodeRange nodes;
  std::vector<Node> placeholders;
  /// Null if the graph has no output node.
  Node output;
  /// In graph order.
  std::vector<Call> calls;
};

/// A read-only FX graph with all its nested graphs. Copies share their storage, and any number of
/// threads may read one. "Graph order" lists the top graph's nodes and then each nested graph's, depth
/// first by first use; within a graph every node follows its inputs.
class Graph {
 public:
  /// A graph without nodes.
  Graph();
  explicit Graph(std::shared_ptr<const detail::GraphStorage> storage);

  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  /// The nodes of all subgraphs, in graph order.
  [[nodiscard]] NodeRange nodes() const { return nodes_; }
  Node operator[](NodeId id) const { return nodes_[static_cast<std::size_t>(id)]; }

  /// The node with that qualified name, or the only one with that plain name. Null if there is none.
  [[nodiscard]] Node find(std::string_view name) const;
  /// As `find`, but throws a QueryError that offers near names.
  [[nodiscard]] Node at(std::string_view name) const;

  /// The top graph first.
  [[nodiscard]] std::span<const Subgraph> subgraphs() const;
  [[nodiscard]] const Subgraph& top() const { return subgraphs().front(); }
  /// The distinct targets of calls. The first is empty, and stands for every node that is no call.
  [[nodiscard]] std::span<const std::string_view> targets() const;
  [[nodiscard]] const Provenance& provenance() const;

 private:
  friend struct detail::GraphStorage;
  std::shared_ptr<const detail::GraphStorage> storage_;
  NodeRange nodes_;
};

/// The argument as Python would print it, with `owner`'s inputs by name.
std::string to_string(const Argument& argument, Node owner = {});

}  // namespace FXPART_EXPORT fxpart

template <>
inline constexpr bool std::ranges::enable_borrowed_range<fxpart::NodeRange> = true;

template <>
struct std::hash<fxpart::Node> {
  std::size_t operator()(fxpart::Node node) const noexcept { return node ? node.index() + 1 : 0; }
};

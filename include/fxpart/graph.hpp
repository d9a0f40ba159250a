#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/argument.hpp"
#include "fxpart/keep_alive.hpp"
#include "fxpart/metadata.hpp"

namespace FXPART_EXPORT fxpart {

/// FX's six kinds of node.
enum class Op : std::uint8_t { placeholder, get_attr, call_function, call_method, call_module, output };

std::string_view to_string(Op op);

/// All that defines a node: what a GraphBuilder takes. A Graph stores it in a more compact form.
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
  /// Numbers the memory that the node's tensor was seen to live in, from 1. Nodes with the same number share
  /// it, and nodes with different numbers did not. 0 if nothing was seen.
  std::uint32_t storage = 0;
  /// The strides that the node's tensor had at the example sizes. Empty if it was contiguous, and unset if
  /// they were not recorded. A builder empties contiguous ones, and drops any that do not fit the shape.
  std::optional<std::vector<std::int64_t>> strides{};
};

class Graph;
class NodeRange;
struct Subgraph;

namespace detail {
struct GraphStorage;

/// The part of a node's metadata that recurs from call to call and from layer to layer.
struct SharedMetadata {
  std::span<const SourceFrame> source_fn_stack;
  std::string_view torch_fn_callable;
  std::string_view stack_trace;
  std::string_view custom;
  std::uint32_t module_count = 0;
  /// 0 or 1. A bool would leave padding, and equal ones are found by their bytes.
  std::uint32_t torch_fn_count = 0;
};

/// What most nodes lack.
struct NodeExtras {
  Argument::Dict kwargs{};
  std::span<const std::string_view> arg_names{};
  State state{};
  const Subgraph* nested = nullptr;
  std::uint32_t storage = 0;
  std::optional<std::span<const std::int64_t>> strides{};
};

/// A NodeSpec as it is stored. Nodes share what its pointers point to.
struct NodeData {
  std::string_view name{};
  std::string_view target{};
  Argument::List args{};
  std::string_view torch_fn_name{};
  const ModuleFrame* modules = nullptr;
  const SharedMetadata* metadata = nullptr;
  const Value* value = nullptr;
  NodeExtras* extras = nullptr;
};

/// What traversals touch, kept apart from the rest.
struct NodeRecord {
  NodeId id{};
  std::uint32_t target_index = 0;
  std::uint32_t input_count = 0;
  std::uint32_t user_count = 0;
  Op op = Op::placeholder;
  bool is_getitem = false;
  bool is_state = false;
  /// The inputs, then the users.
  const NodeId* edges = nullptr;
  NodeData* data = nullptr;
  const Subgraph* subgraph = nullptr;
  const GraphStorage* graph = nullptr;
};
}  // namespace detail

/// A node of a Graph, the size of a pointer. It is valid while any copy of its graph lives, or any result
/// that keeps the graph alive. Nodes of one graph compare in graph order. A default-constructed Node is null
/// and converts to false.
class Node {
 public:
  Node() = default;
  explicit Node(const detail::NodeRecord* record) : record_(record) {}
  explicit operator bool() const { return record_ != nullptr; }

  [[nodiscard]] NodeId id() const { return record_->id; }
  /// The id as a number, for indexing a side table of `Graph::size()` entries.
  [[nodiscard]] std::size_t index() const { return static_cast<std::size_t>(record_->id); }
  /// Unique within the node's own subgraph.
  [[nodiscard]] std::string_view name() const { return data().name; }
  /// Unique within the whole Graph: `relu` at the top, `true_graph_0:relu` in a nested graph.
  [[nodiscard]] std::string qualified_name() const;
  [[nodiscard]] Op op() const { return record_->op; }
  /// Without `torch.ops.`: `aten.relu.default`, `higher_order.cond`, `operator.getitem`.
  [[nodiscard]] std::string_view target() const { return data().target; }
  /// The target's position in `Graph::targets()`.
  [[nodiscard]] std::size_t target_index() const { return record_->target_index; }
  [[nodiscard]] const Argument::List& args() const { return data().args; }
  [[nodiscard]] const Argument::Dict& kwargs() const { return data().extras->kwargs; }
  /// These three are as in NodeSpec.
  [[nodiscard]] std::span<const std::string_view> arg_names() const { return data().extras->arg_names; }
  [[nodiscard]] std::uint32_t storage() const { return data().extras->storage; }
  [[nodiscard]] std::optional<std::span<const std::int64_t>> strides() const {
    return data().extras->strides;
  }
  /// Within one Graph, equal values have the same address.
  [[nodiscard]] const Value& value() const { return *data().value; }
  [[nodiscard]] const State& state() const { return data().extras->state; }
  [[nodiscard]] MetadataView meta_view() const;
  /// Each of these two makes a copy on first use, which the graph then keeps. To go through a large graph,
  /// prefer the accessors above.
  [[nodiscard]] const Metadata& meta() const;
  [[nodiscard]] const NodeSpec& spec() const;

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
  /// Whether it stands for a parameter, buffer or constant tensor of the model. The only calls that do are
  /// those that fetch an inner tensor of a state that is a tensor subclass.
  [[nodiscard]] bool is_state() const { return record_->is_state; }

  /// The call whose result a getitem picks, at any depth. Any other node is its own producer.
  [[nodiscard]] Node producer() const;

  /// The whole graph, of which this makes a copy.
  [[nodiscard]] Graph graph() const;
  /// The graph, top or nested, that holds the node.
  [[nodiscard]] const Subgraph& subgraph() const { return *record_->subgraph; }
  /// The nested graph that this `get_attr` names, else null.
  [[nodiscard]] const Subgraph* nested() const {
    return op() == Op::get_attr ? data().extras->nested : nullptr;
  }
  /// The path of the innermost module known to hold the node. Empty at the root.
  [[nodiscard]] std::string_view module_path() const;

  auto operator<=>(const Node&) const = default;

 private:
  friend class Graph;

  [[nodiscard]] const detail::NodeData& data() const { return *record_->data; }
  [[nodiscard]] const detail::NodeRecord* first_record() const { return record_ - index(); }

  const detail::NodeRecord* record_ = nullptr;
};

/// A borrowed run of nodes, stored as ids.
class NodeRange {
 public:
  class Iterator {
   public:
    using iterator_category = std::bidirectional_iterator_tag;
    using value_type = Node;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = Node;

    Iterator() = default;
    Iterator(const detail::NodeRecord* records, const NodeId* at) : records_(records), at_(at) {}
    Node operator*() const { return Node(records_ + static_cast<std::size_t>(*at_)); }
    Iterator& operator++() {
      ++at_;
      return *this;
    }
    Iterator& operator--() {
      --at_;
      return *this;
    }
    Iterator operator--(int) { return {records_, at_--}; }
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
  [[nodiscard]] auto rbegin() const { return std::reverse_iterator(end()); }
  [[nodiscard]] auto rend() const { return std::reverse_iterator(begin()); }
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

inline NodeRange Node::inputs() const { return {first_record(), {record_->edges, record_->input_count}}; }
inline NodeRange Node::users() const {
  return {first_record(), {record_->edges + record_->input_count, record_->user_count}};
}

inline MetadataView Node::meta_view() const {
  const detail::SharedMetadata& shared = *data().metadata;
  const SourceFrame torch_fn{data().torch_fn_name, shared.torch_fn_callable};
  return {.source_fn_stack = shared.source_fn_stack,
          .torch_fn = shared.torch_fn_count != 0 ? std::optional(torch_fn) : std::nullopt,
          .nn_module_stack = {data().modules, shared.module_count},
          .stack_trace = shared.stack_trace,
          .custom = shared.custom};
}

inline Node Node::producer() const {
  Node node = *this;
  while (node.is_getitem()) node = node.inputs().front();
  return node;
}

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
  [[nodiscard]] NodeRange nodes() const& { return nodes_; }
  [[nodiscard]] Owning<NodeRange> nodes() const&& { return {nodes_, keep_alive()}; }
  Node operator[](NodeId id) const { return nodes_[static_cast<std::size_t>(id)]; }

  /// The top graph's placeholders that are not state.
  [[nodiscard]] Owning<std::vector<Node>> user_inputs() const;

  /// False for a null node, and for a node of any other graph, even one loaded from the same file.
  [[nodiscard]] bool contains(Node node) const { return node && node.record_->graph == storage_.get(); }
  /// Throws QueryError unless the graph contains the node.
  void check_contains(Node node) const {
    if (!contains(node)) refuse(node);
  }
  void check_contains(std::span<const Node> nodes) const;

  /// The node with that qualified name, or the only one with that plain name. Null if there is none.
  [[nodiscard]] Node find(std::string_view name) const;
  /// As `find`, but throws a QueryError that offers near names.
  [[nodiscard]] Node at(std::string_view name) const;

  /// The top graph first.
  [[nodiscard]] std::span<const Subgraph> subgraphs() const&;
  [[nodiscard]] Owning<std::span<const Subgraph>> subgraphs() const&& { return {subgraphs(), keep_alive()}; }
  [[nodiscard]] const Subgraph& top() const { return subgraphs().front(); }
  /// The distinct targets of calls. The first is empty, and stands for every node that is no call.
  [[nodiscard]] std::span<const std::string_view> targets() const&;
  [[nodiscard]] Owning<std::span<const std::string_view>> targets() const&& {
    return {targets(), keep_alive()};
  }
  [[nodiscard]] const Provenance& provenance() const;
  [[nodiscard]] KeepAlive keep_alive() const { return KeepAlive(storage_); }

 private:
  friend struct detail::GraphStorage;

  [[noreturn]] static void refuse(Node node);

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

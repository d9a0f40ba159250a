// Turns a builder's draft into the storage of a Graph.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "fxpart/error.hpp"
#include "graph/state.hpp"
#include "graph/storage.hpp"
#include "graph/unpacking.hpp"
#include "support/digraph.hpp"
#include "support/text.hpp"

namespace fxpart::detail {
namespace {

std::size_t index_of(NodeId id) { return static_cast<std::size_t>(id); }

class Assembler {
 public:
  explicit Assembler(Draft draft)
      : draft_(std::move(draft)),
        position_(draft_.slots.size(), no_vertex),
        subgraph_of_(draft_.scopes.size(), unplaced) {}

  std::shared_ptr<const GraphStorage> run(Provenance provenance) {
    draft_.nodes->stop_filling();
    place(0, unplaced);
    link(renumber());
    describe_subgraphs();
    bind_nested_graphs(*storage_);
    derive_state(storage_->records, *draft_.nodes);
    storage_->index = index_metadata(storage_->records);
    storage_->nodes = std::move(draft_.nodes);
    storage_->id_by_number = std::move(position_);
    check_mutations(provenance);
    storage_->provenance = std::move(provenance);
    return storage_;
  }

 private:
  static constexpr std::size_t unplaced = std::numeric_limits<std::size_t>::max();

  struct Placement {
    std::size_t scope;
    std::size_t parent;
    std::size_t first;
    std::size_t count;
  };

  [[nodiscard]] NodeData& data(NodeId id) const { return (*draft_.nodes)[index_of(id)]; }
  [[nodiscard]] Op op(NodeId id) const { return draft_.slots[index_of(id)].op; }

  template <class Visit>
  void for_each_read(NodeId reader, const Visit& visit) {
    NamedReference::for_each(data(reader).args, data(reader).extras->kwargs, visit);
  }

  [[noreturn]] void refuse(const Draft::Scope& scope, NodeId node, std::string cause) {
    throw InputError(InputError::Kind::invalid, place_of(scope.path, data(node).name), std::move(cause));
  }

  void check_read(std::size_t scope_index, NodeId reader, NodeId input) {
    const Draft::Scope& scope = draft_.scopes[scope_index];
    if (index_of(input) >= draft_.slots.size() || draft_.slots[index_of(input)].scope != scope_index) {
      refuse(scope, reader, "it reads a node of another graph");
    }
    if (!draft_.slots[index_of(input)].added) {
      refuse(scope, reader, fmt::format("it reads '{}', which is missing from the graph", data(input).name));
    }
    if (op(input) == Op::output) refuse(scope, reader, "it reads the output node");
    if (op(reader) == Op::placeholder || op(reader) == Op::get_attr) {
      refuse(scope, reader, fmt::format("a {} cannot read a node", to_string(op(reader))));
    }
  }

  std::vector<NodeId> sorted_nodes(std::size_t scope_index) {
    const Draft::Scope& scope = draft_.scopes[scope_index];
    std::vector<NodeId> nodes = scope.added;
    const auto outputs =
        std::ranges::stable_partition(nodes, [&](NodeId id) { return op(id) != Op::output; });
    if (outputs.size() > 1) refuse(scope, outputs[1], "the graph already has an output node");

    for (Vertex i = 0; i < nodes.size(); ++i) position_[index_of(nodes[i])] = i;
    std::vector<Arc> arcs;
    for (Vertex i = 0; i < nodes.size(); ++i) {
      for_each_read(nodes[i], [&](const Argument& /*reference*/, NodeId input) {
        check_read(scope_index, nodes[i], input);
        arcs.emplace_back(position_[index_of(input)], i);
      });
    }
    const Digraph edges(nodes.size(), arcs);
    std::vector<NodeId> sorted;
    for (const Vertex i : stable_topological_order(edges)) sorted.push_back(nodes[i]);
    if (sorted.size() == nodes.size()) return sorted;

    const std::vector<Vertex> cycle = find_cycles(edges).front();
    std::string shown;
    for (const Vertex i : cycle) shown.append(data(nodes[i]).name).append(" -> ");
    const NodeId first = nodes[cycle.front()];
    refuse(scope, first, fmt::format("it lies on a cycle: {}{}", shown, data(first).name));
  }

  /// Appends a scope's nodes, then its nested graphs by first use, then those that nothing uses.
  void place(std::size_t scope_index, std::size_t parent) {
    if (subgraph_of_[scope_index] != unplaced) return;
    const std::size_t self = subgraph_of_[scope_index] = placements_.size();
    const std::vector<NodeId> nodes = sorted_nodes(scope_index);
    placements_.push_back({scope_index, parent, order_.size(), nodes.size()});
    for (const NodeId id : nodes) {
      position_[index_of(id)] = static_cast<Vertex>(order_.size());
      order_.push_back(id);
    }
    const auto& children = draft_.scopes[scope_index].children;
    for (const NodeId id : nodes) {
      if (op(id) != Op::get_attr) continue;
      if (const auto child = children.find(data(id).target); child != children.end())
        place(child->second, self);
    }
    for (const auto& [name, child] : children) place(child, self);
  }

  /// Returns the distinct inputs of each node.
  Digraph renumber() {
    std::vector<Arc> reads;
    std::vector<Vertex> last_reader(order_.size(), no_vertex);
    for (Vertex reader = 0; reader < order_.size(); ++reader) {
      for_each_read(order_[reader], [&](Argument& reference, NodeId id) {
        const Vertex input = position_[index_of(id)];
        if (std::exchange(last_reader[input], reader) != reader) reads.emplace_back(reader, input);
        reference = NamedReference::make(NodeId{input}, draft_.slots[index_of(id)].name_hash);
      });
    }
    for (const Placement& placement : placements_)
      storage_->names.push_back(std::move(draft_.scopes[placement.scope].names));
    return {order_.size(), reads};
  }

  void link(const Digraph& inputs) {
    const std::size_t size = order_.size();
    const Digraph users = inputs.reversed();

    std::vector<NodeId>& ids = storage_->ids;
    ids.reserve(size + (2 * inputs.arc_count()));
    const auto store = [&](std::span<const Vertex> list) {
      for (const Vertex vertex : list) ids.push_back(NodeId{vertex});
      return static_cast<std::uint32_t>(list.size());
    };
    storage_->records.resize(size);
    for (Vertex i = 0; i < size; ++i) ids.push_back(NodeId{i});
    for (Vertex i = 0; i < size; ++i) {
      NodeRecord& record = storage_->records[i];
      record.edges = ids.data() + ids.size();
      record.input_count = store(inputs[i]);
      record.user_count = store(users[i]);
    }
  }

  void describe_node(std::size_t index, const Draft::Scope& scope, Subgraph& subgraph) {
    NodeData& stored = data(order_[index]);
    NodeRecord& record = storage_->records[index];
    record.id = static_cast<NodeId>(index);
    record.op = op(order_[index]);
    record.data = &stored;
    record.subgraph = &subgraph;
    record.graph = storage_.get();
    const Node node(&record);
    if (node.is_call()) {
      const auto [entry, is_new] = target_index_.emplace(stored.target.data(), storage_->targets.size());
      if (is_new) storage_->targets.push_back(stored.target);
      record.target_index = static_cast<std::uint32_t>(entry->second);
      record.is_getitem = unpacks_result(node);
    } else if (record.op == Op::placeholder) {
      subgraph.placeholders.push_back(node);
    } else if (record.op == Op::output) {
      subgraph.output = node;
    } else if (const auto child = scope.children.find(stored.target); child != scope.children.end()) {
      NodeExtras& extras = draft_.nodes->own_extras(stored);
      extras.nested = &storage_->subgraphs[subgraph_of_[child->second]];
      extras.state = {};
    } else if (node.state().kind == StateKind::none) {
      draft_.nodes->own_extras(stored).state.kind = StateKind::attribute;
    }
    record.is_state = node.state().kind != StateKind::none;
    if (record.is_state && node.state().name.empty())
      stored.extras->state.name = stored.target.empty() ? stored.name : stored.target;
  }

  void describe_subgraphs() {
    storage_->targets.emplace_back();
    storage_->subgraphs.resize(placements_.size());
    for (std::size_t i = 0; i < placements_.size(); ++i) {
      const auto [scope_index, parent, first, count] = placements_[i];
      const Draft::Scope& scope = draft_.scopes[scope_index];
      Subgraph& subgraph = storage_->subgraphs[i];
      subgraph.path = scope.path;
      subgraph.name = scope.name;
      subgraph.parent = parent == unplaced ? nullptr : &storage_->subgraphs[parent];
      subgraph.nodes = {storage_->records.data(), std::span(storage_->ids).subspan(first, count)};
      for (std::size_t node = first; node < first + count; ++node) describe_node(node, scope, subgraph);
    }
  }

  void check_mutations(const Provenance& provenance) const {
    if (!provenance.mutations) return;
    for (const auto& [node, target] : *provenance.mutations) {
      if (storage_->find(0, node)) continue;
      throw InputError(InputError::Kind::invalid, fmt::format("the mutation of '{}'", target),
                       fmt::format("its new value '{}' is missing from the graph", node));
    }
  }

  Draft draft_;
  std::shared_ptr<GraphStorage> storage_ = std::make_shared<GraphStorage>();
  /// By draft id: the place within its scope while that is sorted, then the final id.
  std::vector<Vertex> position_;
  /// The draft ids in graph order.
  std::vector<NodeId> order_;
  std::vector<std::size_t> subgraph_of_;
  std::vector<Placement> placements_;
  std::unordered_map<const char*, std::size_t> target_index_;
};

}  // namespace

std::shared_ptr<const GraphStorage> assemble(Draft draft, Provenance provenance) {
  return Assembler(std::move(draft)).run(std::move(provenance));
}

}  // namespace fxpart::detail

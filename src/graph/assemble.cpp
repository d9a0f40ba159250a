// Turns a builder's draft into the storage of a Graph.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "fxpart/error.hpp"
#include "graph/digraph.hpp"
#include "graph/storage.hpp"
#include "graph/text.hpp"

namespace fxpart::detail {
namespace {

std::size_t index_of(NodeId id) { return static_cast<std::size_t>(id); }

template <class Spec, class Visit>
void for_each_argument(Spec& node, const Visit& visit) {
  for (auto& argument : node.args) visit(argument);
  for (auto& keyword : node.kwargs) visit(keyword.second);
}

class Assembler {
 public:
  explicit Assembler(Draft draft)
      : draft_(std::move(draft)),
        position_(draft_.specs.size()),
        subgraph_of_(draft_.scopes.size(), unplaced) {}

  std::shared_ptr<const GraphStorage> run(Provenance provenance) {
    place(0, unplaced);
    link(renumber());
    describe_subgraphs();
    bind_nested_graphs(*storage_, specs_);
    storage_->index = index_metadata(storage_->records);
    check_mutations(provenance);
    storage_->provenance = std::move(provenance);
    storage_->strings = std::move(draft_.strings);
    storage_->specs = std::move(draft_.specs);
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

  NodeSpec& spec(NodeId id) { return draft_.specs[index_of(id)]; }

  [[noreturn]] static void refuse(const Draft::Scope& scope, const NodeSpec& node, std::string cause) {
    throw InputError(InputError::Kind::invalid, place_of(scope, node.name), std::move(cause));
  }

  void check_read(std::size_t scope_index, const NodeSpec& reader, NodeId input) {
    const Draft::Scope& scope = draft_.scopes[scope_index];
    if (index_of(input) >= draft_.slots.size() || draft_.slots[index_of(input)].scope != scope_index) {
      refuse(scope, reader, "it reads a node of another graph");
    }
    if (!draft_.slots[index_of(input)].added) {
      refuse(scope, reader, fmt::format("it reads '{}', which is missing from the graph", spec(input).name));
    }
    if (spec(input).op == Op::output) refuse(scope, reader, "it reads the output node");
    if (reader.op == Op::placeholder || reader.op == Op::get_attr) {
      refuse(scope, reader, fmt::format("a {} cannot read a node", to_string(reader.op)));
    }
  }

  std::vector<NodeId> sorted_nodes(std::size_t scope_index) {
    const Draft::Scope& scope = draft_.scopes[scope_index];
    std::vector<NodeId> nodes = scope.added;
    const auto outputs =
        std::ranges::stable_partition(nodes, [&](NodeId id) { return spec(id).op != Op::output; });
    if (outputs.size() > 1) refuse(scope, spec(outputs[1]), "the graph already has an output node");

    for (Vertex i = 0; i < nodes.size(); ++i) position_[index_of(nodes[i])] = i;
    std::vector<Arc> arcs;
    for (Vertex i = 0; i < nodes.size(); ++i) {
      const NodeSpec& reader = spec(nodes[i]);
      for_each_argument(reader, [&](const Argument& argument) {
        argument.for_each_node([&](NodeId input) {
          check_read(scope_index, reader, input);
          arcs.emplace_back(position_[index_of(input)], i);
        });
      });
    }
    const Digraph edges(nodes.size(), arcs);
    std::vector<NodeId> sorted;
    for (const Vertex i : stable_topological_order(edges)) sorted.push_back(nodes[i]);
    if (sorted.size() == nodes.size()) return sorted;

    const std::vector<Vertex> cycle = find_cycles(edges).front();
    std::string shown;
    for (const Vertex i : cycle) shown.append(spec(nodes[i]).name).append(" -> ");
    const NodeSpec& first = spec(nodes[cycle.front()]);
    refuse(scope, first, fmt::format("it lies on a cycle: {}{}", shown, first.name));
  }

  /// Appends a scope's nodes, then its nested graphs by first use, then those that nothing uses.
  void place(std::size_t scope_index, std::size_t parent) {
    if (subgraph_of_[scope_index] != unplaced) return;
    const std::size_t self = subgraph_of_[scope_index] = placements_.size();
    const std::vector<NodeId> nodes = sorted_nodes(scope_index);
    placements_.push_back({scope_index, parent, specs_.size(), nodes.size()});
    for (const NodeId id : nodes) {
      position_[index_of(id)] = static_cast<Vertex>(specs_.size());
      specs_.push_back(&spec(id));
    }
    const auto& children = draft_.scopes[scope_index].children;
    for (const NodeId id : nodes) {
      if (spec(id).op != Op::get_attr) continue;
      if (const auto child = children.find(spec(id).target); child != children.end())
        place(child->second, self);
    }
    for (const auto& [name, child] : children) place(child, self);
  }

  /// Returns the distinct inputs of each node.
  Digraph renumber() {
    std::vector<Arc> reads;
    std::vector<Vertex> last_reader(specs_.size(), no_vertex);
    for (Vertex reader = 0; reader < specs_.size(); ++reader) {
      const auto note_read = [&](NodeId id) {
        const Vertex input = position_[index_of(id)];
        if (std::exchange(last_reader[input], reader) != reader) reads.emplace_back(reader, input);
        return NodeId{input};
      };
      for_each_argument(*specs_[reader], [&](Argument& argument) { argument.replace_nodes(note_read); });
    }
    for (const Placement& placement : placements_) {
      NameTable& names = draft_.scopes[placement.scope].names;
      for (auto& [name, id] : names.entries())
        id = draft_.slots[index_of(id)].added ? NodeId{position_[index_of(id)]} : never_added;
      storage_->names.push_back(std::move(names));
    }
    return {specs_.size(), reads};
  }

  void link(const Digraph& inputs) {
    const std::size_t size = specs_.size();
    const Digraph users = inputs.reversed();

    std::vector<NodeId>& ids = storage_->ids;
    ids.reserve(size + (2 * inputs.arc_count()));
    const auto store = [&](std::span<const Vertex> list) {
      for (const Vertex vertex : list) ids.push_back(NodeId{vertex});
      return std::span<const NodeId>(ids).last(list.size());
    };
    storage_->records.resize(size);
    for (Vertex i = 0; i < size; ++i) ids.push_back(NodeId{i});
    for (Vertex i = 0; i < size; ++i) storage_->records[i].inputs = store(inputs[i]);
    for (Vertex i = 0; i < size; ++i) storage_->records[i].users = store(users[i]);
  }

  void describe_node(std::size_t index, const Draft::Scope& scope, Subgraph& subgraph) {
    NodeSpec& spec = *specs_[index];
    NodeRecord& record = storage_->records[index];
    record.id = static_cast<NodeId>(index);
    record.op = spec.op;
    record.spec = &spec;
    record.subgraph = &subgraph;
    const Node node(&record);
    if (node.is_call()) {
      const auto [entry, is_new] = target_index_.emplace(spec.target.data(), storage_->targets.size());
      if (is_new) storage_->targets.push_back(spec.target);
      record.target_index = static_cast<std::uint32_t>(entry->second);
      const Node producer = spec.args.empty() ? Node() : node.resolve(spec.args.front());
      record.is_getitem = spec.target == "operator.getitem" && producer && producer.is_call() &&
                          record.inputs.size() == 1 && producer.value().kind != ValueKind::tensor;
    } else if (spec.op == Op::placeholder) {
      subgraph.placeholders.push_back(node);
    } else if (spec.op == Op::output) {
      subgraph.output = node;
    } else if (const auto child = scope.children.find(spec.target); child != scope.children.end()) {
      record.nested = &storage_->subgraphs[subgraph_of_[child->second]];
      spec.state = {};
    } else if (spec.state.kind == StateKind::none) {
      spec.state.kind = StateKind::attribute;
    }
    record.is_state = spec.state.kind != StateKind::none;
    if (record.is_state && spec.state.name.empty()) {
      spec.state.name = draft_.strings->intern(spec.target.empty() ? spec.name : spec.target);
    }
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
      const auto* entry = storage_->names.front().find(node);
      if (entry != nullptr && entry->second != never_added) continue;
      throw InputError(InputError::Kind::invalid, fmt::format("the mutation of '{}'", target),
                       fmt::format("its new value '{}' is missing from the graph", node));
    }
  }

  Draft draft_;
  std::shared_ptr<GraphStorage> storage_ = std::make_shared<GraphStorage>();
  /// By draft id: the place within its scope while that is sorted, then the final id.
  std::vector<Vertex> position_;
  /// By final id.
  std::vector<NodeSpec*> specs_;
  std::vector<std::size_t> subgraph_of_;
  std::vector<Placement> placements_;
  std::unordered_map<const char*, std::size_t> target_index_;
};

}  // namespace

std::shared_ptr<const GraphStorage> assemble(Draft draft, Provenance provenance) {
  return Assembler(std::move(draft)).run(std::move(provenance));
}

}  // namespace fxpart::detail

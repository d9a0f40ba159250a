#include "analysis/orderings.hpp"

#include <algorithm>
#include <map>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "graph/calls.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

class OrderingFinder {
 public:
  OrderingFinder(const Graph& graph, const StorageFacts& facts) : graph_(graph), facts_(facts) {
    for (const Effect& write : facts.writes) accesses_.try_emplace(storage_of(write.input));
    const auto updates_layer = [](const SideEffect& effect) {
      return effect.kind == Ordering::Kind::layer_state;
    };
    if (!accesses_.empty() || std::ranges::any_of(facts.side_effects, updates_layer)) index_attributes();
    if (std::ranges::count(facts.side_effects, Ordering::Kind::mode, &SideEffect::kind) > 0)
      is_followed_.resize(graph.size());
  }

  std::vector<Ordering> run(const Cancellation& cancellation) {
    if (accesses_.empty() && facts_.side_effects.empty()) return {};
    auto write = facts_.writes.begin();
    auto effect = facts_.side_effects.begin();
    for (const Subgraph& subgraph : graph_.subgraphs()) {
      latest_.clear();
      last_switch_ = Node();
      since_switch_.clear();
      for (const Node node : subgraph.nodes) {
        cancellation.poll();
        // A getitem only unpacks a tuple; whoever takes its result does the reading.
        if (node.is_getitem()) continue;
        for (; write != facts_.writes.end() && write->node == node; ++write)
          add_write(node, storage_of(write->input));
        bool is_switch = false;
        for (; effect != facts_.side_effects.end() && effect->node == node; ++effect) {
          is_switch |= effect->kind == Ordering::Kind::mode;
          if (effect->kind != Ordering::Kind::mode) add_side_effect(node, effect->kind);
        }
        add_reads(node);
        if (node.is_call() && !is_followed_.empty()) keep_between_switches(node, is_switch);
      }
    }
    return std::move(orderings_);
  }

 private:
  /// The calls that have used one storage since its latest write.
  struct Accesses {
    Node last_writer;
    std::vector<Node> readers;
  };

  [[nodiscard]] Node storage_of(Node node) const { return facts_.storage[node.index()]; }

  /// A layer uses its own parameters and buffers without an edge, and the graph may fetch those too.
  void index_attributes() {
    for (const Node node : graph_.nodes()) {
      if (node.op() != Op::get_attr || !node.is_state()) continue;
      for (std::string_view path = text::qualifier(node.target()); !path.empty();
           path = text::qualifier(path))
        fetched_from_[{&node.subgraph(), path}].push_back(storage_of(node));
      // A trace names a tied parameter after one of its layers only, so any layer may use it.
      if (node.state().kind == StateKind::parameter && accesses_.contains(storage_of(node)))
        written_parameters_.push_back(storage_of(node));
    }
    for (auto& entry : fetched_from_) sort_unique(entry.second);
    sort_unique(written_parameters_);
    for (const auto& [node, kind] : facts_.side_effects) {
      if (kind != Ordering::Kind::layer_state) continue;
      for (const Node storage : own_storages(node)) accesses_.try_emplace(storage);
    }
  }

  [[nodiscard]] std::span<const Node> own_storages(Node layer) const {
    const auto found = fetched_from_.find({&layer.subgraph(), layer.target()});
    return found == fetched_from_.end() ? std::span<const Node>() : found->second;
  }

  void order(const Ordering& ordering) {
    if (!std::ranges::binary_search(ordering.before.users().ids(), ordering.after.id()))
      orderings_.push_back(ordering);
  }

  void add_write(Node writer, Node storage) {
    Accesses& accesses = accesses_.at(storage);
    if (accesses.last_writer == writer) return;
    if (accesses.last_writer) order({accesses.last_writer, writer, writer, storage});
    for (const Node reader : accesses.readers) order({reader, writer, writer, storage});
    accesses = {writer, {}};
  }

  void add_read(Node reader, Node storage) {
    const auto found = accesses_.find(storage);
    if (found == accesses_.end()) return;
    auto& [last_writer, readers] = found->second;
    if (last_writer == reader || (!readers.empty() && readers.back() == reader)) return;
    if (last_writer) order({last_writer, reader, last_writer, storage});
    readers.push_back(reader);
  }

  void add_reads(Node node) {
    for (const Node input : node.inputs()) add_read(node, storage_of(input));
    if (node.op() != Op::call_module) return;
    for (const Node storage : own_storages(node)) add_read(node, storage);
    for (const Node storage : written_parameters_) {
      if (&storage.subgraph() == &node.subgraph()) add_read(node, storage);
    }
  }

  void add_side_effect(Node call, Ordering::Kind kind) {
    const bool updates_layer = kind == Ordering::Kind::layer_state;
    const Node previous = std::exchange(latest_[{kind, updates_layer ? call.target() : ""}], call);
    if (previous) order({previous, call, call, call, kind});
    if (!updates_layer) return;
    for (const Node storage : own_storages(call)) add_write(call, storage);
  }

  /// Of the calls between two switches, only those that read none of the others are ordered after the first
  /// switch, and only those that none of the others reads are ordered before the second.
  void keep_between_switches(Node call, bool is_switch) {
    bool follows_switch = !last_switch_;
    for (const Node input : call.inputs()) {
      const Node producer = input.producer();
      is_followed_[producer.index()] = true;
      follows_switch |= producer.is_call() && producer >= last_switch_;
    }
    if (!is_switch) {
      if (!follows_switch) order({last_switch_, call, last_switch_, last_switch_, Ordering::Kind::mode});
      since_switch_.push_back(call);
      return;
    }
    if (last_switch_ && since_switch_.empty()) order({last_switch_, call, call, call, Ordering::Kind::mode});
    for (const Node earlier : since_switch_) {
      if (!is_followed_[earlier.index()]) order({earlier, call, call, call, Ordering::Kind::mode});
    }
    since_switch_.clear();
    last_switch_ = call;
  }

  const Graph& graph_;
  const StorageFacts& facts_;
  /// By the storages that something writes.
  std::unordered_map<Node, Accesses> accesses_;
  /// By a module's path, the storages of its attributes that the graph fetches.
  std::map<std::pair<const Subgraph*, std::string_view>, std::vector<Node>> fetched_from_;
  std::vector<Node> written_parameters_;
  /// The latest call with each kind of side effect, and for a layer's state, of each layer.
  std::map<std::pair<Ordering::Kind, std::string_view>, Node> latest_;
  Node last_switch_;
  std::vector<Node> since_switch_;
  /// By node, whether a call has read it so far. Empty if the graph switches no mode.
  std::vector<bool> is_followed_;
  std::vector<Ordering> orderings_;
};

}  // namespace

std::vector<Ordering> find_orderings(const Graph& graph, const StorageFacts& facts,
                                     const Cancellation& cancellation) {
  return OrderingFinder(graph, facts).run(cancellation);
}

}  // namespace fxpart

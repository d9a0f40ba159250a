#include "fxpart/effects.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>

#include "analysis/storage_analysis.hpp"
#include "analysis/walk.hpp"
#include "graph/digraph.hpp"
#include "graph/text.hpp"

namespace fxpart {
namespace {

/// Who has touched one storage since its latest write.
struct Accesses {
  Node last_writer;
  std::vector<Node> readers;
};

class OrderingFinder {
 public:
  explicit OrderingFinder(const StorageFacts& facts) : facts_(facts) {
    for (const Effect& write : facts.writes) accesses_.try_emplace(facts.storage[write.input.index()]);
  }

  std::vector<Ordering> run(const Graph& graph) {
    if (accesses_.empty()) return {};
    auto write = facts_.writes.begin();
    for (const Node node : graph.nodes()) {
      for (; write != facts_.writes.end() && write->node == node; ++write)
        add_write(node, facts_.storage[write->input.index()]);
      // A getitem only unpacks a tuple; whoever takes its result does the reading.
      if (node.is_getitem()) continue;
      for (const Node input : node.inputs()) add_read(node, facts_.storage[input.index()]);
    }
    return std::move(orderings_);
  }

 private:
  void order(Node before, Node after, Node writer, Node storage) {
    const NodeRange users = before.users();
    if (!std::ranges::binary_search(users.ids(), after.id()))
      orderings_.push_back({before, after, writer, storage});
  }

  void add_write(Node writer, Node storage) {
    Accesses& accesses = accesses_.at(storage);
    if (accesses.last_writer == writer) return;
    if (accesses.last_writer) order(accesses.last_writer, writer, writer, storage);
    for (const Node reader : accesses.readers) order(reader, writer, writer, storage);
    accesses = {writer, {}};
  }

  void add_read(Node reader, Node storage) {
    const auto found = accesses_.find(storage);
    if (found == accesses_.end()) return;
    auto& [last_writer, readers] = found->second;
    if (last_writer == reader || (!readers.empty() && readers.back() == reader)) return;
    if (last_writer) order(last_writer, reader, last_writer, storage);
    readers.push_back(reader);
  }

  const StorageFacts& facts_;
  std::unordered_map<Node, Accesses> accesses_;
  std::vector<Ordering> orderings_;
};

std::string_view outer_name(Node input) { return input.is_state() ? input.state().name : input.name(); }

}  // namespace

struct Effects::Tables {
  Graph graph;
  StorageFacts facts;
  std::vector<Ordering> orderings;
  /// By node, the indices of the orderings that start at it and that end at it. Empty if there are none at
  /// all.
  Digraph starting;
  Digraph ending;
};

Effects::Effects(const Graph& graph, const Context& context) {
  StorageFacts facts = analyse_storage(graph, Operators(graph, context));
  std::vector<Ordering> orderings = OrderingFinder(facts).run(graph);
  const auto index_by = [&](Node Ordering::* end) {
    std::vector<Arc> arcs;
    arcs.reserve(orderings.size());
    for (Vertex i = 0; i < orderings.size(); ++i) arcs.emplace_back((orderings[i].*end).index(), i);
    return orderings.empty() ? Digraph() : Digraph(graph.size(), arcs);
  };
  Digraph starting = index_by(&Ordering::before);
  Digraph ending = index_by(&Ordering::after);
  tables_ = std::make_shared<Tables>(
      Tables{graph, std::move(facts), std::move(orderings), std::move(starting), std::move(ending)});
}

std::span<const Effect> Effects::writes() const { return tables_->facts.writes; }
std::span<const Effect> Effects::aliases() const { return tables_->facts.aliases; }
std::span<const Ordering> Effects::orderings() const { return tables_->orderings; }
std::span<const std::string> Effects::unknown_operators() const { return tables_->facts.unknown_operators; }

bool Effects::may_alias(Node a, Node b) const {
  return tables_->facts.storage.at(a.index()) == tables_->facts.storage.at(b.index());
}

std::vector<std::vector<Node>> Effects::storage_groups() const {
  std::map<Node, std::vector<Node>> by_first;
  for (const Node node : tables_->graph.nodes()) {
    const Node first = tables_->facts.storage[node.index()];
    if (first != node) by_first.try_emplace(first, 1, first).first->second.push_back(node);
  }
  std::vector<std::vector<Node>> groups;
  groups.reserve(by_first.size());
  for (auto& [first, group] : by_first) groups.push_back(std::move(group));
  return groups;
}

std::vector<Mutation> Effects::mutations() const {
  const std::vector<Node>& storage = tables_->facts.storage;
  std::unordered_map<Node, std::vector<Node>> writers;
  for (const Effect& write : writes()) writers[storage[write.input.index()]].push_back(write.node);
  std::vector<Mutation> mutations;
  for (const Node node : tables_->graph.nodes()) {
    const bool is_input =
        node.op() == Op::get_attr || (node.op() == Op::placeholder && node.subgraph().parent == nullptr);
    const auto found = is_input ? writers.find(storage[node.index()]) : writers.end();
    if (found == writers.end()) continue;
    sort_unique(found->second);
    mutations.push_back({node, found->second});
  }
  return mutations;
}

std::vector<std::string> Effects::contradictions() const {
  const Graph& graph = tables_->graph;
  const Provenance& provenance = graph.provenance();
  std::vector<std::string> found;
  if (!provenance.mutations) return found;
  const std::vector<Mutation> actual = mutations();
  for (const auto& [input, writers] : actual) {
    if (std::ranges::count(*provenance.mutations, outer_name(input), &DeclaredMutation::target) > 0) continue;
    const std::string_view kind = input.is_state() ? to_string(input.state().kind) : "input";
    const std::string_view excuse =
        provenance.dialect == "TRAINING" ? " (PyTorch declares it only after run_decompositions)" : "";
    found.push_back(fmt::format("{} writes the {} {}, and the signature does not say so{}",
                                writers.front().qualified_name(), kind, outer_name(input), excuse));
  }
  for (const DeclaredMutation& declared : *provenance.mutations) {
    const auto names_target = [&](Node node) {
      return !node.is_call() && outer_name(node) == declared.target;
    };
    const auto target = std::ranges::find_if(graph.top().nodes, names_target);
    if (target == graph.top().nodes.end()) {
      found.push_back(fmt::format("the signature says that {} is mutated, and the graph has no such input",
                                  declared.target));
    } else if ((*target).name() == declared.node &&
               std::ranges::count(actual, *target, &Mutation::input) == 0) {
      found.push_back(fmt::format("the signature says that {} is mutated, and the graph returns it unchanged",
                                  declared.target));
    }
  }
  return found;
}

std::vector<Ordering> Effects::hazards(std::span<const Node> nodes) const {
  const std::vector<Ordering>& all = tables_->orderings;
  if (all.empty() || nodes.empty()) return {};
  const NodeSet members(nodes);
  const auto walk_outside = [&](NodeRange (Node::*neighbours)() const, const Digraph& incident,
                                Node Ordering::* far_end) {
    return Walk(members.nodes(), [&](Node node, const auto& visit) {
      const auto visit_outside = [&](Node next) {
        if (members.spans(next) && !members.contains(next)) visit(next);
      };
      for (const Node next : (node.*neighbours)()) visit_outside(next);
      for (const Vertex i : incident[static_cast<Vertex>(node.index())]) visit_outside(all[i].*far_end);
    });
  };
  const Walk later = walk_outside(&Node::users, tables_->starting, &Ordering::after);
  if (later.reached().empty()) return {};
  const Walk earlier = walk_outside(&Node::inputs, tables_->ending, &Ordering::before);

  std::vector<Vertex> broken;
  for (const auto* starts : {&members.nodes(), &later.reached()}) {
    for (const Node node : *starts) {
      for (const Vertex i : tables_->starting[static_cast<Vertex>(node.index())]) {
        const bool returns_at_once = starts == &later.reached() && members.contains(all[i].after);
        if (returns_at_once || earlier.has_reached(all[i].after)) broken.push_back(i);
      }
    }
  }
  std::ranges::sort(broken);
  std::vector<Ordering> hazards;
  hazards.reserve(broken.size());
  for (const Vertex i : broken) hazards.push_back(all[i]);
  return hazards;
}

std::string_view to_string(Basis basis) {
  constexpr std::array names{"schema", "name", "nested_graph", "implicit"};
  return names.at(static_cast<std::size_t>(basis));
}

std::string to_string(const Ordering& ordering) {
  const bool writes_first = ordering.writer == ordering.before;
  return fmt::format("{} writes the storage of {} {} {} reads it", ordering.writer.name(),
                     ordering.storage.name(), writes_first ? "before" : "after",
                     (writes_first ? ordering.after : ordering.before).name());
}

}  // namespace fxpart

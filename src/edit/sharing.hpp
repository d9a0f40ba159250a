#pragma once

// A replacement may compute the same numbers and still change what the graph does: it may drop or add a
// write, or make two values share storage that did not, or the reverse.

#include <cstddef>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/effect_tables.hpp"
#include "edit/callees.hpp"
#include "edit/replacement.hpp"
#include "ops/operators.hpp"

namespace fxpart {

class Sharing {
 public:
  /// Borrows everything.
  Sharing(const Graph& graph, const Context& context, NewCallees& callees);

  /// How the rest of the graph, or its caller, could tell the replacement from what it replaces. Empty if
  /// they could not. A replacement without results is taken to write nothing and to be fresh.
  [[nodiscard]] std::string objection(const Replacement& replacement) const;
  /// Records a replacement, so that later answers allow for it.
  void take(const Replacement& replacement);

  /// Whether the node's value may live in the storage of an earlier one.
  [[nodiscard]] bool may_be_view(Node node) const { return storage_of(node) != node; }
  [[nodiscard]] bool is_written_after(Node node) const { return is_written_after(node, node); }
  [[nodiscard]] bool is_written_after(Node value, Node call) const;
  /// Whether the call either copies or returns its argument, as `contiguous` does, and it would show which.
  [[nodiscard]] bool shows_whether_it_copies(Node call) const;
  [[nodiscard]] bool draws(Node call) const;

 private:
  /// A set of values that may share storage.
  struct Storage {
    /// The storage that a replacement has merged this one into, if any.
    Node merged_into{};
    Node last_writer{};
    /// The places of the last new call that reads it, and of the last that writes it where nothing did.
    Node last_new_read{};
    Node last_new_write{};
    /// How many of its values are returned.
    std::size_t returned = 0;
    /// It holds an input or state.
    bool is_given = false;
    bool is_merged = false;
  };

  /// What the new calls do to the graph's values.
  struct Footprint {
    std::vector<Node> read;
    std::vector<Node> written;
    /// By new call, the values, old and new, whose storage its result may share.
    std::vector<std::vector<NodeId>> owners;
    /// By result, the values whose storage it may share: inputs, and the outputs of earlier results.
    std::vector<std::vector<Node>> shared;
    /// A call whose result is only assumed to share storage, since it has no schema.
    std::string_view unknown_target;
  };

  [[nodiscard]] Node storage_of(Node node) const { return effects_->facts.storage[node.index()]; }
  [[nodiscard]] Node merged_storage_of(Node node) const;
  [[nodiscard]] std::vector<NodeId> owners_of(NodeId value, const Footprint& footprint) const;
  void add_call(const NewCall& call, Footprint& footprint) const;
  [[nodiscard]] Footprint footprint_of(const Replacement& replacement) const;
  [[nodiscard]] std::vector<Effect> writes_of(const Replacement& replacement) const;
  [[nodiscard]] bool wrote_already(const Replacement& replacement, Node value) const;
  [[nodiscard]] std::string who_sees(Node written, Node at, const Replacement& replacement) const;
  [[nodiscard]] Node repeating_view_before(Node value) const;
  [[nodiscard]] Node later_writer(Node value, const Replacement& replacement) const;
  [[nodiscard]] std::string object_to_writes(const Replacement& replacement,
                                             const Footprint& footprint) const;
  [[nodiscard]] std::string object_to_result(const Replacement& replacement, const Footprint& footprint,
                                             std::size_t position) const;

  const Graph& graph_;
  NewCallees& callees_;
  NewIds ids_;
  Operators operators_;
  std::shared_ptr<const detail::EffectTables> effects_;
  /// By the first node of each.
  mutable std::vector<Storage> storages_;
  /// By node: the last call that reads it, or an earlier value in the same storage.
  std::vector<Node> last_reader_;
  /// By the first node of each storage that has several, its values in graph order.
  std::unordered_map<Node, std::vector<Node>> values_;
};

}  // namespace fxpart

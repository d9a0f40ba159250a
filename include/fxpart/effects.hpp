#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"

namespace FXPART_EXPORT fxpart {

/// How an effect is known.
enum class Basis : std::uint8_t {
  schema,
  name,          ///< There is no schema, and the name ends in `_` or the call says `inplace=True`.
  nested_graph,  ///< A graph that the node runs does it.
  implicit,      ///< PyTorch does it although the schema is silent, as `batch_norm` does in training.
};

std::string_view to_string(Basis basis);

/// `node` writes `input`, or its result may alias `input`.
struct Effect {
  Node node;
  Node input;
  Basis basis = Basis::schema;
};

/// `before` must run before `after`, although `after` does not read it: one of them writes storage that the
/// other reads.
struct Ordering {
  Node before;
  Node after;
  /// The one of the two that writes; `after` if both do.
  Node writer;
  /// The first node whose value lives in that storage.
  Node storage;
  bool operator==(const Ordering&) const = default;
};

/// Such as "relu_ writes the storage of linear before tanh reads it".
std::string to_string(const Ordering& ordering);

/// An input, buffer or parameter of the model that the graph may change in place.
struct Mutation {
  Node input;
  std::vector<Node> writers;
};

/// What a graph's in-place operators and views imply. It is built in near-linear time, is read-only after
/// that, and lists everything in graph order.
class Effects {
 public:
  explicit Effects(const Graph& graph, const Context& context = {});

  [[nodiscard]] std::span<const Effect> writes() const;
  [[nodiscard]] std::span<const Effect> aliases() const;
  /// The sets of two values or more that may share storage.
  [[nodiscard]] std::vector<std::vector<Node>> storage_groups() const;
  [[nodiscard]] bool may_alias(Node a, Node b) const;
  /// Each read is ordered against the nearest write on either side; the other orderings follow from these.
  [[nodiscard]] std::span<const Ordering> orderings() const;
  [[nodiscard]] std::vector<Mutation> mutations() const;
  /// Each way in which the graph's signature disagrees with what the graph does.
  [[nodiscard]] std::vector<std::string> contradictions() const;
  /// Operators that have no schema. One is taken to be pure unless its name ends in `_`.
  [[nodiscard]] std::span<const std::string> unknown_operators() const;

  /// The orderings that running `nodes` as one step would break: those on a path that leaves them and
  /// returns.
  [[nodiscard]] std::vector<Ordering> hazards(std::span<const Node> nodes) const;

 private:
  struct Tables;
  std::shared_ptr<const Tables> tables_;
};

}  // namespace FXPART_EXPORT fxpart

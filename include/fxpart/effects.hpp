#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"

namespace FXPART_EXPORT fxpart {

/// How an effect is known.
enum class Basis : std::uint8_t {
  schema,
  name,          ///< There is no schema, and the name ends in `_` or the call says `inplace=True` or `out=`.
  nested_graph,  ///< A graph that the node runs does it.
  implicit,      ///< PyTorch does it although the schema is silent, as `batch_norm` does in training.
  observed,      ///< There is no schema, and PyTorch was seen to do it for that function, method or layer.
  assumed,       ///< Nothing rules it out.
  example,       ///< The example values of a live graph share their storage.
};

std::string_view to_string(Basis basis);

/// `node` writes `input`, or its result may alias `input`.
struct Effect {
  Node node;
  Node input;
  Basis basis = Basis::schema;
};

/// `before` must run before `after`, although `after` does not read it.
struct Ordering {
  enum class Kind : std::uint8_t {
    storage,      ///< One of them writes storage that the other reads.
    random,       ///< Both draw random numbers.
    mode,         ///< One of them switches a mode, such as autocast, grad or vmap.
    collective,   ///< Both communicate with other processes.
    layer_state,  ///< Both call a layer that updates its own state.
  };

  Node before;
  Node after;
  /// The one of the two that has the effect; `after` if both do.
  Node writer;
  /// The first node whose value lives in the written storage. For the other kinds, it is `writer`.
  Node storage;
  Kind kind = Kind::storage;
  bool operator==(const Ordering&) const = default;
};

std::string_view to_string(Ordering::Kind kind);

/// A call that changes something that is no value of the graph. `kind` is never `storage`.
struct SideEffect {
  Node node;
  Ordering::Kind kind = Ordering::Kind::random;
};

/// Such as "relu_ writes the storage of linear before tanh reads it".
std::string to_string(const Ordering& ordering);

/// An input, buffer or parameter of the model that the graph may change in place.
struct Mutation {
  Node input;
  /// The calls that write it, and the node that the signature declares to be its new value.
  std::vector<Node> writers;
  KeepAlive keep_alive{};

  static constexpr auto bound_fields() { return std::tuple(&Mutation::input, &Mutation::writers); }
};

namespace detail {
struct EffectTables;
}

/// What a graph's writes, views, random draws and switches of mode imply. A result may alias the call's
/// arguments unless it is known to be fresh. It is read-only, and lists everything in graph order. It keeps
/// its graph alive, and throws QueryError for another graph's node.
///
/// The analysis takes near-linear time. The graph remembers it, so asking again with equal rules and schemas
/// does not repeat the work.
class Effects {
 public:
  explicit Effects(const Graph& graph, const Context& context = {});

  [[nodiscard]] std::span<const Effect> writes() const&;
  [[nodiscard]] Owning<std::span<const Effect>> writes() const&& { return {writes(), keep_alive()}; }
  [[nodiscard]] std::span<const Effect> aliases() const&;
  [[nodiscard]] Owning<std::span<const Effect>> aliases() const&& { return {aliases(), keep_alive()}; }
  /// The sets of two values or more that may share storage.
  [[nodiscard]] std::vector<std::vector<Node>> storage_groups() const&;
  [[nodiscard]] Owning<std::vector<std::vector<Node>>> storage_groups() const&& {
    return {storage_groups(), keep_alive()};
  }
  [[nodiscard]] bool may_alias(Node a, Node b) const;
  /// By `after`. Each call is ordered against the nearest write or switch on either side, and each draw
  /// against the one before; the other orderings follow from these.
  [[nodiscard]] std::span<const Ordering> orderings() const&;
  [[nodiscard]] Owning<std::span<const Ordering>> orderings() const&& { return {orderings(), keep_alive()}; }
  [[nodiscard]] std::span<const SideEffect> side_effects() const&;
  [[nodiscard]] Owning<std::span<const SideEffect>> side_effects() const&& {
    return {side_effects(), keep_alive()};
  }
  [[nodiscard]] std::vector<Mutation> mutations() const;
  /// Each way in which the graph's signature disagrees with what the graph does.
  [[nodiscard]] std::vector<std::string> contradictions() const;
  /// The operators, functions and layers of which nothing is known. Their results may alias their arguments.
  /// One is taken to write only if its name says so or nothing reads its result, and never to draw.
  [[nodiscard]] std::span<const std::string> unknown_operators() const&;
  [[nodiscard]] Owning<std::span<const std::string>> unknown_operators() const&& {
    return {unknown_operators(), keep_alive()};
  }

  /// The orderings that running `nodes` as one step would break: those on a path that leaves them and
  /// returns.
  [[nodiscard]] std::vector<Ordering> hazards(std::span<const Node> nodes) const;

 private:
  /// Shares the ownership of both the graph and the tables.
  [[nodiscard]] KeepAlive keep_alive() const;

  Graph graph_;
  std::shared_ptr<const detail::EffectTables> tables_;
};

}  // namespace FXPART_EXPORT fxpart

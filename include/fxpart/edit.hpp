#pragma once

// Changing a graph. A Graph is read-only, so an Editor collects changes and then makes a new one.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"
#include "fxpart/node_map.hpp"
#include "fxpart/region.hpp"

namespace FXPART_EXPORT fxpart {

/// Where new calls may go, or why they may go nowhere.
struct Place {
  /// They go just before this node, after any that were put there earlier. Null if there is no place.
  Node before{};
  /// Why there is none, such as "add_ writes the storage of clone after sigmoid reads it, and ...".
  std::string reason{};

  explicit operator bool() const { return static_cast<bool>(before); }
};

/// Finds the places at which new calls leave a graph's results as they are. It counts data edges and every
/// ordering of `Effects`, and it never moves another node to make room. Making one takes near-linear time. A
/// question then costs only the edges of the nodes that it names. Nodes of another graph throw QueryError.
class Places {
 public:
  explicit Places(const Graph& graph, const Context& context = {});

  /// Where calls may stand in for all of `region`: after all that must precede one of its nodes, and before
  /// all that must follow one. Of those places it is the nearest to the region's last node. A region that
  /// shares a node with one already taken has none. `also_read` are nodes that the calls read and the region
  /// does not. The place follows them, and precedes any later write to them.
  [[nodiscard]] Place for_replacement(const Region& region, std::span<const Node> also_read = {}) const;
  /// Records that `region` is replaced at `place`, so that later answers allow for it. Two places that are
  /// each safe alone need not be safe together.
  void take(const Region& region, const Place& place);

  /// The last place for a call without effects that reads `inputs` and is read by `readers`. There, nothing
  /// has written an input since it was made, and the mode is that of the first reader.
  [[nodiscard]] Place for_call(std::span<const Node> inputs, std::span<const Node> readers) const;

 private:
  struct Tables;

  Graph graph_;
  std::shared_ptr<const Tables> tables_;
  /// By node, the one before which its replacement stands. Null unless it was taken.
  std::vector<Node> moved_to_;
};

/// A `call_function` node that is yet to be made.
struct NewCall {
  /// With its overload: `aten.silu.default`. One result of a call is picked by `operator.getitem`.
  std::string target{};
  Argument::List args{};
  Argument::Dict kwargs{};
  /// A call that stands in for a node may leave it unset, and takes that node's.
  Value value{};
};

/// What `Editor::commit` makes.
struct Edited {
  Graph graph;
  /// By old node, the new one: itself, or else what replaced it. Null if it was only erased.
  NodeMap<Node> nodes;
};

/// Collects changes to a graph, and commits them all or none. The time is linear in the graph and the
/// changes. Every Node that it takes is one of the old graph, so results of queries stay valid throughout. A
/// change that makes no sense throws QueryError and is not made.
///
///     Editor editor(graph);
///     for (const Match& match : find_matches(graph, "mul(x, sigmoid(x))").matches)
///       editor.replace(match, {editor.call({"aten.silu.default", {editor[match["x"]]}})});
///     const Graph fused = editor.commit().graph;
///
/// Old nodes keep their names and their order. A new node gets a name that the graph never had, and the
/// module stack and source line of the node that it replaces, or else of the one before which it stands.
class Editor {
 public:
  explicit Editor(const Graph& graph, const Context& context = {});
  Editor(Editor&& other) noexcept;
  Editor& operator=(Editor&& other) noexcept;
  ~Editor();

  /// The node as an argument. If it is replaced and erased, now or later, this stands for its replacement.
  /// The arguments of the old graph's nodes may be passed on as they are.
  Argument operator[](Node node) const;

  /// Describes a call, and returns an argument that names it. The call enters the graph only when one of the
  /// functions below is given it, or a call that reads it. Its arguments are checked against its schema, if
  /// it has one. An unset value is inferred if the operator is elementwise.
  Argument call(NewCall call);

  /// Puts `results` in place of the region's `output_nodes`, one for one, and erases the region. Returns the
  /// place of the new calls. If no place is safe, or the rest of the graph could tell the difference by a
  /// write, by shared storage or by strides, it changes nothing and returns the reason.
  Place replace(const Region& region, const Argument::List& results);

  /// Makes the old graph's readers of `node`, or only `readers`, read `with`. New calls go where
  /// `Places::for_call` says. If there is no such place, it changes nothing and returns the reason.
  Place replace_uses(Node node, const Argument& with);
  Place replace_uses(Node node, const Argument& with, std::span<const Node> readers);

  /// Puts a call just before a node, whether or not that is safe. This is the way to add one with an effect.
  void insert(const Argument& call, Node before);

  /// Erases a call, a `get_attr`, or a state placeholder of the top graph. By the time of the commit, nothing
  /// may read it.
  void erase(Node node);

  /// Makes the new graph. Throws InputError if a node reads one that is erased or that comes later, or if
  /// GraphBuilder refuses. The editor is unchanged either way.
  [[nodiscard]] Edited commit() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace FXPART_EXPORT fxpart

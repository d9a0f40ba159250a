#pragma once

// The tree of boxes that the page draws, and where each node of the graph is found in it.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/context.hpp"
#include "ops/operators.hpp"

namespace fxpart::view {

/// A node with a box of its own, or else a group.
struct Item {
  Node node{};
  std::size_t group = 0;
};

struct Group {
  enum class Kind : std::uint8_t {
    graph,   ///< The top graph, a nested one, or a call that runs several.
    module,  ///< One call of a module.
    source,  ///< One call of a function that left several operators.
    repeat,  ///< Modules that are alike and follow one another.
    chunk,   ///< Consecutive items that would crowd their group.
  };

  Kind kind = Kind::graph;
  std::string label{};
  /// A module's, or that of the module that holds the group.
  std::string_view path{};
  std::string class_name{};
  /// The higher-order call that the group stands for.
  Node call{};
  std::size_t repeats = 0;
  /// In the order in which they start to run.
  std::vector<Item> items{};
};

struct Outline {
  /// The first is the top graph.
  std::vector<Group> groups;
  /// By node, the node in whose box it shows: itself, a getitem's producer, or the first reader of state or
  /// of a quantize or dequantize node that lies on an edge. Null for what nothing reads and nothing draws.
  std::vector<Node> hosts;
  /// By node, the family of the function that made it, or nothing.
  std::vector<std::string> families;
};

Outline make_outline(const Graph& graph, const Operators& operators, const Context& context);

/// What the module at `path` is called within the one at `outer`.
std::string module_label(std::string_view path, std::string_view outer);

/// The groups that are drawn, each after all that it holds.
std::vector<std::size_t> inner_groups_first(const Outline& outline);

/// Puts each run of like modules into a group of the kind `repeat`.
void fold_repeats(Outline& outline, const Operators& operators);

/// Where modules do most of a group's work, puts each long run of its own operators into a chunk.
void tuck_away_glue(Outline& outline);

/// Cuts each group that has too many items into chunks, where few values cross.
void cut_into_chunks(Outline& outline);

}  // namespace fxpart::view

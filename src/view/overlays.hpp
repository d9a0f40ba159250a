#pragma once

// Results of the analyses, in the one form that the page can paint.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "fxpart/view.hpp"
#include "ops/operators.hpp"
#include "view/outline.hpp"

namespace fxpart::view {

/// Labelled lines of text.
using Facts = std::vector<std::pair<std::string, std::string>>;

struct NodeList {
  std::string label{};
  std::vector<Node> nodes{};
  std::string note{};
  /// In the unit of the overlay's heat.
  std::optional<std::int64_t> amount{};
};

/// An amount for every box. That of a node includes the calls that show in its box.
struct Heat {
  enum class Unit : std::uint8_t { flops, bytes, nanoseconds };

  Unit unit = Unit::flops;
  /// By node, and by the outline's group.
  std::vector<std::int64_t> nodes{};
  std::vector<std::int64_t> groups{};
  /// The positions of those that leave out something unknown.
  std::vector<std::size_t> partial_nodes{};
  std::vector<std::size_t> partial_groups{};
};

/// The bytes that are live at each call of the top graph.
struct Plot {
  std::vector<Node> nodes{};
  std::vector<std::int64_t> bytes{};
  bool is_partial = false;
};

struct Overlay {
  /// An entry of the legend.
  struct Category {
    enum class Tone : std::uint8_t {
      own,        ///< One colour for all its regions.
      by_region,  ///< Colours that tell its regions apart.
      inherited,  ///< Nodes that only follow a region.
      alert,      ///< Nodes that the user would rather not have there.
      planned,    ///< As `alert`, for nodes that the preset would put right.
      excluded,   ///< Nodes of which the overlay says nothing.
      added,
      removed,
      changed,
    };

    std::string label;
    Tone tone = Tone::own;
    /// Those outside its regions.
    std::vector<Node> nodes{};
    std::string note{};
    /// If `nodes` make up calls of several nodes, the first of each. The legend counts these.
    std::vector<Node> counted{};
    /// The length of a bar beside it, from 0 to 1.
    std::optional<double> bar{};
  };

  struct MarkedRegion {
    Region region;
    std::size_t category = 0;
    std::string title{};
    /// The title, short enough for the corner of a box.
    std::string tag{};
    Facts facts{};
    /// Captures, weights and the like.
    std::vector<NodeList> roles{};
    /// For a later part of a call that spans graphs, the number of its first part. Only that one is counted.
    std::optional<std::size_t> continues{};
    /// Under the tone `by_region`, the number of its colour.
    std::size_t colour = 0;
  };

  /// As links name it.
  std::string id;
  std::string title;
  /// What one region and several are called.
  std::pair<std::string, std::string> noun{};
  Facts summary{};
  /// What was asked: the pattern, the preset, the rules, the selection.
  Facts asked{};
  std::vector<std::string> notes{};
  std::vector<Category> categories{};
  std::vector<MarkedRegion> regions{};
  /// Why nodes are in no region, and the question that this answers. A node may have several reasons.
  std::map<std::string, std::vector<Node>> reasons{};
  std::string question{};
  /// What to look at first, and a heading for it.
  std::vector<NodeList> findings{};
  std::string findings_title{};
  /// What `fxpart sites` counts for the same question. Its label says what these nodes stand for.
  NodeList sited{};
  std::optional<Heat> heat{};
  std::optional<Plot> plot{};
};

/// The nodes by operator, the most frequent first.
std::vector<NodeList> by_operator(std::span<const Node> nodes, const Operators& operators);

/// The first node of each region that is counted.
std::vector<Node> first_nodes(const Overlay& overlay);

/// Gives the regions colours that differ between any two that overlap, read one another, or have only
/// unmarked nodes between them.
void colour_regions(Overlay& overlay, const Graph& graph);

/// If there is a filter, names it in the legend and lists the calls that it refuses.
void add_selection(Overlay& overlay, const Graph& graph, const ViewOptions& options);

Overlay quantization_overlay(const Graph& graph, const ViewOptions& options, const Preset& preset,
                             const Context& context);

Overlay stages_overlay(const Graph& graph, const Stages& cut);

/// Flops, weights and memory if the options have a cost, and time if they have times.
std::vector<Overlay> make_heat_overlays(const Graph& graph, const Outline& outline,
                                        const ViewOptions& options, const Context& context);

/// One for each of the sources, the pattern, the preset, the support rules and the lines that are asked for.
std::vector<Overlay> make_overlays(const Graph& graph, const ViewOptions& options, const Context& context);

}  // namespace fxpart::view

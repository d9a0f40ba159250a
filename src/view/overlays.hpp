#pragma once

// Results of the analyses, in the one form that the page can paint.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fxpart/view.hpp"

namespace fxpart::view {

/// Labelled lines of text.
using Facts = std::vector<std::pair<std::string, std::string>>;

struct NodeList {
  std::string label{};
  std::vector<Node> nodes{};
  std::string note{};
};

struct Overlay {
  /// An entry of the legend.
  struct Category {
    enum class Tone : std::uint8_t {
      own,        ///< One colour for all its regions.
      by_region,  ///< Colours that tell its regions apart.
      inherited,  ///< Nodes that only follow a region.
      alert,      ///< Nodes that the user would rather not have there.
    };

    std::string label;
    Tone tone = Tone::own;
    /// Those outside its regions.
    std::vector<Node> nodes{};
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
  };

  /// As links name it.
  std::string id;
  std::string title;
  /// What one region and several are called.
  std::pair<std::string, std::string> noun;
  Facts summary{};
  std::vector<std::string> notes{};
  std::vector<Category> categories{};
  std::vector<MarkedRegion> regions{};
  /// Why nodes are in no region, and the question that this answers.
  std::map<std::string, std::vector<Node>> reasons{};
  std::string question{};
  /// What to look at first, and a heading for it.
  std::vector<NodeList> findings{};
  std::string findings_title{};
};

/// One for each question in the options.
std::vector<Overlay> make_overlays(const Graph& graph, const ViewOptions& options, const Context& context);

}  // namespace fxpart::view

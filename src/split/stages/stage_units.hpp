#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "fxpart/effects.hpp"
#include "fxpart/stages.hpp"
#include "support/digraph.hpp"

namespace fxpart {

/// The top graph's calls, in groups that must share a stage.
struct StageUnits {
  /// By node of the top graph. `no_vertex` for one that is no call.
  std::vector<Vertex> unit_of;
  /// Every arc leads to a higher number. The numbers follow graph order as far as that allows.
  Digraph successors;
  /// By unit, the module that begins with it. Empty unless cuts are at modules.
  std::vector<std::string_view> split_points;
};

/// `work` is by node. Throws QueryError for a glob that fits no module before which there could be a cut.
StageUnits find_stage_units(const Graph& graph, const Effects& effects, std::span<const double> work,
                            const StageOptions& options, const Context& context);

}  // namespace fxpart

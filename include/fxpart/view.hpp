#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/quant.hpp"
#include "fxpart/source.hpp"
#include "fxpart/stages.hpp"
#include "fxpart/support.hpp"

namespace FXPART_EXPORT fxpart {

/// Each question that is set adds an overlay to the page.
struct ViewOptions {
  /// By default the graph's name in its file.
  std::string title{};
  std::vector<Source> sources{};
  std::optional<Pattern> pattern{};
  std::optional<Preset> preset{};
  std::optional<SupportRules> support{};
  /// Applies to the sources, the pattern and the preset. The whole graph is still drawn.
  NodeFilter filter{};
  /// What the legend calls the filter, such as `layers.*.mlp`.
  std::string filter_name{};
  /// Counts by source line what the first of the four overlays above finds, or else all calls.
  bool lines = false;
  /// An earlier export. The page marks what has changed since, and also draws the calls that are gone.
  std::optional<Graph> before{};
  /// These three are results for the same graph. A cost gives overlays for flops, weights and memory.
  std::optional<Cost> cost{};
  std::optional<std::vector<CallTime>> times{};
  std::optional<Stages> stages{};
  /// How `pattern` is matched. Its filter is not read.
  MatchOptions match{};
  /// What `preset` plans for, as in `plan_quantization`.
  std::vector<QuantConfig> quant_configs{};
  /// Whether the backend of `support` may take only what `filter` passes.
  bool filters_support = false;
};

/// Whether the library was built with the viewer, which takes Node.js.
bool has_viewer();

/// One self-contained page that shows the graph and works offline. Throws Error, saying how to get the
/// viewer, unless `has_viewer()`, and QueryError for a result of another graph.
std::string to_html(const Graph& graph, const ViewOptions& options = {}, const Context& context = {});

}  // namespace FXPART_EXPORT fxpart

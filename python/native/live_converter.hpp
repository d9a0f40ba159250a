#pragma once

#include <optional>

#include "live_excerpt.hpp"

namespace fxpart::python {

/// How much of a graph a question needs.
struct Detail {
  /// Constant arguments, dtypes, shapes, stack traces and schemas. Source partitions read none of them.
  bool is_full = true;
  /// Whether a traced call, which has no record of its source, is made its own source.
  bool infers_sources = true;
  /// Chooses the nodes of the top graph. Null for all of them.
  SourceScreen* screen = nullptr;
  /// As in Excerpt::Options.
  bool keeps_boundaries = true;
};

struct Conversion {
  Graph graph;
  /// The live nodes, by their ids in `graph`.
  py::list live_nodes;
  bool has_inferred_sources = false;
  /// Unset if the whole graph was converted.
  std::optional<Excerpt> excerpt;
};

/// Converts the graph of a `fxpart._live.Program`, and the graphs nested in it. The schemas of operators that
/// are not built in are added to `context`.
Conversion convert(py::handle program, Provenance provenance, Detail detail, Context& context);

}  // namespace fxpart::python

#pragma once

#include <string>
#include <string_view>

#include "fxpart/context.hpp"
#include "io/bytes.hpp"
#include "io/export_weights.hpp"
#include "io/zip_reader.hpp"

namespace fxpart {

/// The entry of a `.pt2` archive or an ETRecord that holds a graph.
struct GraphEntry {
  std::string entry;
  std::string model;
  PaddedText text;
  std::string_view format = "pt2";
  exported::StoredWeights weights{};
};

bool starts_like_zip(std::string_view bytes);

/// Reads the graph called `model`, or the only one, and verifies its checksum. Throws InputError.
GraphEntry read_graph_entry(const ZipReader& archive, const std::string& model, const Context& context);
/// The entry's text is left as UTF-8. Throws InputError.
Graph parse_graph_entry(GraphEntry& entry, const Context& context);

}  // namespace fxpart

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "fxpart/context.hpp"
#include "io/bytes.hpp"
#include "io/export_weights.hpp"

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
GraphEntry read_archive_file(const std::filesystem::path& file, const std::string& model,
                             const Context& context);
GraphEntry read_archive_buffer(std::string_view bytes, const std::string& model, const Context& context);

}  // namespace fxpart

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/cancellation.hpp"
#include "io/zip_reader.hpp"

namespace fxpart {

struct NewEntry {
  std::string path;
  /// The entry of the source archive to copy, or else null.
  const ArchiveEntry* original = nullptr;
  /// Otherwise, its bytes.
  std::vector<std::string_view> parts{};
};

/// Writes a zip archive without compression to an empty file. Equal entries give equal bytes. Throws
/// InputError for a damaged original, and std::system_error.
void write_zip(int descriptor, std::span<const NewEntry> entries, const ZipReader& source,
               const Cancellation& cancellation);

}  // namespace fxpart

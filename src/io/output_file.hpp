#pragma once

// Output that is too large to hold in memory, and that is still whole or absent.

#include <filesystem>
#include <functional>
#include <string>

#include "fxpart/io.hpp"
#include "support/system/files.hpp"

namespace fxpart {

using system::Producer;

/// As `write_file`, but only for a regular file. Waiting for the disk can take longer than the writing, so
/// this and `write_folder` wait only if they replace something, which a power cut could lose.
void stream_file(const std::filesystem::path& file, const Producer& produce, const WriteOptions& options);

/// Makes one file of a folder that is being written.
using AddFile = std::function<void(const std::string& name, const Producer& produce)>;

/// Fills a hidden folder, and gives it its name once that is done. Of a folder that exists, `check_old` is
/// asked about each file, and returns why it must not go, or nothing. Throws OutputError.
void write_folder(const std::filesystem::path& folder, const std::function<void(const AddFile&)>& fill_folder,
                  const std::function<std::string(const std::filesystem::path&)>& check_old);

}  // namespace fxpart

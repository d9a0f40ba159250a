#pragma once

// Files, through POSIX. Every failure is a std::system_error.

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

namespace fxpart::system {

/// Writes a whole file, given the descriptor of an empty one.
using Producer = std::function<void(int descriptor)>;

struct FileStatus {
  bool is_regular = false;
  bool is_empty = false;
  std::uint32_t owner = 0;
  std::uint32_t group = 0;
  std::uint32_t permissions = 0;
};

/// Unset if there is no such file.
std::optional<FileStatus> status_if_present(const std::filesystem::path& file);
bool is_readable(const std::filesystem::path& file);
/// The superuser may write anything, but a file that nobody is permitted to write was protected on purpose.
bool is_read_only(const std::filesystem::path& file, const FileStatus& status);

/// Where a chain of links ends, whether or not a file is there. It stops at a descriptor, whose link only
/// describes the open file.
std::filesystem::path follow_links(const std::filesystem::path& file);
/// Whether what `follow_links` gave is an open descriptor, as `/dev/stdout` leads to.
bool is_descriptor(const std::filesystem::path& target);

void write_all(int descriptor, std::string_view content);
void write_at(int descriptor, std::uint64_t offset, std::string_view content);
/// Says whether it could fill `bytes`.
bool read_at(std::FILE* file, std::uint64_t offset, std::span<std::byte> bytes);
void wait_for_disk(int descriptor);

/// To a descriptor's link, a device or a pipe, at its current position.
void write_to_stream(const std::filesystem::path& target, std::string_view content);
/// The file must not exist.
void create_file(const std::filesystem::path& file, const Producer& produce);
/// Makes a new file and gives it the name `file` once it is whole, with the owner and permissions of `old`.
/// Does nothing, and returns false, if we may not give it that owner.
bool replace_file(const std::filesystem::path& file, const Producer& produce,
                  const std::optional<FileStatus>& old);
/// A full disk leaves the old content whole.
void overwrite_in_place(const std::filesystem::path& file, std::string_view content);

/// A folder under a hidden name. Whatever is there in the end is removed.
class HiddenFolder {
 public:
  explicit HiddenFolder(const std::filesystem::path& parent);
  ~HiddenFolder();
  HiddenFolder(const HiddenFolder&) = delete;
  HiddenFolder& operator=(const HiddenFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace fxpart::system

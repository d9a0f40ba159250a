#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "fxpart/error.hpp"
#include "fxpart/io.hpp"

namespace fxpart {
namespace {

namespace fs = std::filesystem;

// These return 0, or the error number.

int write_all(int descriptor, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = ::write(descriptor, content.data(), content.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) content.remove_prefix(static_cast<std::size_t>(written));
  }
  return 0;
}

int close_after(int descriptor, int error) { return ::close(descriptor) != 0 && error == 0 ? errno : error; }

/// Gives a new file its content, and the permissions of the one that it will replace.
int fill(int descriptor, std::string_view content, const fs::path& replaced) {
  if (struct stat old{}; ::stat(replaced.c_str(), &old) == 0) ::fchmod(descriptor, old.st_mode & 0777U);
  const int error = write_all(descriptor, content);
  return error == 0 && ::fsync(descriptor) != 0 ? errno : error;
}

/// Where the system can, the file gets its name only once it is whole, so that not even a kill leaves part of
/// it.
int create(const fs::path& temporary, std::string_view content, const fs::path& replaced) {
#ifdef O_TMPFILE
  const fs::path folder = temporary.has_parent_path() ? temporary.parent_path() : ".";
  if (const int unnamed = ::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666); unnamed >= 0) {
    const int error = fill(unnamed, content, replaced);
    const std::string handle = fmt::format("/proc/self/fd/{}", unnamed);
    if (error != 0 || ::linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, temporary.c_str(), AT_SYMLINK_FOLLOW) == 0)
      return close_after(unnamed, error);
    ::close(unnamed);
  }
#endif
  const int descriptor = ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  return descriptor < 0 ? errno : close_after(descriptor, fill(descriptor, content, replaced));
}

int replace_file(const fs::path& file, std::string_view content) {
  const fs::path temporary = file.parent_path() / fmt::format(".fxpart-{:08x}.tmp", std::random_device()());
  int error = create(temporary, content, file);
  if (error == 0 && ::rename(temporary.c_str(), file.c_str()) != 0) error = errno;
  if (error != 0 && error != EEXIST) ::unlink(temporary.c_str());
  return error;
}

}  // namespace

void write_file(const fs::path& file, std::string_view content) {
  std::error_code unresolved;
  int error = 0;
  if (fs::is_other(file, unresolved)) {
    // A device or a pipe must be written to, not replaced.
    const int descriptor = ::open(file.c_str(), O_WRONLY | O_CLOEXEC);
    error = descriptor < 0 ? errno : close_after(descriptor, write_all(descriptor, content));
  } else {
    const fs::path real = fs::canonical(file, unresolved);
    error = replace_file(unresolved ? file : real, content);
  }
  if (error != 0)
    throw OutputError(
        fmt::format("{}: cannot write: {}", file.string(), std::generic_category().message(error)));
}

}  // namespace fxpart

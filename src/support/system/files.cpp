#include "support/system/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <random>
#include <system_error>

#include "support/text.hpp"

namespace fxpart::system {
namespace {

namespace fs = std::filesystem;

void require_success(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

class Descriptor {
 public:
  Descriptor(const fs::path& file, int flags)
      : number_(::open(file.c_str(), flags | O_WRONLY | O_CLOEXEC, 0666)) {}
  ~Descriptor() {
    if (is_open()) ::close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }

 private:
  int number_;
};

void open_and_write(const fs::path& file, int flags, std::string_view content) {
  const Descriptor opened(file, flags | O_NOCTTY);
  require_success(opened.is_open());
  write_all(opened.number(), content);
}

/// `/proc/PID/fd` and `/proc/PID/task/TID/fd`, or `/dev/fd` where that is no link.
bool lists_descriptors(const fs::path& folder) {
  return folder == "/dev/fd" || (folder.filename() == "fd" && folder.native().starts_with("/proc/"));
}

/// Writing to our own descriptor continues at its offset. Another process's can only be opened anew.
void write_to_descriptor(const fs::path& link, std::string_view content) {
  const fs::path folder = link.parent_path();
  const bool is_ours =
      folder == "/dev/fd" || folder.native().starts_with(fs::canonical("/proc/self").native() + '/');
  const std::string name = link.filename().string();
  int number = -1;
  std::from_chars(name.data(), name.data() + name.size(), number);
  if (is_ours && text::is_number(name)) return write_all(number, content);
  open_and_write(link, O_APPEND, content);
}

/// Gives a new file the owner and permissions of the one that it will replace, and then its content. False
/// if we may not give it that owner.
bool fill(int descriptor, const Producer& produce, const std::optional<FileStatus>& old) {
  if (old) {
    struct stat made{};
    require_success(::fstat(descriptor, &made) == 0);
    const bool has_owner = made.st_uid == old->owner && made.st_gid == old->group;
    if (!has_owner && ::fchown(descriptor, old->owner, old->group) != 0) return false;
    ::fchmod(descriptor, static_cast<mode_t>(old->permissions));
  }
  produce(descriptor);
  return true;
}

fs::path hidden_name_in(const fs::path& folder) {
  return folder / fmt::format(".fxpart-{:08x}.tmp", std::random_device()());
}

/// The file that will take another's place. It is removed unless it gets there.
class FileReplacement {
 public:
  explicit FileReplacement(const fs::path& folder) : path_(hidden_name_in(folder)) {}
  ~FileReplacement() {
    if (exists_) ::unlink(path_.c_str());
  }
  FileReplacement(const FileReplacement&) = delete;
  FileReplacement& operator=(const FileReplacement&) = delete;

  /// As `fill`. Where the system can, the file gets its name only once it is whole, so that not even a kill
  /// leaves part of it.
  bool create(const Producer& produce, const std::optional<FileStatus>& old) {
#ifdef O_TMPFILE
    if (const Descriptor unnamed(path_.parent_path(), O_TMPFILE); unnamed.is_open()) {
      if (!fill(unnamed.number(), produce, old)) return false;
      const std::string handle = fmt::format("/proc/self/fd/{}", unnamed.number());
      exists_ = ::linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, path_.c_str(), AT_SYMLINK_FOLLOW) == 0;
      if (exists_) return true;
    }
#endif
    const Descriptor named(path_, O_CREAT | O_EXCL);
    exists_ = named.is_open();
    require_success(exists_);
    return fill(named.number(), produce, old);
  }

  void move_to(const fs::path& file) {
    require_success(::rename(path_.c_str(), file.c_str()) == 0);
    exists_ = false;
  }

 private:
  fs::path path_;
  bool exists_ = false;
};

}  // namespace

std::optional<FileStatus> status_if_present(const fs::path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) == 0)
    return FileStatus{S_ISREG(status.st_mode), status.st_size == 0, status.st_uid, status.st_gid,
                      status.st_mode & 0777U};
  require_success(errno == ENOENT);
  return std::nullopt;
}

bool is_readable(const fs::path& file) { return ::faccessat(AT_FDCWD, file.c_str(), R_OK, AT_EACCESS) == 0; }

bool is_read_only(const fs::path& file, const FileStatus& status) {
  return (status.permissions & 0222U) == 0 || ::faccessat(AT_FDCWD, file.c_str(), W_OK, AT_EACCESS) != 0;
}

fs::path follow_links(const fs::path& file) {
  constexpr int most_links = 40;
  fs::path next = fs::absolute(file);
  for (int links = 0; links <= most_links; ++links) {
    const fs::path folder = fs::canonical(next.parent_path());
    fs::path here = folder / next.filename();
    if (lists_descriptors(folder) || !fs::is_symlink(here)) return here;
    next = folder / fs::read_symlink(here);
  }
  throw std::system_error(ELOOP, std::generic_category());
}

bool is_descriptor(const fs::path& target) { return lists_descriptors(target.parent_path()); }

void write_all(int descriptor, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = ::write(descriptor, content.data(), content.size());
    if (written >= 0) {
      content.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      // An inherited descriptor may be non-blocking.
      pollfd wanted{descriptor, POLLOUT, 0};
      ::poll(&wanted, 1, -1);
    } else {
      require_success(errno == EINTR);
    }
  }
}

void write_at(int descriptor, std::uint64_t offset, std::string_view content) {
  require_success(::lseek(descriptor, static_cast<off_t>(offset), SEEK_SET) >= 0);
  write_all(descriptor, content);
}

bool read_at(std::FILE* file, std::uint64_t offset, std::span<std::byte> bytes) {
  return ::pread(::fileno(file), bytes.data(), bytes.size(), static_cast<off_t>(offset)) == std::ssize(bytes);
}

void wait_for_disk(int descriptor) { require_success(::fsync(descriptor) == 0); }

void write_to_stream(const fs::path& target, std::string_view content) {
  is_descriptor(target) ? write_to_descriptor(target, content) : open_and_write(target, 0, content);
}

void create_file(const fs::path& file, const Producer& produce) {
  const Descriptor created(file, O_CREAT | O_EXCL);
  require_success(created.is_open());
  produce(created.number());
}

bool replace_file(const fs::path& file, const Producer& produce, const std::optional<FileStatus>& old) {
  FileReplacement replacement(file.parent_path());
  if (!replacement.create(produce, old)) return false;
  replacement.move_to(file);
  return true;
}

/// The part that lengthens the file is written first, so that a full disk leaves the old content whole.
void overwrite_in_place(const fs::path& file, std::string_view content) {
  const Descriptor opened(file, 0);
  require_success(opened.is_open());
  const int descriptor = opened.number();
  const off_t old_size = ::lseek(descriptor, 0, SEEK_END);
  require_success(old_size >= 0);
  const std::string_view overlap = content.substr(0, static_cast<std::size_t>(old_size));
  try {
    write_all(descriptor, content.substr(overlap.size()));
  } catch (const std::system_error&) {
    require_success(::ftruncate(descriptor, old_size) == 0);
    throw;
  }
  require_success(::lseek(descriptor, 0, SEEK_SET) == 0);
  write_all(descriptor, overlap);
  require_success(::ftruncate(descriptor, static_cast<off_t>(content.size())) == 0);
  require_success(::fsync(descriptor) == 0);
}

HiddenFolder::HiddenFolder(const fs::path& parent) : path_(hidden_name_in(parent)) {
  require_success(::mkdir(path_.c_str(), 0777) == 0);
}

HiddenFolder::~HiddenFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace fxpart::system

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <new>
#include <optional>
#include <random>
#include <system_error>

#include "fxpart/error.hpp"
#include "fxpart/io.hpp"
#include "io/archive.hpp"
#include "io/output_file.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

namespace fs = std::filesystem;
using FileStatus = struct stat;

/// Every failure below is a std::system_error, to which `write_file` adds the file's name.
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

void open_and_write(const fs::path& file, int flags, std::string_view content) {
  const Descriptor opened(file, flags | O_NOCTTY);
  require_success(opened.is_open());
  write_all(opened.number(), content);
}

/// `/proc/PID/fd` and `/proc/PID/task/TID/fd`, or `/dev/fd` where that is no link.
bool lists_descriptors(const fs::path& folder) {
  return folder == "/dev/fd" || (folder.filename() == "fd" && folder.native().starts_with("/proc/"));
}

/// Where a chain of links ends, whether or not a file is there. It stops at a descriptor, whose link only
/// describes the open file.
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

/// Writing to our own descriptor continues at its offset. Another process's can only be opened anew.
void write_to_descriptor(const fs::path& link, std::string_view content) {
  const fs::path folder = link.parent_path();
  const bool is_ours =
      folder == "/dev/fd" || folder.native().starts_with(fs::canonical("/proc/self").native() + '/');
  const std::string name = link.filename().string();
  int number = -1;
  std::from_chars(name.data(), name.data() + name.size(), number);
  is_ours&& text::is_number(name) ? write_all(number, content) : open_and_write(link, O_APPEND, content);
}

/// Why the content of a file is too dear to replace unasked. Empty if it is not.
std::string_view why_kept(const fs::path& file) {
  constexpr std::size_t start_size = 256;
  std::ifstream stream(file, std::ios::binary);
  if (!stream) return "it cannot be read, and so may hold a model";
  std::string start(start_size, '\0');
  start.resize(static_cast<std::size_t>(stream.read(start.data(), start_size).gcount()));
  if (starts_like_zip(start)) return "it is an archive";
  if (start.starts_with("\x80\x02\x8a\x0a")) return "it is a checkpoint";
  if (start.starts_with(R"({"format":"fxpart.graph")")) return "";
  if (text::trim(start).starts_with('{') && start.find("\"graph_module\"") != text::npos)
    return "it is an exported program";
  // Such as a damaged archive, or a Git LFS pointer.
  const bool is_named_so =
      std::ranges::equal(file.extension().native(), std::string_view(".pt2"), {}, text::to_lower);
  return is_named_so ? "it is named as an archive" : "";
}

/// Gives a new file the owner and permissions of the one that it will replace, and then its content. False
/// if we may not give it that owner.
bool fill(int descriptor, const Producer& produce, const std::optional<FileStatus>& old) {
  if (old) {
    FileStatus made{};
    require_success(::fstat(descriptor, &made) == 0);
    const bool has_owner = made.st_uid == old->st_uid && made.st_gid == old->st_gid;
    if (!has_owner && ::fchown(descriptor, old->st_uid, old->st_gid) != 0) return false;
    ::fchmod(descriptor, old->st_mode & 0777U);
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

std::optional<FileStatus> status_if_present(const fs::path& file) {
  FileStatus status{};
  if (::stat(file.c_str(), &status) == 0) return status;
  require_success(errno == ENOENT);
  return std::nullopt;
}

/// The superuser may write anything, but a file that nobody is permitted to write was protected on purpose.
bool is_read_only(const fs::path& file, const FileStatus& status) {
  return (status.st_mode & 0222U) == 0 || ::faccessat(AT_FDCWD, file.c_str(), W_OK, AT_EACCESS) != 0;
}

[[noreturn]] void refuse_to_write(const fs::path& file, std::string_view cause) {
  throw OutputError(fmt::format("{}: cannot write: {}", file.string(), cause));
}

/// Where the content of `file` goes, and what is there now.
struct Destination {
  fs::path target;
  std::optional<FileStatus> old;
  bool is_descriptor = false;
  /// A device, a pipe or a folder.
  bool is_special = false;
};

/// Refuses a file that must not be replaced.
Destination find_destination(const fs::path& file, const WriteOptions& options) {
  const std::optional<FileStatus> old = status_if_present(file);
  const fs::path target = follow_links(file);
  const bool is_descriptor = lists_descriptors(target.parent_path());
  const bool is_regular = old && S_ISREG(old->st_mode);
  if (is_regular && !is_descriptor && is_read_only(target, *old)) refuse_to_write(file, "it is read-only");
  // A descriptor may lead to a log that we are not permitted to read.
  const bool is_inspected = !is_descriptor || ::faccessat(AT_FDCWD, target.c_str(), R_OK, AT_EACCESS) == 0;
  if (is_regular && old->st_size > 0 && is_inspected && !options.force) {
    if (const std::string_view reason = why_kept(target); !reason.empty())
      refuse_to_write(file, fmt::format("{}; name another file, or replace it with --force (in a program, "
                                        "the option force)",
                                        reason));
  }
  return {target, old, is_descriptor, old && !is_regular};
}

template <class Write>
void naming_failures(const fs::path& file, const Write& write) {
  if (file.empty()) throw OutputError("cannot write: the file's name is empty");
  try {
    write();
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::not_enough_memory) throw std::bad_alloc();
    refuse_to_write(file, error.code().message());
  }
}

/// A folder under a hidden name. Whatever is there in the end is removed.
class HiddenFolder {
 public:
  explicit HiddenFolder(const fs::path& parent) : path_(hidden_name_in(parent)) {
    require_success(::mkdir(path_.c_str(), 0777) == 0);
  }
  ~HiddenFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  HiddenFolder(const HiddenFolder&) = delete;
  HiddenFolder& operator=(const HiddenFolder&) = delete;

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

/// A folder cannot be renamed over one that has files, so the old one steps aside first.
void replace_folder(const fs::path& folder, const fs::path& replacement) {
  const HiddenFolder aside(folder.parent_path());
  fs::rename(folder, aside.path());
  std::error_code failure;
  fs::rename(replacement, folder, failure);
  if (!failure) return;
  fs::rename(aside.path(), folder);
  throw std::system_error(failure);
}

}  // namespace

void write_file(const fs::path& file, std::string_view content, const WriteOptions& options) {
  naming_failures(file, [&] {
    const auto [target, old, is_descriptor, is_special] = find_destination(file, options);
    if (is_descriptor) return write_to_descriptor(target, content);
    if (is_special) return open_and_write(target, 0, content);
    FileReplacement replacement(target.parent_path());
    const auto produce = [&](int descriptor) {
      write_all(descriptor, content);
      require_success(::fsync(descriptor) == 0);
    };
    replacement.create(produce, old) ? replacement.move_to(target) : overwrite_in_place(target, content);
  });
}

void write_at(int descriptor, std::uint64_t offset, std::string_view content) {
  require_success(::lseek(descriptor, static_cast<off_t>(offset), SEEK_SET) >= 0);
  write_all(descriptor, content);
}

void stream_file(const fs::path& file, const Producer& produce, const WriteOptions& options) {
  naming_failures(file, [&] {
    const auto [target, old, is_descriptor, is_special] = find_destination(file, options);
    if (is_descriptor || is_special)
      refuse_to_write(file, "an archive goes to a regular file, and this is none");
    FileReplacement replacement(target.parent_path());
    const auto produce_safely = [&, is_replacing = old.has_value()](int descriptor) {
      produce(descriptor);
      if (is_replacing) require_success(::fsync(descriptor) == 0);
    };
    if (!replacement.create(produce_safely, old))
      refuse_to_write(file, "it is another user's, and would lose its owner");
    replacement.move_to(target);
  });
}

void write_folder(const fs::path& folder, const std::function<void(const AddFile&)>& fill_folder,
                  const std::function<std::string(const fs::path&)>& check_old) {
  naming_failures(folder, [&] {
    fs::path target = fs::weakly_canonical(fs::absolute(folder));
    if (!target.has_filename()) target = target.parent_path();
    const auto has_old_files = [&] {
      if (!fs::exists(target)) return false;
      if (!fs::is_directory(target)) refuse_to_write(folder, "it is a file, and not a folder");
      if (fs::equivalent(target, ".")) refuse_to_write(folder, "it is the working folder; name a new one");
      for (const fs::directory_entry& file : fs::directory_iterator(target)) {
        if (const std::string reason = check_old(file.path()); !reason.empty())
          refuse_to_write(folder, reason);
      }
      return !fs::is_empty(target);
    };
    const bool is_replacing = has_old_files();
    const HiddenFolder hidden(target.parent_path());
    if (fs::exists(target)) fs::permissions(hidden.path(), fs::status(target).permissions());
    fill_folder([&](const std::string& name, const Producer& produce) {
      const Descriptor file(hidden.path() / name, O_CREAT | O_EXCL);
      require_success(file.is_open());
      produce(file.number());
      if (is_replacing) require_success(::fsync(file.number()) == 0);
    });
    // Writing takes long enough for someone to have put a file there.
    has_old_files() ? replace_folder(target, hidden.path()) : fs::rename(hidden.path(), target);
  });
}

}  // namespace fxpart

// What may be replaced, and how.

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <new>
#include <optional>
#include <system_error>

#include "fxpart/error.hpp"
#include "fxpart/io.hpp"
#include "io/archive.hpp"
#include "io/output_file.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

namespace fs = std::filesystem;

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

[[noreturn]] void refuse_to_write(const fs::path& file, std::string_view cause) {
  throw OutputError(fmt::format("{}: cannot write: {}", file.string(), cause));
}

/// Where the content of `file` goes, and what is there now.
struct Destination {
  fs::path target;
  std::optional<system::FileStatus> old;
  /// A descriptor, a device, a pipe or a folder.
  bool is_special = false;
};

/// Refuses a file that must not be replaced.
Destination find_destination(const fs::path& file, const WriteOptions& options) {
  const std::optional<system::FileStatus> old = system::status_if_present(file);
  const fs::path target = system::follow_links(file);
  const bool is_descriptor = system::is_descriptor(target);
  const bool is_regular = old && old->is_regular;
  if (is_regular && !is_descriptor && system::is_read_only(target, *old))
    refuse_to_write(file, "it is read-only");
  // A descriptor may lead to a log that we are not permitted to read.
  const bool is_inspected = !is_descriptor || system::is_readable(target);
  if (is_regular && !old->is_empty && is_inspected && !options.force) {
    if (const std::string_view reason = why_kept(target); !reason.empty())
      refuse_to_write(file, fmt::format("{}; name another file, or replace it with --force (in a program, "
                                        "the option force)",
                                        reason));
  }
  return {target, old, is_descriptor || (old && !is_regular)};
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

/// Borrows `produce`.
Producer waiting_if(bool is_replacing, const Producer& produce) {
  return [is_replacing, &produce](int descriptor) {
    produce(descriptor);
    if (is_replacing) system::wait_for_disk(descriptor);
  };
}

/// A folder cannot be renamed over one that has files, so the old one steps aside first.
void replace_folder(const fs::path& folder, const fs::path& replacement) {
  const system::HiddenFolder aside(folder.parent_path());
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
    const auto [target, old, is_special] = find_destination(file, options);
    if (is_special) return system::write_to_stream(target, content);
    const auto produce = [&](int descriptor) {
      system::write_all(descriptor, content);
      system::wait_for_disk(descriptor);
    };
    if (!system::replace_file(target, produce, old)) system::overwrite_in_place(target, content);
  });
}

void stream_file(const fs::path& file, const Producer& produce, const WriteOptions& options) {
  naming_failures(file, [&] {
    const auto [target, old, is_special] = find_destination(file, options);
    if (is_special) refuse_to_write(file, "an archive goes to a regular file, and this is none");
    if (!system::replace_file(target, waiting_if(old.has_value(), produce), old))
      refuse_to_write(file, "it is another user's, and would lose its owner");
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
    const system::HiddenFolder hidden(target.parent_path());
    if (fs::exists(target)) fs::permissions(hidden.path(), fs::status(target).permissions());
    fill_folder([&](const std::string& name, const Producer& produce) {
      system::create_file(hidden.path() / name, waiting_if(is_replacing, produce));
    });
    // Writing takes long enough for someone to have put a file there.
    has_old_files() ? replace_folder(target, hidden.path()) : fs::rename(hidden.path(), target);
  });
}

}  // namespace fxpart

#include "graphviz.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "fxpart/error.hpp"

extern char** environ;  // NOLINT(readability-redundant-declaration): only glibc declares it.

namespace fxpart::cli {
namespace {

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

[[noreturn]] void fail(const std::string& what, int error) {
  throw OutputError(what + ": " + std::generic_category().message(error));
}

/// It has no name, so nothing is left behind. Unlike a pipe, it never blocks either process.
File temporary_file(std::string_view content = "") {
  File file(std::tmpfile());
  if (!file || std::fwrite(content.data(), 1, content.size(), file.get()) != content.size() ||
      std::fseek(file.get(), 0, SEEK_SET) != 0)
    fail("cannot write a temporary file for Graphviz", errno);
  return file;
}

std::string content_of(const File& file) {
  std::string content(static_cast<std::size_t>(::lseek(::fileno(file.get()), 0, SEEK_END)), '\0');
  if (::pread(::fileno(file.get()), content.data(), content.size(), 0) != std::ssize(content))
    fail("cannot read Graphviz's output", errno);
  return content;
}

}  // namespace

std::string dot_to_svg(std::string_view dot) {
  const File input = temporary_file(dot);
  const File output = temporary_file();
  const File errors = temporary_file();
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (int stream = 0; std::FILE * file : {input.get(), output.get(), errors.get()})
    ::posix_spawn_file_actions_adddup2(&actions, ::fileno(file), stream++);
  std::string program = "dot";
  std::string format = "-Tsvg";
  const std::array<char*, 3> arguments{program.data(), format.data(), nullptr};
  pid_t child = 0;
  const int error = ::posix_spawnp(&child, "dot", &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT)
    throw OutputError("SVG needs Graphviz's dot on the PATH; install graphviz, or use --format dot");
  if (error != 0) fail("cannot run Graphviz's dot", error);
  int status = 0;
  while (::waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) fail("cannot wait for Graphviz's dot", errno);
  }
  if (status == 0) return content_of(output);
  const std::string message = content_of(errors);
  throw OutputError("Graphviz's dot failed: " + message.substr(0, message.find('\n')));
}

}  // namespace fxpart::cli

#include "graphviz.hpp"

#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <memory>
#include <system_error>

#include "fxpart/error.hpp"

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

/// As in a shell.
constexpr int exit_cannot_run = 126;
constexpr int exit_not_found = 127;

/// Starts `dot` on these standard streams. A layout can take hours, so on Linux it is killed when we end,
/// however that happens; posix_spawn cannot ask for that.
pid_t start_dot(const std::array<int, 3>& streams) {
  // Whoever started us may ignore the signal, and then no child could be waited for.
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) fail("cannot run Graphviz's dot", errno);
  if (child > 0) return child;
#ifdef __linux__
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
  if (::getppid() != parent) ::_exit(exit_cannot_run);
  for (int standard = 0; const int stream : streams) ::dup2(stream, standard++);
  ::execlp("dot", "dot", "-Tsvg", nullptr);
  ::_exit(errno == ENOENT ? exit_not_found : exit_cannot_run);
}

std::string why_failed(int status, const std::string& errors) {
  if (WIFSIGNALED(status)) return "Graphviz's dot was ended by signal " + std::to_string(WTERMSIG(status));
  if (!errors.empty()) return "Graphviz's dot failed: " + errors.substr(0, errors.find('\n'));
  if (WEXITSTATUS(status) == exit_not_found)
    return "SVG needs Graphviz's dot on the PATH; install graphviz, or use --format dot";
  if (WEXITSTATUS(status) == exit_cannot_run) return "cannot run Graphviz's dot";
  return "Graphviz's dot failed with status " + std::to_string(WEXITSTATUS(status));
}

}  // namespace

std::string dot_to_svg(std::string_view dot) {
  const File input = temporary_file(dot);
  const File output = temporary_file();
  const File errors = temporary_file();
  const pid_t child = start_dot({::fileno(input.get()), ::fileno(output.get()), ::fileno(errors.get())});
  int status = 0;
  while (::waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) fail("cannot wait for Graphviz's dot", errno);
  }
  if (status == 0) return content_of(output);
  throw OutputError(why_failed(status, content_of(errors)));
}

}  // namespace fxpart::cli

#pragma once

#include <unistd.h>

#include <csignal>
#include <cstdio>

namespace fxpart::cli {

inline bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) == 1; }

/// A closed pipe and a limit on file size then show as errors of the write, and do not end the process.
inline void report_failed_writes() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace fxpart::cli

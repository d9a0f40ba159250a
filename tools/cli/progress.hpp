#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace fxpart::cli {

/// What to put before a message on standard error, so that it replaces any line of progress.
std::string_view clear_progress_line();

/// On a terminal, shows on standard error what a slow command is doing and for how long it has run.
class Progress {
 public:
  /// The first stage starts the clock.
  void stage(std::string text);
  /// Erases the line. The destructor does so too.
  void stop() { painter_ = {}; }

 private:
  void paint(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any timer_;
  std::string stage_;
  std::jthread painter_;
};

}  // namespace fxpart::cli

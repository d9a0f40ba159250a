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
  Progress() = default;
  ~Progress() { stop(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// The first stage starts the clock.
  void stage(std::string text);
  /// Erases the line. The destructor does so too.
  void stop();

 private:
  void paint();

  std::mutex mutex_;
  std::condition_variable timer_;
  std::string stage_;
  bool is_stopping_ = false;
  std::thread painter_;
};

}  // namespace fxpart::cli

#include "progress.hpp"

#include <fmt/format.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "system/streams.hpp"

namespace fxpart::cli {

std::string_view clear_progress_line() {
  const char* terminal = std::getenv("TERM");
  const bool can_erase = is_terminal(stderr) && terminal != nullptr && std::string_view(terminal) != "dumb";
  return can_erase ? "\r\x1b[K" : "";
}

void Progress::stage(std::string text) {
  if (clear_progress_line().empty()) return;
  const std::scoped_lock lock(mutex_);
  stage_ = std::move(text);
  if (painter_.joinable()) return;
  try {
    is_stopping_ = false;
    painter_ = std::thread([this] { paint(); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // Without memory for a thread, the work goes on and shows no progress.
  }
}

void Progress::stop() {
  if (!painter_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  timer_.notify_one();
  painter_.join();
}

void Progress::paint() {
  constexpr std::chrono::milliseconds interval(500);
  const auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  bool has_painted = false;
  while (!timer_.wait_for(lock, interval, [&] { return is_stopping_; })) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::fputs(fmt::format("{}fxpart: {} ({:.1f} s)", clear_progress_line(), stage_, elapsed.count()).c_str(),
               stderr);
    has_painted = true;
  }
  if (has_painted) std::fputs(std::string(clear_progress_line()).c_str(), stderr);
}

}  // namespace fxpart::cli

#pragma once

#include <future>
#include <system_error>
#include <thread>
#include <utility>

namespace fxpart {

/// One task at a time on a second thread. If no thread can be started, `get` runs the task. `std::async`
/// need not do that, and libc++'s waits for ever instead.
template <class Result>
class Background {
 public:
  Background() = default;
  /// Waits for a task that is running, and drops one that is not.
  ~Background() { join(); }
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;

  /// No task may be pending.
  template <class Task>
  void start(Task task) {
    task_ = std::packaged_task<Result()>(std::move(task));
    result_ = task_.get_future();
    try {
      thread_ = std::thread([this] { task_(); });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    }
  }

  [[nodiscard]] bool is_pending() const { return result_.valid(); }

  /// The pending task's result. Throws what it threw.
  Result get() {
    if (!join()) task_();
    return result_.get();
  }

 private:
  bool join() {
    if (!thread_.joinable()) return false;
    thread_.join();
    return true;
  }

  std::packaged_task<Result()> task_;
  std::future<Result> result_;
  std::thread thread_;
};

}  // namespace fxpart

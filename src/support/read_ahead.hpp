#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <future>
#include <optional>
#include <utility>
#include <vector>

#include "support/background.hpp"

namespace fxpart {

/// Runs numbered tasks on a second thread and hands their results over in order. While the next result is not
/// ready, the caller's thread runs tasks too. It runs them all if no thread can be started.
template <class Result>
class ReadAhead {
 public:
  /// `thread` is 0 on the caller's thread and 1 on the second, so that each can have its own state.
  using Task = std::function<Result(std::size_t number, std::size_t thread)>;

  ReadAhead(std::size_t count, Task task) : task_(std::move(task)) {
    for (std::size_t number = 0; number < count; ++number) {
      jobs_.emplace_back([this, number](std::size_t thread) { return task_(number, thread); });
      results_.push_back(jobs_.back().get_future());
    }
    second_thread_.start([this] {
      while (run_one(1)) {
      }
    });
  }

  /// Waits for the task that is running, and drops those not yet started.
  ~ReadAhead() { started_ = jobs_.size(); }
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;

  /// Unset after the last result. Throws what the task threw.
  std::optional<Result> next() {
    if (taken_ == results_.size()) return std::nullopt;
    std::future<Result>& result = results_[taken_++];
    while (result.wait_for(std::chrono::seconds(0)) != std::future_status::ready && run_one(0)) {
    }
    return result.get();
  }

 private:
  bool run_one(std::size_t thread) {
    const std::size_t number = started_++;
    if (number >= jobs_.size()) return false;
    jobs_[number](thread);
    return true;
  }

  Task task_;
  std::vector<std::packaged_task<Result(std::size_t)>> jobs_;
  std::vector<std::future<Result>> results_;
  std::atomic<std::size_t> started_ = 0;
  std::size_t taken_ = 0;
  /// Last, so that the thread is joined before anything else is destroyed.
  Background<void> second_thread_;
};

}  // namespace fxpart

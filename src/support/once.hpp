#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

namespace fxpart {

/// A value that is computed on first use, by any thread. No lock is held while it is computed, since that may
/// call the caller's code; if two threads compute it at once, the first to finish wins. If computing throws,
/// the next use tries again. `T` may be incomplete where this is declared.
template <class T>
class Once {
 public:
  template <class Compute>
  const T& get(const Compute& compute) const {
    if (const T* known = ready_.load(std::memory_order_acquire)) return *known;
    auto computed = std::make_shared<const T>(compute());
    const std::scoped_lock lock(mutex_);
    if (!value_) value_ = std::move(computed);
    ready_.store(value_.get(), std::memory_order_release);
    return *value_;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const T> value_;
  mutable std::atomic<const T*> ready_ = nullptr;
};

}  // namespace fxpart

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/background.hpp"

namespace fxpart {

/// Gathers small writes to a file into large ones, which a second thread makes while the next is gathered.
/// A failed write throws std::system_error from a later call.
class WriteBehind {
 public:
  explicit WriteBehind(int descriptor) : descriptor_(descriptor) {}

  [[nodiscard]] std::uint64_t position() const { return position_; }
  [[nodiscard]] std::uint64_t size() const { return start_ + gathered_.size(); }

  /// Not past the end.
  void seek(std::uint64_t position) { position_ = position; }
  void write(std::string_view bytes);
  /// Returns once all is written.
  void finish();

 private:
  void wait();

  int descriptor_;
  std::uint64_t position_ = 0;
  /// The end of the file, from `start_` on.
  std::uint64_t start_ = 0;
  std::string gathered_;
  std::string in_flight_;
  /// Last, so that the thread is joined before its buffer goes.
  Background<void> flight_;
};

}  // namespace fxpart

#include "io/write_behind.hpp"

#include <algorithm>

#include "support/system/files.hpp"

namespace fxpart {

void WriteBehind::write(std::string_view bytes) {
  if (position_ < start_) {
    const std::string_view earlier = bytes.substr(0, static_cast<std::size_t>(start_ - position_));
    wait();
    system::write_at(descriptor_, position_, earlier);
    position_ += earlier.size();
    bytes.remove_prefix(earlier.size());
    if (bytes.empty()) return;
  }
  gathered_.replace(static_cast<std::size_t>(position_ - start_), bytes.size(), bytes);
  position_ += bytes.size();

  constexpr std::size_t batch_size = std::size_t{2} << 20U;
  if (gathered_.size() < batch_size) return;
  wait();
  in_flight_.swap(gathered_);
  gathered_.clear();
  flight_.start([this, start = start_] { system::write_at(descriptor_, start, in_flight_); });
  start_ += in_flight_.size();
}

void WriteBehind::finish() {
  wait();
  system::write_at(descriptor_, start_, gathered_);
}

void WriteBehind::wait() {
  if (flight_.is_pending()) flight_.get();
}

}  // namespace fxpart

#pragma once

#include <functional>

#include "fxpart/export.hpp"

namespace FXPART_EXPORT fxpart {

/// Lets a caller end long work early. The work calls `check` often, on its own thread, so it must be quick.
/// To cancel, `check` throws an exception of the caller's own type, which comes out of the call unchanged.
///
///     context.cancellation.check = [&] { if (stop.stop_requested()) throw Stopped(); };
struct Cancellation {
  std::function<void()> check{};

  void poll() const {
    if (check) check();
  }
};

}  // namespace FXPART_EXPORT fxpart

#pragma once

// The extension's only compiler built-ins. It cannot use the library's `support/system`, which is private.

#include <cstddef>

namespace fxpart::python {

/// Asks the processor to start loading an object. Null is harmless.
inline void prefetch(const void* start, int cache_lines) {
  constexpr std::ptrdiff_t line = 64;
  if (start == nullptr) return;
  for (int i = 0; i < cache_lines; ++i) __builtin_prefetch(static_cast<const char*>(start) + (i * line));
  // GCC takes a function that only prefetches to have no effect, and drops every call of it.
  asm volatile("");
}

}  // namespace fxpart::python

#pragma once

#include <cstdint>

namespace fxpart::system {

/// Stores the product, and says whether it overflowed.
constexpr bool multiply_overflows(std::int64_t a, std::int64_t b, std::int64_t& product) {
  return __builtin_mul_overflow(a, b, &product);
}

}  // namespace fxpart::system

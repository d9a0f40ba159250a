#pragma once

// Byte counts come from shapes in a file, which may be absurd. They stop at the largest value.

#include <cstdint>
#include <limits>

#include "support/system/builtins.hpp"

namespace fxpart {

constexpr std::int64_t most_bytes = std::numeric_limits<std::int64_t>::max();

/// Both operands are 0 or more.
constexpr std::int64_t saturating_add(std::int64_t a, std::int64_t b) {
  return a > most_bytes - b ? most_bytes : a + b;
}

constexpr std::int64_t saturating_multiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  return system::multiply_overflows(a, b, product) ? most_bytes : product;
}

}  // namespace fxpart

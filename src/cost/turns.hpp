#pragma once

// How often a higher-order call runs its graphs.

#include <cstdint>
#include <vector>

#include "cost/shapes.hpp"
#include "ops/operators.hpp"

namespace fxpart {

struct Turns {
  enum class Kind : std::uint8_t {
    block,     ///< Its one graph runs once, and gives the call's results.
    branches,  ///< One of its graphs runs once, and gives them.
    loop,      ///< Its graph runs `count` times.
    unknown,
  };

  Kind kind = Kind::unknown;
  std::int64_t count = 1;
  /// In the order of its arguments. Empty if it is no higher-order call.
  std::vector<const Subgraph*> graphs{};
};

Turns turns_of(Node call, const Shapes& shapes);

}  // namespace fxpart

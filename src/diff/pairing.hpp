#pragma once

#include <cstddef>
#include <vector>

#include "diff/outline.hpp"

namespace fxpart {

/// Which unit of each graph is which of the other. `no_unit` stands for none.
struct Pairing {
  std::vector<std::size_t> after_of;
  std::vector<std::size_t> before_of;
};

/// Pairs units of equal keys, from the inputs onwards. It prefers a partner that reads the partners of the
/// same units, so that the order of the nodes does not matter.
Pairing pair_units(const Outline& before, const Outline& after);

}  // namespace fxpart

#pragma once

#include <cstddef>
#include <vector>

#include "diff/digest.hpp"

namespace fxpart {

/// Which element of each graph is which of the other. `no_element` stands for none.
struct Pairing {
  std::vector<std::size_t> after_of;
  std::vector<std::size_t> before_of;
};

/// Pairs elements of equal keys, from the inputs onwards. It prefers a partner that reads the partners of the
/// same elements, so that the order of the nodes does not matter.
Pairing pair_elements(const Digest& before, const Digest& after);

}  // namespace fxpart

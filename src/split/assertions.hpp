#pragma once

// An assertion, or any call that is no work and that nothing reads, is left out while a graph is split. It is
// placed afterwards, where it costs nothing.

#include <vector>

#include "split/units.hpp"

namespace fxpart {

/// Puts each call that `steps` omits in a partition that has its inputs anyway, or else in the partition that
/// it must follow. Any other stays on the host. `all` omits nothing, and `partition_of` gives `steps`.
void place_assertions(const Dependencies& all, const Units& steps, std::vector<Vertex>& partition_of);

}  // namespace fxpart

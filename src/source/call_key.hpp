#pragma once

#include <array>
#include <cstddef>
#include <functional>

namespace fxpart {

/// What tells one call from another: the addresses of interned strings, a subgraph or a node.
using CallKey = std::array<const void*, 3>;

struct CallKeyHash {
  std::size_t operator()(const CallKey& key) const {
    std::size_t hash = 0;
    for (const void* part : key) hash = (hash * 1000003) ^ std::hash<const void*>()(part);
    return hash;
  }
};

}  // namespace fxpart

#include "fxpart/limits.hpp"

#include <fmt/format.h>

#include <cstdint>
#include <string_view>

#include "fxpart/error.hpp"

namespace fxpart {

void Limits::check() const {
  const auto at_most = [](std::string_view name, std::uintmax_t limit, std::uintmax_t maximum) {
    if (limit > maximum)
      throw QueryError(fmt::format("the limit {} is {}, and can be at most {}", name, limit, maximum));
  };
  // simdjson's offsets and the ids of nodes have 32 bits.
  at_most("unpacked_bytes", unpacked_bytes, std::uintmax_t{4} << 30U);
  at_most("nodes", nodes, std::uintmax_t{1} << 30U);
  // Readers, analyses and the matcher recurse on these, and the stack must hold them.
  at_most("json_depth", json_depth, 1000);
  at_most("graph_depth", graph_depth, 100);
  at_most("pattern_size", pattern_size, 100'000);
}

}  // namespace fxpart

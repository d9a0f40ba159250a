#pragma once

#include <cstddef>

#include "fxpart/export.hpp"

namespace FXPART_EXPORT fxpart {

/// Bounds on what an input may cost, each far above any real model. Passing one throws InputError while
/// loading, and BudgetError in a search.
struct Limits {
  /// The size of a graph's text, after unpacking. Weights do not count. At most 4 GiB.
  std::size_t unpacked_bytes = std::size_t{2} << 30U;
  /// How many times its packed size an archive's entry may be. One under 16 MiB always passes.
  std::size_t inflation = 500;
  /// How deep a graph's JSON may nest. At most 1,000.
  std::size_t json_depth = 512;
  /// How deep graphs may lie within graphs. At most 100.
  std::size_t graph_depth = 64;
  /// The nodes of a graph, nested ones included. At most 2^30.
  std::size_t nodes = 20'000'000;
  /// The parts of a pattern, with its definitions written out. At most 100,000.
  std::size_t pattern_size = 10'000;
  /// The chains or matches in one result.
  std::size_t matches = 2'000'000;

  /// Throws QueryError if a limit is above its maximum. Loading, building and searching all start with this.
  void check() const;
};

}  // namespace FXPART_EXPORT fxpart

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cost/shapes.hpp"

namespace fxpart {

/// The memory that the results of calls hold, if each graph runs in its order. A tensor of unknown size holds
/// none.
struct MemoryUse {
  struct Peak {
    std::int64_t bytes = 0;
    Node node{};
    std::vector<LiveTensor> tensors{};
  };

  /// By call: the storage that one run of it makes, apart from what its nested graphs make.
  std::vector<std::int64_t> made;
  /// By call, as in CallCost.
  std::vector<std::int64_t> live;
  /// Of the top graph.
  Peak peak{};
  /// As in CertainViews.
  std::size_t undecided_views = 0;
};

MemoryUse memory_use(const Graph& graph, const Shapes& shapes, const Context& context);

}  // namespace fxpart

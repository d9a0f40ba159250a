#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ops/operators.hpp"
#include "source/call_key.hpp"

namespace fxpart {

/// By node: how many of the calls up to it say where the model was. Nodes that PyTorch inserts do not.
std::vector<std::size_t> model_clock(const Graph& graph, const Operators& operators);

/// Tells a module's calls apart where its keys do not. A new call still shows when the graph has left the
/// module and comes back, or when a layer that calls one function calls it again.
class CallCounter {
 public:
  /// Borrows a `model_clock`.
  explicit CallCounter(std::span<const std::size_t> clock) : clock_(clock) {}

  /// Takes nodes in graph order.
  CallKey call_of(Node node, const CallKey& module, std::string_view class_name);

 private:
  struct Run {
    CallKey call;
    std::size_t last_seen;
    const Subgraph* subgraph;
    std::optional<SourceFrame> main_function;
  };

  std::span<const std::size_t> clock_;
  std::unordered_map<CallKey, Run, CallKeyHash> runs_;
};

}  // namespace fxpart

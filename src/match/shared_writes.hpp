#pragma once

#include <cstddef>
#include <unordered_map>
#include <vector>

#include "fxpart/effects.hpp"
#include "fxpart/quant.hpp"
#include "ops/operators.hpp"

namespace fxpart {

/// The in-place writes that are seen through more than the writer's own result: through an older view, or by
/// whoever owns the input or buffer. Quantizing a tensor copies it, which would hide such a write.
class SharedWrites {
 public:
  SharedWrites(const Effects& effects, const Operators& operators);

  /// A writer whose effect would be lost if the edge were quantized. Null if there is none.
  [[nodiscard]] Node hidden_by(const QuantEdge& edge) const;

 private:
  /// Only for the values of storages that have such writes.
  std::unordered_map<Node, std::size_t> storage_of_;
  /// By storage, in graph order.
  std::vector<std::vector<Node>> writers_;
};

}  // namespace fxpart

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ops/operators.hpp"

namespace fxpart {

/// Whether a tensor of these sizes and strides can take the new sizes without a copy.
bool can_view_as(std::span<const std::int64_t> sizes, std::span<const std::int64_t> strides,
                 std::span<const std::int64_t> new_sizes);

/// Tells which results certainly live in the storage of an argument. Effects tells which ones may.
class CertainViews {
 public:
  CertainViews(const Graph& graph, const Context& context);

  /// The argument whose storage the call's result at `position` lives in. Null if it may be a copy.
  Node base_of(Node call, std::size_t position);
  /// How many calls so far were taken to copy only because the graph records no strides.
  [[nodiscard]] std::size_t undecided() const { return undecided_; }

 private:
  enum class Kind : std::uint8_t {
    by_schema,    ///< The schema's alias sets decide.
    always,       ///< It returns its first argument, or views of it.
    reshapes,     ///< It copies if the strides do not allow a view.
    converts,     ///< It copies if the dtype, the device or the strides change.
    unless_drawn  ///< `dropout`, which outside training returns its argument.
  };

  static Kind kind_of(const Operator& op);
  [[nodiscard]] Node by_schema(Node call, std::size_t position) const;
  bool keeps_storage(Node call, Node operand, Kind kind);

  Operators operators_;
  /// By operator.
  std::vector<Kind> kinds_;
  std::size_t undecided_ = 0;
};

}  // namespace fxpart

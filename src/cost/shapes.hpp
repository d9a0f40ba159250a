#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "fxpart/cost.hpp"
#include "support/arithmetic.hpp"

namespace fxpart {

/// A graph's sizes as numbers: the example values, or those that follow from the shapes given for its inputs.
class Shapes {
 public:
  using Symbols = std::map<std::string, std::int64_t, std::less<>>;

  struct Tensor {
    /// Unset unless every size is known.
    std::optional<std::vector<std::int64_t>> sizes;
    /// As `Value::known_bytes`.
    std::optional<std::int64_t> bytes;
    /// The first size that depends on data and has no value, if any.
    std::string_view open_size;
  };

  /// Borrows the graph. Throws QueryError for a shape that the program would refuse.
  Shapes(const Graph& graph, const CostOptions& options);

  const Tensor& operator[](Node node) const;
  /// The value of a symbolic size or scalar.
  [[nodiscard]] arithmetic::Number value_of(std::string_view expression) const;
  [[nodiscard]] const Symbols& symbols() const { return symbols_; }
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  /// Gives the one open symbol of `expression` the value that makes it `size`. Says whether there was one.
  bool solve(std::string_view expression, std::int64_t size);
  void take_given(const CostOptions& options);
  void take_examples();
  void check_given(const CostOptions& options) const;
  void check_ranges(const CostOptions& options);
  void check_guards();
  /// The guard with a number in place of each size of an input that is known.
  [[nodiscard]] std::string with_sizes(std::string_view guard) const;
  [[nodiscard]] std::string describe(std::string_view expression, const CostOptions& options) const;

  const Graph& graph_;
  Symbols symbols_;
  /// Whether a shape was given, so that the example values no longer hold.
  bool is_resized_;
  std::vector<std::string> notes_;
  /// Values are interned.
  mutable std::unordered_map<const Value*, Tensor> tensors_;
};

/// The product of some sizes.
double element_count(std::span<const std::int64_t> sizes);

/// A count as an integer, which stops at the largest value.
std::int64_t to_count(double count);

}  // namespace fxpart

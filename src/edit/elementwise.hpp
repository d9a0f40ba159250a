#pragma once

// What elementwise operators return, from the table that tools/generate_tables.py fits to runs of PyTorch:
//
//     aten.div.Tensor self,other self,other float32 float32 same
//
// The words are the operator; the parameters whose dtypes are promoted together; the tensor parameters that
// also take a number; and the result's dtype when the promoted one is bool, an integer or a float. There,
// `same` is the promoted dtype, `-` says that PyTorch refuses, and `?` that no one rule fits.

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/metadata.hpp"

namespace fxpart {

struct ElementwiseRule {
  std::vector<std::string_view> promoted;
  std::vector<std::string_view> takes_number;
  std::array<std::string_view, 3> results;
};

/// For an in-place operator, the rule of its functional twin.
std::optional<ElementwiseRule> elementwise_rule(std::string_view target);

/// One operand of PyTorch's type promotion. Within a category of dtypes, a later standing wins.
struct PromotedOperand {
  enum class Standing : unsigned char { number, no_axes, has_axes };

  std::string_view dtype;
  Standing standing = Standing::number;
};

/// The result's dtype, or `-` as in the table. Empty if it cannot be told, as for a complex operand.
std::string_view elementwise_dtype(const ElementwiseRule& rule, std::span<const PromotedOperand> operands);

/// Whether two sizes are sure to be equal. Symbolic ones are compared by their expressions.
bool is_same_size(const Dim& a, const Dim& b);

/// Broadcasts `shape` with `other`. Returns false if they are not sure to fit at every size that a symbol may
/// have.
bool broadcast_with(std::vector<Dim>& shape, std::span<const Dim> other);

/// A dtype as Values spell it, in text that is never freed: `float32` for `torch.float`. Empty if PyTorch has
/// no such dtype.
std::string_view lasting_dtype(std::string_view name);

}  // namespace fxpart

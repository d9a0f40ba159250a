#pragma once

// Arithmetic in Python's syntax, with the functions that SymPy prints for sizes: `(s0 + 1)//2`, `Max(1, u0)`.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fxpart::arithmetic {

struct Term {
  enum class Kind : std::uint8_t { number, name, call };

  Kind kind = Kind::number;
  /// A name, or that of a function. An operator is a call of its symbol, `a[i]` of `[]`, and a tuple of ``.
  std::string name{};
  double number = 0;
  std::vector<Term> operands{};
};

/// Throws QueryError with the column and the cause.
Term parse(std::string_view text);

/// Whether `evaluate` has a meaning for this call.
bool is_built_in(const Term& call);

/// Unset if it is unknown.
using Number = std::optional<double>;

/// `resolve` gives the value of each name, and of each call that is not built in. What depends on an unknown
/// value is unknown, as is a result that is not finite. True is 1. Integers are exact up to 2^53.
Number evaluate(const Term& term, const std::function<Number(const Term&)>& resolve);

}  // namespace fxpart::arithmetic

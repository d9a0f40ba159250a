#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fxpart/argument.hpp"

namespace fxpart::detail {

/// The parsed text of an Expression or of a guard. Terms name each other by their positions, and each follows
/// those that it names.
struct ExpressionTree {
  /// A result's value, as the text states it in braces. Each part is a term.
  struct Statement {
    std::optional<std::size_t> like{};
    std::optional<std::size_t> dtype{};
    std::optional<std::size_t> shape{};
  };

  struct Term {
    enum class Kind : std::uint8_t {
      constant,
      capture,
      list,
      call,      ///< Of an operator.
      function,  ///< `size(x, 0)`, `operator.mul(a, 2)` and their like, which are worked out at once.
      item,      ///< One result of a call. `constant` is the index.
    };

    Kind kind = Kind::constant;
    /// Where it starts in the text.
    std::size_t offset = 0;
    /// Of a capture, an operator or a function.
    std::string name{};
    Argument constant{};
    std::vector<std::size_t> operands{};
    std::vector<std::pair<std::string, std::size_t>> keywords{};
    /// One for each result.
    std::vector<Statement> statements{};
  };

  /// What errors call the text: "expression" or "guard".
  std::string_view role;
  std::string text;
  std::vector<Term> terms{};
  /// The outputs of an expression, or the two sides of a guard.
  std::vector<std::size_t> roots{};
  /// Whether a guard says `!=`.
  bool is_negated = false;

  /// Throws PatternError.
  [[noreturn]] void refuse(std::size_t offset, const std::string& cause) const;
};

/// Throws PatternError.
ExpressionTree parse_guard(std::string_view text);

}  // namespace fxpart::detail

#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cost/shapes.hpp"
#include "ops/operators.hpp"

namespace fxpart {

/// The arithmetic of one call, apart from the graphs that it runs. A count is unset if it is unknown.
struct Work {
  arithmetic::Number flops;
  arithmetic::Number other;
};

/// A Formula, parsed.
struct CompiledFormula {
  arithmetic::Term flops;
  arithmetic::Term other;
};

/// Throws QueryError for text that breaks the syntax or calls an unknown function.
arithmetic::Term parse_formula(std::string_view text);

/// Counts the arithmetic of calls: by the user's formula, a built-in one, or the operator's kind of work.
class WorkCounter {
 public:
  /// Borrows the shapes and the context. Throws QueryError for a formula that breaks the syntax, or that
  /// names a parameter which the operator's schema lacks.
  WorkCounter(const Graph& graph, const Shapes& shapes, std::span<const Formula> formulas,
              const Context& context);

  [[nodiscard]] Work operator()(Node call) const;
  /// Whether a formula counts the call, and so stands for the graphs that it runs too.
  [[nodiscard]] bool has_formula(Node call) const {
    return rules_[operators_.index(call)].formula.has_value();
  }
  /// Whether anything says how to count the call.
  [[nodiscard]] bool knows(Node call) const;
  /// What may be a mistake in the user's formulas.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  enum class Kind : std::uint8_t { unknown, moves, arithmetic };

  struct Rule {
    std::optional<CompiledFormula> formula{};
    Kind kind = Kind::unknown;
    /// Names the arguments of a Python function, which has no schema of its own.
    std::optional<Schema> twin{};
  };

  [[nodiscard]] Rule built_in_rule(const Operator& op) const;

  void check_parameters(const Graph& graph, const CompiledFormula& formula, std::size_t index);

  const Shapes& shapes_;
  const Context& context_;
  Operators operators_;
  /// By operator.
  std::vector<Rule> rules_;
  std::vector<std::string> notes_;
};

}  // namespace fxpart

#pragma once

// What the names and functions in a formula mean at one call.

#include <optional>
#include <string_view>
#include <vector>

#include "cost/shapes.hpp"
#include "ops/operators.hpp"

namespace fxpart {

/// Whether the term calls a function of operands, such as `numel`, with as many arguments as that takes.
bool is_operand_function(const arithmetic::Term& call);

/// Whether a name is one that every operator has: `out`, `out1`, `arg0` and so on.
bool is_positional_name(std::string_view name);

/// The node that holds a call's result at `position`: the call itself or a getitem. Null if there is none.
Node result_at(Node call, std::size_t position);

class Operands {
 public:
  /// Borrows everything. `twin` names the arguments of a call that has no schema, and may be null.
  Operands(Node call, const Operator& op, const Schema* twin, const Shapes& shapes)
      : call_(call), op_(op), twin_(twin), shapes_(shapes) {}

  [[nodiscard]] arithmetic::Number evaluate(const arithmetic::Term& term) const;

 private:
  /// The argument or result that a name, or an item of one, stands for.
  [[nodiscard]] std::optional<Argument> operand(const arithmetic::Term& term) const;
  [[nodiscard]] std::optional<Argument> named(std::string_view name) const;
  [[nodiscard]] const std::vector<std::int64_t>* sizes_of(const Argument& tensor) const;
  [[nodiscard]] arithmetic::Number number_of(const Argument& argument) const;
  [[nodiscard]] arithmetic::Number elements_of(const Argument& tensors,
                                               std::optional<std::size_t> rank) const;
  [[nodiscard]] arithmetic::Number size_of(const Argument& tensor, const arithmetic::Term& axes) const;
  [[nodiscard]] arithmetic::Number contractions(const Argument& equation,
                                                const arithmetic::Term& tensors) const;
  [[nodiscard]] arithmetic::Number apply(const arithmetic::Term& call) const;

  Node call_;
  const Operator& op_;
  const Schema* twin_;
  const Shapes& shapes_;
};

}  // namespace fxpart

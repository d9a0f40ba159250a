#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "fxpart/effects.hpp"
#include "ops/operators.hpp"

namespace fxpart {

/// What one operator does to its arguments, worked out once for all its calls.
class OperatorEffects {
 public:
  struct Rule {
    /// The position of the argument, each node in which is affected.
    std::size_t argument = 0;
    Basis basis = Basis::schema;
    /// For an alias of an operator with several results, which of them.
    std::optional<std::size_t> result{};
    /// Unset if the rule holds for every call.
    bool (*holds)(const Operator&, Node) = nullptr;
  };

  explicit OperatorEffects(const Operator& op);

  std::vector<Rule> writes;
  std::vector<Rule> aliases;
  /// It should have a schema and has none.
  bool is_unknown = false;

 private:
  void add_from_schema(const Schema& schema);
  void add_implicit(const Operator& op, const Schema& schema);
  void add_from_name(const Operator& op);
};

}  // namespace fxpart

#pragma once

// What is known of a call before it is a node: whether its arguments fit, and what it returns.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "edit/elementwise.hpp"
#include "fxpart/edit.hpp"
#include "ops/observed.hpp"

namespace fxpart {

constexpr std::string_view getitem_operator = "operator.getitem";

/// The value of the node or new call that an argument names.
using ValueOfId = std::function<const Value&(NodeId)>;

/// The operator of a NewCall.
struct NewCallee {
  std::string target;
  /// `add_` for `aten.add_.Tensor`.
  std::string base;
  std::optional<Schema> schema;
  std::optional<ElementwiseRule> elementwise;
  std::optional<Observed> observed;
  bool is_converted_by_autocast = false;

  /// What `call` passes for a parameter, or its default. Null if there is no such parameter.
  [[nodiscard]] const Argument* argument(const NewCall& call, std::string_view parameter) const;
  /// Whether it returns a tuple or a list, whose items getitem nodes pick.
  [[nodiscard]] bool has_several_results() const;
  /// Whether `infer` ever has an answer.
  [[nodiscard]] bool is_inferred() const;

  /// Throws QueryError unless the arguments fit the schema, if there is one. A node of which nothing is
  /// recorded fits any parameter. Gives each constant the form that PyTorch saves: `2.0` for a float's `2`.
  void check(NewCall& call, const ValueOfId& value_of) const;

  /// The result of an elementwise operator or a cast. Unknown if an operand's value is, or if symbolic sizes
  /// leave it open. Throws QueryError if PyTorch would refuse the operands.
  [[nodiscard]] Value infer(const NewCall& call, const ValueOfId& value_of) const;
};

/// Looks each target up once.
class NewCallees {
 public:
  /// Borrows the schemas.
  explicit NewCallees(const Schemas& schemas) : schemas_(schemas) {}

  /// Throws QueryError for an operator without its overload, and for an unknown one of ATen.
  const NewCallee& operator[](std::string_view target);

 private:
  const Schemas& schemas_;
  std::map<std::string, NewCallee, std::less<>> known_;
};

/// Whether nothing that both record tells them apart.
bool may_be_same_value(const Value& a, const Value& b);

}  // namespace fxpart

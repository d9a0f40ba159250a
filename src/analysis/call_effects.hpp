#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fxpart/effects.hpp"
#include "ops/observed.hpp"
#include "ops/operators.hpp"

namespace fxpart {

/// What one call does by itself, apart from the nested graphs that it runs.
struct CallEffects {
  struct Access {
    Node input;
    Basis basis = Basis::schema;
    /// For an alias of an operator with several results, which of them.
    std::optional<std::size_t> result{};
  };

  std::vector<Access> writes;
  std::vector<Access> aliases;
  std::vector<Ordering::Kind> side_effects;
  /// Its results may share storage with each other.
  bool results_alias = false;
  /// Whether example values may overrule an alias, by showing a fresh result. False if the call has a schema.
  bool trusts_examples = true;
};

/// Finds a call's effects from its schema, the table of observed effects, and its name. If none of these
/// gives an answer, the result may alias every argument.
class CallJudge {
 public:
  /// Borrows the context.
  CallJudge(const Graph& graph, const Context& context);

  /// The calls of a subgraph must be judged in order.
  CallEffects judge(Node call);
  /// In the order in which the graph first names them.
  [[nodiscard]] std::vector<std::string> unknown_operators() const;

 private:
  /// What is known of all calls of one target.
  struct Callee {
    /// Every overload that may run. Empty for a Python callable.
    std::vector<Schema> schemas;
    std::optional<Observed> observed;
    bool is_unknown = false;
  };

  Callee& callee_of(Node call);
  [[nodiscard]] bool may_hold_tensor(Node node) const;
  [[nodiscard]] bool may_be_list(const Argument& operand, Node call);
  void add_every_input(std::vector<CallEffects::Access>& accesses, Node call, Basis basis) const;

  void judge_operator(Node call, const Callee& callee, CallEffects& effects) const;
  void judge_python(Node call, Callee& callee, CallEffects& effects);
  void judge_higher_order(Node call, Callee& callee, CallEffects& effects);
  void judge_unknown(Node call, Callee& callee, CallEffects& effects);

  const Context& context_;
  Operators operators_;
  /// By operator and kind of node, since a method and a layer may have the same name.
  std::map<std::pair<std::size_t, Op>, Callee> callees_;
  /// By node.
  std::vector<bool> is_mode_switch_;
};

}  // namespace fxpart

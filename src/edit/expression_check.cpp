// What can be said of an expression before any match is known.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "edit/elementwise.hpp"
#include "edit/evaluation.hpp"
#include "fxpart/error.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

class ExpressionChecker {
 public:
  ExpressionChecker(const detail::ExpressionTree& tree, NewCallees& callees)
      : tree_(tree), callees_(callees), is_inner_(tree.terms.size()) {
    for (std::size_t i = 0; i < tree.terms.size(); ++i) {
      const Term& term = tree.terms[i];
      // The items of an outermost list stand for the results of a call, and take their values.
      if (term.kind == Kind::list && std::ranges::count(tree.roots, i) > 0) continue;
      for (const std::size_t operand : term.operands) is_inner_[operand] = true;
      for (const auto& keyword : term.keywords) is_inner_[keyword.second] = true;
    }
  }

  void run(std::span<const std::string> captures) {
    for (std::size_t i = 0; i < tree_.terms.size(); ++i) {
      const Term& term = tree_.terms[i];
      try {
        if (term.kind == Kind::capture) check_capture(term, captures);
        if (term.kind == Kind::call) check_call(term, is_inner_[i]);
        if (term.kind == Kind::item) check_item(term);
      } catch (const QueryError& error) {
        tree_.refuse(term.offset, error.what());
      }
    }
  }

 private:
  using Term = detail::ExpressionTree::Term;
  using Kind = Term::Kind;

  static void check_capture(const Term& term, std::span<const std::string> captures) {
    if (std::ranges::count(captures, term.name) > 0) return;
    if (!lasting_dtype(term.name).empty())
      throw QueryError(fmt::format("write the dtype as torch.{}", term.name));
    throw QueryError(fmt::format("the pattern does not capture {}; it captures {}", term.name,
                                 captures.empty() ? "nothing" : fmt::to_string(fmt::join(captures, ", "))));
  }

  /// The argument as far as the text tells. Node 0 stands for what is unknown, and node 1 for a tensor.
  [[nodiscard]] Argument sketch(std::size_t position) const {
    const Term& term = tree_.terms[position];
    if (term.kind == Kind::constant) return term.constant;
    if (term.kind == Kind::call) {
      const std::vector<SchemaArgument>& results = schema_of(term).returns;
      return NodeId{results.size() == 1 && results.front().type == "Tensor" ? 1U : 0U};
    }
    if (term.kind != Kind::list) return NodeId{0};
    Argument::List items;
    for (const std::size_t item : term.operands) items.push_back(sketch(item));
    return Argument::list(std::move(items));
  }

  [[nodiscard]] const Schema& schema_of(const Term& call) const {
    if (const std::optional<Schema>& schema = callees_[call.name].schema) return *schema;
    if (text::is_one_of(text::qualifier(call.name), {"", "torch", "F", "torch.nn.functional"}))
      throw QueryError(
          fmt::format("write {} with its namespace and overload, as in aten.relu.default", call.name));
    throw QueryError(fmt::format("the schema of {} is unknown; give it among the schemas", call.name));
  }

  void check_call(const Term& term, bool is_inner) const {
    const std::vector<SchemaArgument>& results = schema_of(term).returns;
    const NewCallee& callee = callees_[term.name];
    NewCall call;
    for (const std::size_t operand : term.operands) call.args.push_back(sketch(operand));
    for (const auto& [name, operand] : term.keywords) call.kwargs.emplace_back(name, sketch(operand));
    call.target = callee.target;
    const std::array<Value, 2> values{Value(), Value{.kind = ValueKind::tensor}};
    callee.check(call, [&](NodeId id) -> const Value& { return values.at(static_cast<std::size_t>(id)); });

    const bool is_list = results.size() == 1 && callee.has_several_results();
    if (!term.statements.empty() && !is_list && term.statements.size() != results.size()) {
      throw QueryError(fmt::format("{} has {}, and each takes one pair of braces", callee.target,
                                   text::counted(results.size(), "result")));
    }
    if (!is_inner || !term.statements.empty() || callee.is_inferred()) return;
    throw QueryError(fmt::format(
        "the value of {} cannot be inferred; state it after the call, as {{like=x}} or {{dtype=float32, "
        "shape=[size(x, 0), 4]}}{}",
        callee.target, callee.has_several_results() ? ", once for each result" : ""));
  }

  void check_item(const Term& term) const {
    const Term& call = tree_.terms[term.operands.front()];
    if (!callees_[call.name].has_several_results())
      throw QueryError(fmt::format("{} has one result, which needs no index", call.name));
    if (std::cmp_greater_equal(std::get<std::int64_t>(term.constant.variant()), call.statements.size()))
      throw QueryError(
          fmt::format("{} has only {}", call.name, text::counted(call.statements.size(), "result")));
  }

  const detail::ExpressionTree& tree_;
  NewCallees& callees_;
  /// By term, whether another reads it.
  std::vector<bool> is_inner_;
};

}  // namespace

void check_expression(const detail::ExpressionTree& tree, std::span<const std::string> captures,
                      NewCallees& callees) {
  ExpressionChecker(tree, callees).run(captures);
}

}  // namespace fxpart

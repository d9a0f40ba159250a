#include "edit/evaluation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "edit/replacement.hpp"
#include "fxpart/error.hpp"
#include "graph/values.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

std::optional<double> real_in(const Argument& argument) {
  if (const auto* integer = argument.get_if<std::int64_t>()) return static_cast<double>(*integer);
  if (const auto* real = argument.get_if<double>()) return *real;
  return std::nullopt;
}

/// Integers stay integers while a double holds the result exactly.
Argument fold_arithmetic(std::string_view function, const Argument& left, const Argument& right) {
  const std::optional<double> a = real_in(left);
  const std::optional<double> b = real_in(right);
  if (!a || !b) throw QueryError(fmt::format("{} needs two constant numbers", function));
  if (function == "operator.truediv") {
    if (*b == 0) throw QueryError("operator.truediv divides by zero");
    return *a / *b;
  }
  const double sum = function == "operator.add" ? *a + *b : *a - *b;
  const double result = function == "operator.mul" ? *a * *b : sum;
  if (left.get_if<double>() != nullptr || right.get_if<double>() != nullptr) return result;
  constexpr double largest_exact = 0x1p53;
  if (std::max({std::abs(*a), std::abs(*b), std::abs(result)}) >= largest_exact)
    throw QueryError(fmt::format("the integers are too large for {}", function));
  return static_cast<std::int64_t>(result);
}

/// `2` equals `2.0`, as it does in a pattern.
bool are_equal_facts(const Argument& a, const Argument& b) {
  const auto* left = a.get_if<Argument::List>();
  const auto* right = b.get_if<Argument::List>();
  if (left != nullptr && right != nullptr) return std::ranges::equal(*left, *right, are_equal_facts);
  const bool has_real = a.get_if<double>() != nullptr || b.get_if<double>() != nullptr;
  return has_real ? real_in(a) == real_in(b) : a == b;
}

/// What does not suit the match throws QueryError.
class Evaluator {
 public:
  /// An argument of a call needs a node for a symbolic size. A guard or a stated value needs its expression.
  enum class Use : std::uint8_t { argument, fact };

  Evaluator(const detail::ExpressionTree& tree, const Graph& graph, const Match& match, NewCallees& callees)
      : tree_(tree), graph_(graph), match_(match), callees_(callees), ids_(graph) {}

  std::vector<NewCall> take_calls() { return std::move(calls_); }

  Argument evaluate(std::size_t position, Use use = Use::argument) {
    const Term& term = tree_.terms[position];
    switch (term.kind) {
      case Kind::capture:
        return captured(term.name, use);
      case Kind::list:
        return list(term, use);
      case Kind::call:
        return call(position, {});
      case Kind::function:
        return function(term, use);
      case Kind::item:
        return std::get<Argument::List>(evaluate(term.operands.front()).variant())
            .at(static_cast<std::size_t>(std::get<std::int64_t>(term.constant.variant())));
      case Kind::constant:
        break;
    }
    return term.constant;
  }

  /// Adds what takes the place of one output of the pattern.
  void replace(Node root, std::size_t position, Replacement& replacement) {
    const Term& term = tree_.terms[position];
    const std::vector<Node> holders = holders_of_root(root);
    const auto add = [&](Node output, Argument result) {
      if (result.get_if<Argument::List>() != nullptr)
        throw QueryError(fmt::format("{} is one value, and the replacement gives several", output.name()));
      replacement.outputs.push_back(output);
      replacement.results.push_back(std::move(result));
    };
    records_values_ = holders.front().value().kind != ValueKind::unknown;
    if (holders.front() == root) return add(root, outermost(position));

    const bool is_tuple = term.kind == Kind::call && callees_[term.name].has_several_results();
    const Argument tuple = is_tuple ? call(position, holders, /*is_outermost=*/true) : Argument();
    for (const Node holder : holders) {
      if (holder.users().empty()) continue;
      const std::size_t index = index_of(holder);
      if (is_tuple && index < tuple.get_if<Argument::List>()->size()) {
        add(holder, (*tuple.get_if<Argument::List>())[index]);
      } else if (term.kind == Kind::list && index < term.operands.size()) {
        add(holder, outermost(term.operands[index]));
      } else if (!is_tuple && term.kind != Kind::list && index == 0) {
        add(holder, outermost(position));
      } else {
        throw QueryError(fmt::format("{} reads result {} of {}, and the replacement has no such result",
                                     holder.users().front().name(), index, root.name()));
      }
    }
  }

 private:
  using Term = detail::ExpressionTree::Term;
  using Kind = Term::Kind;

  static std::size_t index_of(Node getitem) {
    const auto* index = getitem.args().back().get_if<std::int64_t>();
    if (index == nullptr || *index < 0)
      throw QueryError(fmt::format("{} picks a result by something other than its position", getitem.name()));
    return static_cast<std::size_t>(*index);
  }

  Argument outermost(std::size_t position) {
    return tree_.terms[position].kind == Kind::call ? call(position, {}, /*is_outermost=*/true)
                                                    : evaluate(position);
  }

  [[nodiscard]] const Value& value_of(NodeId id) const {
    return ids_.is_new(id) ? calls_[ids_.position(id)].value : graph_[id].value();
  }

  Argument emit(NewCall call) {
    calls_.push_back(std::move(call));
    return ids_.at(calls_.size() - 1);
  }

  /// Turns each size among the nodes into its expression.
  Argument as_fact(const Argument& argument) {
    if (const auto* items = argument.get_if<Argument::List>()) {
      Argument::List facts;
      for (const Argument& item : *items) facts.push_back(as_fact(item));
      return Argument::list(std::move(facts));
    }
    const auto* id = argument.get_if<NodeId>();
    if (id == nullptr || value_of(*id).kind != ValueKind::size || value_of(*id).expression.empty())
      return argument;
    symbols_.try_emplace(value_of(*id).expression, Dim{.expression = value_of(*id).expression});
    return Literal{std::string(value_of(*id).expression)};
  }

  Argument captured(const std::string& name, Use use) {
    Argument found;
    if (const Node node = match_[name]) found = node.id();
    if (const Argument* argument = match_.argument(name)) found = *argument;
    return use == Use::fact ? as_fact(found) : found;
  }

  Argument list(const Term& term, Use use) {
    Argument::List items;
    for (const std::size_t operand : term.operands) {
      Argument item = evaluate(operand, use);
      if (tree_.terms[operand].kind == Kind::function && tree_.terms[operand].name == "shape") {
        std::ranges::copy(std::get<Argument::List>(item.variant()), std::back_inserter(items));
      } else {
        items.push_back(std::move(item));
      }
    }
    return Argument::list(std::move(items));
  }

  [[nodiscard]] std::string name_of(std::size_t position) const {
    const Term& term = tree_.terms[position];
    const Node node = term.kind == Kind::capture ? match_[term.name] : Node();
    if (node) return std::string(node.name());
    return term.name.empty() ? "its argument" : term.name;
  }

  /// The tensor that a term gives, which must have a dtype and a shape.
  NodeId tensor(std::size_t position) {
    const Argument argument = evaluate(position);
    const auto* id = argument.get_if<NodeId>();
    if (id == nullptr ||
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it loses track of a copied variant.
        !may_be_tensor(value_of(*id)))
      throw QueryError(fmt::format("{} is no tensor", name_of(position)));
    if (!value_of(*id).shape || value_of(*id).dtype.empty())
      throw QueryError(fmt::format("the dtype or shape of {} is not recorded", name_of(position)));
    return *id;
  }

  /// Counted from the start. `limit` is the first that is too large.
  static std::int64_t axis_in(const Argument& given, std::int64_t rank, std::int64_t limit) {
    const auto* axis = given.get_if<std::int64_t>();
    if (axis == nullptr || *axis < -rank || *axis >= limit)
      throw QueryError(fmt::format("{} is no axis of a tensor of rank {}", to_string(given), rank));
    return *axis < 0 ? *axis + rank : *axis;
  }

  Argument size(NodeId tensor, std::int64_t axis, Dim dim, Use use) {
    if (dim.expression.empty()) {
      if (!dim.size) throw QueryError(fmt::format("the size along axis {} is not recorded", axis));
      return *dim.size;
    }
    symbols_.insert_or_assign(dim.expression, dim);
    if (use == Use::fact) return Literal{std::string(dim.expression)};
    return emit(
        {"aten.sym_size.int", {tensor, axis}, {}, {.kind = ValueKind::size, .expression = dim.expression}});
  }

  Argument function(const Term& term, Use use) {
    const auto operand = [&](std::size_t i) { return evaluate(term.operands.at(i), Use::fact); };
    if (term.name.starts_with("operator.")) return fold_arithmetic(term.name, operand(0), operand(1));
    const NodeId id = tensor(term.operands.front());
    if (term.name == "dtype") return Literal{fmt::format("torch.{}", value_of(id).dtype)};
    const std::vector<Dim> shape = value_of(id).shape.value_or(std::vector<Dim>());
    const std::int64_t rank = std::ssize(shape);
    const auto size_at = [&](std::int64_t axis) {
      return size(id, axis, shape[static_cast<std::size_t>(axis)], use);
    };
    if (term.name == "rank") return rank;
    if (term.name == "size") return size_at(axis_in(operand(1), rank, rank));
    Argument::List items;
    if (term.name == "from_end") {
      const Argument axes = operand(1);
      if (axes.get_if<Argument::List>() == nullptr) return axis_in(axes, rank, rank) - rank;
      for (const Argument& axis : *axes.get_if<Argument::List>())
        items.emplace_back(axis_in(axis, rank, rank) - rank);
      return Argument::list(std::move(items));
    }
    const bool is_whole = term.operands.size() == 1;
    const std::int64_t stop = is_whole ? rank : axis_in(operand(2), rank, rank + 1);
    for (std::int64_t axis = is_whole ? 0 : axis_in(operand(1), rank, rank + 1); axis < stop; ++axis)
      items.push_back(size_at(axis));
    return Argument::list(std::move(items));
  }

  std::vector<Dim> stated_shape(std::size_t position) {
    const Argument sizes = evaluate(position, Use::fact);
    if (sizes.get_if<Argument::List>() == nullptr) throw QueryError("shape= needs a list of sizes");
    std::vector<Dim> shape;
    for (const Argument& size : *sizes.get_if<Argument::List>()) {
      const auto* fixed = size.get_if<std::int64_t>();
      const auto* literal = size.get_if<Literal>();
      const auto symbol = literal != nullptr ? symbols_.find(literal->text) : symbols_.end();
      if (symbol == symbols_.end() && (fixed == nullptr || *fixed < 0))
        throw QueryError(fmt::format("shape= has {}, which is no size", to_string(size)));
      shape.push_back(fixed != nullptr ? Dim{*fixed} : symbol->second);
    }
    return shape;
  }

  Value stated(const detail::ExpressionTree::Statement& statement) {
    Value value{.kind = ValueKind::tensor};
    if (statement.like) {
      const Value& model = value_of(tensor(*statement.like));
      value.dtype = model.dtype;
      value.shape = model.shape;
    }
    if (statement.shape) value.shape = stated_shape(*statement.shape);
    if (statement.dtype) {
      const Argument dtype = evaluate(*statement.dtype, Use::fact);
      value.dtype = dtype.get_if<Literal>() != nullptr ? lasting_dtype(dtype.get_if<Literal>()->text) : "";
      if (value.dtype.empty())
        throw QueryError(fmt::format("dtype= has {}, which is no dtype", to_string(dtype)));
    }
    return value;
  }

  /// The values of a call's several results: as stated, or else those of the getitem nodes that it replaces.
  std::vector<Value> several_values(const Term& term, const Schema& schema, std::span<const Node> holders) {
    std::vector<Value> values;
    values.reserve(term.statements.size());
    for (const auto& statement : term.statements) values.push_back(stated(statement));
    if (!values.empty() || holders.empty()) return values;
    std::map<std::size_t, Value> by_index;
    for (const Node holder : holders) by_index.emplace(index_of(holder), holder.value());
    for (std::size_t i = 0; i < (schema.returns.size() > 1 ? schema.returns.size() : by_index.size()); ++i) {
      if (records_values_ && !by_index.contains(i)) {
        throw QueryError(fmt::format(
            "the value of result {} of {} is unknown; state the value of each result", i, term.name));
      }
      values.push_back(by_index[i]);
    }
    return values;
  }

  /// A call with several results gives the list of their getitem calls.
  Argument call(std::size_t position, std::span<const Node> holders, bool is_outermost = false) {
    if (const auto known = made_.find(position); known != made_.end()) return known->second;
    const Term& term = tree_.terms[position];
    const NewCallee& callee = callees_[term.name];
    NewCall made{.target = callee.target};
    for (const std::size_t operand : term.operands) made.args.push_back(evaluate(operand));
    for (const auto& [name, operand] : term.keywords) made.kwargs.emplace_back(name, evaluate(operand));
    const ValueOfId lookup = [this](NodeId id) -> const Value& { return value_of(id); };
    callee.check(made, lookup);
    if (callee.schema && callee.has_several_results()) {
      Argument::List picks;
      std::vector<Value> values = several_values(term, *callee.schema, holders);
      const Argument tuple = emit(std::move(made));
      for (Value& value : values)
        picks.push_back(emit({std::string(getitem_operator), {tuple, picks.size()}, {}, std::move(value)}));
      return made_[position] = Argument::list(std::move(picks));
    }
    made.value = callee.infer(made, lookup);
    if (!term.statements.empty() && records_values_) {
      const Value inferred = std::exchange(made.value, stated(term.statements.front()));
      if (!may_be_same_value(inferred, made.value)) {
        throw QueryError(fmt::format("{} gives {}, not {} as stated", made.target, to_string(inferred),
                                     to_string(made.value)));
      }
    }
    if (made.value.kind == ValueKind::unknown && records_values_ && !is_outermost)
      throw QueryError(
          fmt::format("the value of {} cannot be inferred from these arguments; state it", made.target));
    return made_[position] = emit(std::move(made));
  }

  const detail::ExpressionTree& tree_;
  const Graph& graph_;
  const Match& match_;
  NewCallees& callees_;
  NewIds ids_;
  /// False for a graph such as a symbolic trace, where new nodes need no values either.
  bool records_values_ = true;
  std::vector<NewCall> calls_;
  /// By term, so that a named call is made once.
  std::map<std::size_t, Argument> made_;
  /// The symbolic sizes that were met, by their expressions.
  std::map<std::string_view, Dim> symbols_;
};

}  // namespace

std::vector<Node> holders_of_root(Node root) {
  const NodeRange users = root.users();
  const bool is_unpacked = !users.empty() && std::ranges::all_of(users, &Node::is_getitem);
  return is_unpacked ? std::vector(users.begin(), users.end()) : std::vector{root};
}

std::string evaluate_expression(const detail::ExpressionTree& tree, const Graph& graph,
                                std::span<const Node> roots, NewCallees& callees, Replacement& replacement) {
  Evaluator evaluator(tree, graph, replacement.match, callees);
  try {
    for (std::size_t i = 0; i < roots.size(); ++i) evaluator.replace(roots[i], tree.roots[i], replacement);
  } catch (const QueryError& error) {
    return error.what();
  }
  replacement.calls = evaluator.take_calls();
  return {};
}

std::string evaluate_guard(const detail::ExpressionTree& guard, const Graph& graph, const Match& match,
                           NewCallees& callees) {
  for (const detail::ExpressionTree::Term& term : guard.terms) {
    const bool is_capture = term.kind == detail::ExpressionTree::Term::Kind::capture;
    if (is_capture && !match[term.name] && match.argument(term.name) == nullptr) return {};
  }
  Evaluator evaluator(guard, graph, match, callees);
  try {
    const Argument left = evaluator.evaluate(guard.roots.front(), Evaluator::Use::fact);
    const Argument right = evaluator.evaluate(guard.roots.back(), Evaluator::Use::fact);
    if (are_equal_facts(left, right) != guard.is_negated) return {};
    const Node any = match.nodes.front();
    return fmt::format("it needs {}, and has {} and {}", guard.text, to_string(left, any),
                       to_string(right, any));
  } catch (const QueryError& error) {
    return fmt::format("it needs {}, and {}", guard.text, error.what());
  }
}

}  // namespace fxpart

// expression = term { ";" term }
// guard      = term ( "==" | "!=" ) term
// term       = [ name ":" ] primary
// primary    = constant | name | "[" [ term { "," term } ] "]" | call
// call       = name "(" [ argument { "," argument } ] ")" { statement } [ "[" integer "]" ]
// argument   = [ name "=" ] term
// statement  = "{" name "=" term { "," name "=" term } "}"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <stdexcept>

#include "edit/elementwise.hpp"
#include "edit/expression_tree.hpp"
#include "fxpart/error.hpp"
#include "fxpart/rewrite.hpp"
#include "match/pattern_lexer.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

struct BuiltinFunction {
  std::string_view name;
  std::string_view usage;
  std::size_t fewest_arguments;
  std::size_t most_arguments;
};

constexpr std::array<BuiltinFunction, 9> builtin_functions{
    {{"dtype", "dtype(x)", 1, 1},
     {"rank", "rank(x)", 1, 1},
     {"size", "size(x, axis)", 2, 2},
     {"shape", "shape(x) or shape(x, start, stop)", 1, 3},
     {"from_end", "from_end(x, axes)", 2, 2},
     {"operator.add", "operator.add(a, b)", 2, 2},
     {"operator.sub", "operator.sub(a, b)", 2, 2},
     {"operator.mul", "operator.mul(a, b)", 2, 2},
     {"operator.truediv", "operator.truediv(a, b)", 2, 2}}};

/// A PatternError whose message starts with "expression" or "guard" in place of "pattern".
class ExpressionError : public PatternError {
 public:
  ExpressionError(const PatternError& error, std::string_view role)
      : PatternError(error), message_(std::string(role).append(std::strchr(error.what(), ','))) {}
  [[nodiscard]] const char* what() const noexcept override { return message_.what(); }

 private:
  /// Unlike a string, it can be copied without throwing.
  std::runtime_error message_;
};

class ExpressionParser : TokenCursor {
 public:
  ExpressionParser(std::string_view role, std::string_view source)
      : TokenCursor(std::make_shared<Script>(source)), tree_{role, std::string(source)} {}

  detail::ExpressionTree expression() {
    tree_.roots.push_back(term());
    while (accept(";") && peek().kind != Token::Kind::end) tree_.roots.push_back(term());
    if (peek().kind != Token::Kind::end) expected("';' or the end");
    return std::move(tree_);
  }

  detail::ExpressionTree guard() {
    tree_.roots.push_back(term());
    tree_.is_negated = accept("!=");
    if (!tree_.is_negated) {
      if (!peek().is("=") || !peek(1).is("=")) expected("'==' or '!='");
      take();
      take();
    }
    tree_.roots.push_back(term());
    if (peek().kind != Token::Kind::end) expected("the end");
    for (const Term& term : tree_.terms) {
      if (term.kind == Kind::call) tree_.refuse(term.offset, "a guard cannot call an operator");
    }
    return std::move(tree_);
  }

 private:
  using Term = detail::ExpressionTree::Term;
  using Kind = Term::Kind;

  /// Takes `name` and the symbol after it, if they come next.
  std::optional<Token> label(std::string_view symbol) {
    if (peek().kind != Token::Kind::name || !peek(1).is(symbol)) return std::nullopt;
    const Token& name = take();
    take();
    return name;
  }

  std::size_t add(Term term) {
    tree_.terms.push_back(std::move(term));
    return tree_.terms.size() - 1;
  }

  std::size_t term() {
    constexpr std::size_t deepest = 128;
    if (++depth_ > deepest) tree_.refuse(peek().offset, "it is nested too deep");
    const std::optional<Token> name = label(":");
    const std::size_t made = primary();
    --depth_;
    if (!name) return made;
    // A named list could double in size with each use.
    if (tree_.terms[made].kind != Kind::call && tree_.terms[made].kind != Kind::item)
      tree_.refuse(name->offset, "only a call of an operator can be named");
    if (!names_.emplace(name->text, made).second)
      tree_.refuse(name->offset, fmt::format("the name {} is in use already", name->text));
    return made;
  }

  std::size_t primary() {
    const Token first = peek();
    if (accept("[")) {
      Term list{.kind = Kind::list, .offset = first.offset};
      until("]", [&] { list.operands.push_back(term()); });
      return add(std::move(list));
    }
    if (label("(")) return call(first);
    if (std::optional<Argument> value = peek_constant()) {
      take();
      return add({.offset = first.offset, .constant = std::move(*value)});
    }
    if (first.kind != Token::Kind::name) expected("a call, a capture or a constant");
    take();
    if (first.text.find('.') != text::npos) expected("'(' after the operator");
    const auto [named, is_new] = names_.try_emplace(first.text, tree_.terms.size());
    return is_new ? add({.kind = Kind::capture, .offset = first.offset, .name = first.text}) : named->second;
  }

  std::size_t call(const Token& first) {
    Term made{.kind = Kind::call, .offset = first.offset, .name = first.text};
    until(")", [&] {
      if (const std::optional<Token> keyword = label("=")) {
        made.keywords.emplace_back(keyword->text, term());
      } else if (made.keywords.empty()) {
        made.operands.push_back(term());
      } else {
        tree_.refuse(peek().offset, "a positional argument cannot follow a named one");
      }
    });
    const auto* const function = std::ranges::find(builtin_functions, made.name, &BuiltinFunction::name);
    if (function != builtin_functions.end()) {
      const std::size_t count = made.operands.size();
      if (!made.keywords.empty() ||
          (count != function->fewest_arguments && count != function->most_arguments))
        tree_.refuse(first.offset, fmt::format("write {}", function->usage));
      made.kind = Kind::function;
      return add(std::move(made));
    }
    while (peek().is("{")) made.statements.push_back(statement());
    const std::size_t whole = add(std::move(made));
    if (!accept("[")) return whole;
    const Argument index = peek_constant().value_or(Argument());
    if (index.get_if<std::int64_t>() == nullptr || *index.get_if<std::int64_t>() < 0)
      expected("the number of a result, from 0");
    take();
    expect("]", "']'");
    return add({.kind = Kind::item, .offset = first.offset, .constant = index, .operands = {whole}});
  }

  detail::ExpressionTree::Statement statement() {
    const std::size_t offset = take().offset;
    detail::ExpressionTree::Statement stated;
    until("}", [&] {
      const std::string key = peek().text;
      if (!text::is_one_of(key, {"like", "dtype", "shape"}) || !label("="))
        expected("like=, dtype= or shape=");
      if (key == "like") stated.like = term();
      if (key == "shape") stated.shape = term();
      if (key == "dtype") stated.dtype = dtype();
    });
    if (!stated.like && !(stated.dtype && stated.shape))
      tree_.refuse(offset, "a value needs like=, or else both dtype= and shape=");
    return stated;
  }

  /// As in a pattern's condition, a dtype needs no `torch.` here.
  std::size_t dtype() {
    const Token& token = peek();
    if (token.kind != Token::Kind::name || peek(1).is("(") || lasting_dtype(token.text).empty())
      return term();
    take();
    return add(
        {.offset = token.offset, .constant = Literal{fmt::format("torch.{}", lasting_dtype(token.text))}});
  }

  detail::ExpressionTree tree_;
  std::map<std::string, std::size_t> names_;
  std::size_t depth_ = 0;
};

/// The lexer and the cursor are those of patterns, so their errors need their label changed.
detail::ExpressionTree parse_as(std::string_view role, std::string_view text,
                                detail::ExpressionTree (ExpressionParser::*rule)()) {
  try {
    return (ExpressionParser(role, text).*rule)();
  } catch (const PatternError& error) {
    throw ExpressionError(error, role);
  }
}

}  // namespace

void detail::ExpressionTree::refuse(std::size_t offset, const std::string& cause) const {
  throw ExpressionError(PatternError(text, offset, cause), role);
}

detail::ExpressionTree detail::parse_guard(std::string_view text) {
  return parse_as("guard", text, &ExpressionParser::guard);
}

Expression::Expression(std::shared_ptr<const detail::ExpressionTree> tree) : tree_(std::move(tree)) {}

Expression Expression::parse(std::string_view text) {
  return Expression(
      std::make_shared<detail::ExpressionTree>(parse_as("expression", text, &ExpressionParser::expression)));
}

const std::string& Expression::text() const { return tree_->text; }

}  // namespace fxpart

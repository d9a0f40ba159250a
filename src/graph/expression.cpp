// SymPy prints an expression in two ways. Live graphs and files up to 2.5 have Python's syntax, `s0 - 1`;
// later files have constructors, `Add(Symbol('s0'), Integer(-1))`. One parser reads both into a sum of
// products, which is printed in a fixed order. Nothing is simplified.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "fxpart/metadata.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace expression {
namespace {

/// How tightly the outermost operator of some text binds.
enum class Precedence : std::uint8_t { logic, comparison, sum, floor_division, product, power, atom };

struct Printed {
  std::string text;
  Precedence precedence = Precedence::atom;

  /// The text, in brackets unless it binds at least as tightly as `least`.
  [[nodiscard]] std::string within(Precedence least) const {
    return precedence < least ? "(" + text + ")" : text;
  }
  [[nodiscard]] bool is_number() const {
    return precedence == Precedence::atom && text::is_digit(text.front());
  }
};

struct Term {
  bool is_negative = false;
  std::vector<Printed> factors{};
  std::vector<Printed> divisors{};

  [[nodiscard]] bool is_number() const {
    return std::ranges::all_of(factors, &Printed::is_number) &&
           std::ranges::all_of(divisors, &Printed::is_number);
  }
};

using Sum = std::vector<Term>;

/// Leaves out the sign. Numbers come first.
Printed print_magnitude(Term term) {
  if (term.factors.empty()) term.factors.push_back({"1"});
  if (term.factors.size() == 1 && term.divisors.empty()) return std::move(term.factors.front());
  std::string result;
  for (std::vector<Printed>* parts : {&term.factors, &term.divisors}) {
    std::ranges::sort(*parts, [](const Printed& a, const Printed& b) {
      return a.is_number() != b.is_number() ? a.is_number() : a.text < b.text;
    });
    for (const Printed& part : *parts) {
      if (!result.empty()) result += parts == &term.factors ? '*' : '/';
      result += part.within(Precedence::power);
    }
  }
  return {std::move(result), Precedence::product};
}

/// Numbers come last, unless that would start the sum with a minus sign.
Printed print(Sum sum) {
  if (sum.size() == 1 && !sum.front().is_negative) return print_magnitude(std::move(sum.front()));
  struct Part {
    bool is_number;
    bool is_negative;
    Printed magnitude;
  };
  std::vector<Part> parts;
  parts.reserve(sum.size());
  for (const Term& term : sum) parts.push_back({term.is_number(), term.is_negative, print_magnitude(term)});
  std::ranges::sort(parts, {}, [](const Part& part) {
    return std::tie(part.is_number, part.is_negative, part.magnitude.text);
  });
  if (const auto positive = std::ranges::find(parts, false, &Part::is_negative); positive != parts.end())
    std::rotate(parts.begin(), positive, positive + 1);

  const Part& first = parts.front();
  std::string result = first.is_negative ? "-" + first.magnitude.within(Precedence::product)
                                         : first.magnitude.within(Precedence::floor_division);
  for (const Part& part : std::span(parts).subspan(1))
    result.append(part.is_negative ? " - " : " + ").append(part.magnitude.within(Precedence::floor_division));
  return {std::move(result), Precedence::sum};
}

Sum lone(Printed part) {
  Term term;
  if (part.text != "1") term.factors.push_back(std::move(part));
  return {std::move(term)};
}

Term as_term(Sum sum) {
  return sum.size() == 1 ? std::move(sum.front()) : Term{.factors = {print(std::move(sum))}};
}

template <class T>
void append(std::vector<T>& list, std::vector<T> more) {
  std::ranges::move(more, std::back_inserter(list));
}

Sum negated(Sum sum) {
  Term term = as_term(std::move(sum));
  term.is_negative = !term.is_negative;
  return {std::move(term)};
}

Sum reciprocal(Sum sum) {
  Term term = as_term(std::move(sum));
  std::swap(term.factors, term.divisors);
  return {std::move(term)};
}

Sum product(Sum left, Sum right) {
  Sum result;
  Term& term = result.emplace_back(as_term(std::move(left)));
  Term other = as_term(std::move(right));
  term.is_negative = term.is_negative != other.is_negative;
  append(term.factors, std::move(other.factors));
  append(term.divisors, std::move(other.divisors));
  return result;
}

Sum infix(Sum left, std::string_view symbol, Sum right, Precedence own, Precedence of_operands) {
  return lone({fmt::format("{}{}{}", print(std::move(left)).within(of_operands), symbol,
                           print(std::move(right)).within(of_operands)),
               own});
}

Sum power(Sum base, Sum exponent) {
  if (exponent.size() == 1 && exponent.front().is_negative)
    return reciprocal(power(std::move(base), negated(std::move(exponent))));
  if (print(exponent).text == "1") return base;
  return infix(std::move(base), "**", std::move(exponent), Precedence::power, Precedence::atom);
}

struct Comparison {
  std::string_view symbol;
  std::string_view short_name;
  std::string_view constructor;
};

/// A symbol comes before any that it starts with.
constexpr auto comparisons = std::to_array<Comparison>({
    {"==", "Eq", "Equality"},
    {"!=", "Ne", "Unequality"},
    {">=", "Ge", "GreaterThan"},
    {"<=", "Le", "LessThan"},
    {">", "Gt", "StrictGreaterThan"},
    {"<", "Lt", "StrictLessThan"},
});

Sum compare(Sum left, const Comparison& comparison, Sum right) {
  return infix(std::move(left), fmt::format(" {} ", comparison.symbol), std::move(right),
               Precedence::comparison, Precedence::sum);
}

/// Empty if `name` is no function of two arguments that has an operator.
Sum apply_binary(std::string_view name, const Sum& left, const Sum& right) {
  if (name == "Rational") return product(left, reciprocal(right));
  if (name == "Pow") return power(left, right);
  if (name == "FloorDiv" || name == "CleanDiv")
    return infix(left, "//", right, Precedence::floor_division, Precedence::power);
  for (const Comparison& comparison : comparisons) {
    if (name == comparison.short_name || name == comparison.constructor)
      return compare(left, comparison, right);
  }
  return {};
}

/// A tuple has an empty name.
Sum apply_function(std::string_view name, std::vector<Sum> arguments) {
  if (arguments.size() == 1 && text::is_one_of(name, {"", "Symbol", "Integer", "Float", "Identity"}))
    return std::move(arguments.front());
  if (arguments.size() == 1 && name == "sqrt")
    return power(std::move(arguments.front()), reciprocal(lone({"2"})));
  if (arguments.size() == 2) {
    if (Sum result = apply_binary(name, arguments[0], arguments[1]); !result.empty()) return result;
  }
  if (arguments.size() >= 2 && (name == "Add" || name == "Mul")) {
    Sum result = std::move(arguments.front());
    for (Sum& argument : std::span(arguments).subspan(1)) {
      if (name == "Add") {
        append(result, std::move(argument));
      } else {
        result = product(std::move(result), std::move(argument));
      }
    }
    return result;
  }
  const bool is_logic = arguments.size() >= 2 && (name == "And" || name == "Or");
  std::vector<std::string> parts;
  parts.reserve(arguments.size());
  for (Sum& argument : arguments)
    parts.push_back(print(std::move(argument)).within(is_logic ? Precedence::atom : Precedence::logic));
  if (is_logic || name == "Max" || name == "Min") std::ranges::sort(parts);
  if (is_logic)
    return lone({fmt::format("{}", fmt::join(parts, name == "And" ? " & " : " | ")), Precedence::logic});
  return lone({fmt::format("{}({})", name == "ExprCondPair" ? "" : name, fmt::join(parts, ", "))});
}

/// Recursive descent. After a failure the rest of the text is dropped, so that every loop ends.
class Parser {
 public:
  explicit Parser(std::string_view source) : rest_(source) {}

  std::optional<std::string> run() {
    Sum result = disjunction();
    if (has_failed_ || !text::trim(rest_).empty()) return std::nullopt;
    return print(std::move(result)).text;
  }

 private:
  Sum fail() {
    has_failed_ = true;
    rest_ = {};
    return lone({"?"});
  }

  bool take(std::string_view symbol) {
    rest_ = text::trim(rest_);
    return text::consume(rest_, symbol);
  }

  Sum joined(std::string_view name, std::string_view symbol, Sum (Parser::*operand)()) {
    std::vector<Sum> operands;
    operands.push_back((this->*operand)());
    while (take(symbol)) operands.push_back((this->*operand)());
    return operands.size() == 1 ? std::move(operands.front()) : apply_function(name, std::move(operands));
  }

  Sum disjunction() { return joined("Or", "|", &Parser::conjunction); }
  Sum conjunction() { return joined("And", "&", &Parser::relation); }

  Sum relation() {
    Sum left = terms();
    for (const Comparison& comparison : comparisons) {
      if (take(comparison.symbol)) return compare(std::move(left), comparison, terms());
    }
    return left;
  }

  Sum terms() {
    Sum result = factors();
    for (;;) {
      const bool is_added = take("+");
      if (!is_added && !take("-")) return result;
      append(result, is_added ? factors() : negated(factors()));
    }
  }

  Sum factors() {
    Sum result = nested(&Parser::signed_power);
    // Each floor division copies all that precedes it, so their number is bounded like the depth.
    for (int divisions = 0; divisions < deepest;) {
      if (take("//")) {
        result = apply_binary("FloorDiv", result, nested(&Parser::signed_power));
        ++divisions;
      } else if (take("/")) {
        result = product(std::move(result), reciprocal(nested(&Parser::signed_power)));
      } else if (take("*")) {
        result = product(std::move(result), nested(&Parser::signed_power));
      } else {
        return result;
      }
    }
    return fail();
  }

  Sum nested(Sum (Parser::*read)()) {
    if (depth_ == deepest) return fail();
    ++depth_;
    Sum result = (this->*read)();
    --depth_;
    return result;
  }

  Sum signed_power() {
    if (take("-")) return negated(nested(&Parser::signed_power));
    if (take("~")) return apply_function("Not", {nested(&Parser::signed_power)});
    Sum base = primary();
    return take("**") ? power(std::move(base), nested(&Parser::signed_power)) : base;
  }

  Sum primary() {
    if (take("(")) return call("");
    // The quotes of `Symbol('s0')` and `Float('-2.5')`.
    if (take("'")) {
      Sum quoted = nested(&Parser::signed_power);
      return take("'") ? quoted : fail();
    }
    if (!rest_.empty() && text::is_digit(rest_.front())) return number();
    const std::string_view name = word();
    if (name.empty()) return fail();
    if (take("(")) return call(name);
    if (name == "true" || name == "false") return lone({name == "true" ? "True" : "False"});
    return lone({std::string(name)});
  }

  std::string_view word() {
    const std::string_view result(rest_.begin(), std::ranges::find_if_not(rest_, text::is_word));
    rest_.remove_prefix(result.size());
    return result;
  }

  /// Python's syntax keeps 15 digits of a float, and constructors keep 17.
  Sum number() {
    const std::string_view start = rest_;
    const double real = text::consume_real(rest_).value_or(0);
    const std::string_view digits = start.substr(0, start.size() - rest_.size());
    if (text::is_number(digits)) return lone({std::string(digits)});
    const std::string shown = fmt::format("{:.15g}", real);
    return lone({text::is_number(shown) ? shown + ".0" : shown});
  }

  /// Reads up to the closing bracket. Keyword arguments, such as `integer=True`, are dropped.
  Sum call(std::string_view name) {
    std::vector<Sum> arguments;
    for (bool has_more = true; has_more; has_more = take(",")) {
      rest_ = text::trim(rest_);
      const std::string_view start = rest_;
      const bool is_keyword = !word().empty() && take("=") && !take("=");
      if (!is_keyword) rest_ = start;
      Sum argument = disjunction();
      if (!is_keyword) arguments.push_back(std::move(argument));
    }
    return take(")") ? apply_function(name, std::move(arguments)) : fail();
  }

  static constexpr int deepest = 48;

  std::string_view rest_;
  int depth_ = 0;
  bool has_failed_ = false;
};

}  // namespace
}  // namespace expression

std::string normalize_expression(std::string_view text) {
  return expression::Parser(text).run().value_or(std::string(text));
}

}  // namespace fxpart

#include "support/arithmetic.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "fxpart/error.hpp"
#include "support/text.hpp"

namespace fxpart::arithmetic {
namespace {

struct Infix {
  std::string_view symbol;
  int precedence;
};

constexpr int sign_precedence = 6;
/// A symbol comes before any that it starts with.
constexpr auto infixes = std::to_array<Infix>({{"**", 7},
                                               {"//", 5},
                                               {"*", 5},
                                               {"/", 5},
                                               {"%", 5},
                                               {"+", 4},
                                               {"-", 4},
                                               {"==", 3},
                                               {"!=", 3},
                                               {"<=", 3},
                                               {">=", 3},
                                               {"<", 3},
                                               {">", 3},
                                               {"&", 2},
                                               {"|", 1}});

/// Precedence climbing.
class TermParser {
 public:
  explicit TermParser(std::string_view source) : source_(source), rest_(source) {}

  Term run() {
    Term term = operation(0);
    if (!text::trim(rest_).empty()) fail("expected an operator");
    return term;
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw QueryError(fmt::format("column {} of '{}': {}", rest_.data() - source_.data() + 1, source_, cause));
  }

  bool take(std::string_view symbol) {
    while (!rest_.empty() && text::is_space(rest_.front())) rest_.remove_prefix(1);
    return text::consume(rest_, symbol);
  }

  template <class... Operands>
  Term call_of(std::string_view name, Operands... operands) {
    count_part();
    Term term{Term::Kind::call, std::string(name)};
    (term.operands.push_back(std::move(operands)), ...);
    return term;
  }

  /// The bound keeps every recursion over a term shallow.
  void count_part() {
    constexpr int most_parts = 400;
    if (++parts_ > most_parts) fail("it is too long");
  }

  Term operation(int least_precedence) {
    count_part();
    Term left = take("-") ? call_of("-", Term(), operation(sign_precedence)) : primary();
    while (take("[")) {
      left = call_of("[]", std::move(left), operation(0));
      if (!take("]")) fail("expected ]");
    }
    for (;;) {
      const auto* const infix =
          std::ranges::find_if(infixes, [&](const Infix& known) { return rest_.starts_with(known.symbol); });
      if (infix == infixes.end() || infix->precedence < least_precedence) return left;
      take(infix->symbol);
      const int tighter = infix->symbol == "**" ? sign_precedence : infix->precedence + 1;
      left = call_of(infix->symbol, std::move(left), operation(tighter));
    }
  }

  Term primary() {
    if (take("(")) {
      Term tuple = bracketed("");
      return std::move(tuple.operands.size() == 1 ? tuple.operands.front() : tuple);
    }
    if (!rest_.empty() && text::is_digit(rest_.front())) {
      const double number = text::consume_real(rest_).value_or(0);
      if (!std::isfinite(number)) fail("the number is too large");
      return {.number = number};
    }
    const std::string_view name(rest_.begin(), std::ranges::find_if_not(rest_, text::is_word));
    if (name.empty()) fail("expected a number, a name or (");
    rest_.remove_prefix(name.size());
    if (name == "True" || name == "False") return {.number = name == "True" ? 1.0 : 0.0};
    return take("(") ? bracketed(name) : Term{Term::Kind::name, std::string(name)};
  }

  Term bracketed(std::string_view name) {
    Term term = call_of(name);
    for (bool has_more = true; has_more; has_more = take(",")) term.operands.push_back(operation(0));
    if (!take(")")) fail("expected )");
    return term;
  }

  std::string_view source_;
  std::string_view rest_;
  int parts_ = 0;
};

constexpr double truth(bool holds) { return holds ? 1 : 0; }
double modulo(double a, double b) { return a - (b * std::floor(a / b)); }

struct Function {
  /// Its spellings, with a space on each side.
  std::string_view names;
  /// 0 stands for two or more, which are folded from the left.
  std::size_t arity;
  double (*apply)(double, double);
};

constexpr auto functions = std::to_array<Function>({
    {" * ", 2, [](double a, double b) { return a * b; }},
    {" / IntTrueDiv FloatTrueDiv ", 2, [](double a, double b) { return a / b; }},
    {" + ", 2, [](double a, double b) { return a + b; }},
    {" - ", 2, [](double a, double b) { return a - b; }},
    {" // ", 2, [](double a, double b) { return std::floor(a / b); }},
    {" CeilDiv ", 2, [](double a, double b) { return std::ceil(a / b); }},
    {" % Mod PythonMod ", 2, modulo},
    {" ** PowByNatural FloatPow ", 2, [](double a, double b) { return std::pow(a, b); }},
    {" == ", 2, [](double a, double b) { return truth(a == b); }},
    {" != ", 2, [](double a, double b) { return truth(a != b); }},
    {" <= ", 2, [](double a, double b) { return truth(a <= b); }},
    {" >= ", 2, [](double a, double b) { return truth(a >= b); }},
    {" < ", 2, [](double a, double b) { return truth(a < b); }},
    {" > ", 2, [](double a, double b) { return truth(a > b); }},
    {" & ", 2, [](double a, double b) { return truth(a != 0 && b != 0); }},
    {" | ", 2, [](double a, double b) { return truth(a != 0 || b != 0); }},
    {" max Max ", 0, [](double a, double b) { return std::max(a, b); }},
    {" min Min ", 0, [](double a, double b) { return std::min(a, b); }},
    {" Not ", 1, [](double a, double /*none*/) { return truth(a == 0); }},
    {" abs Abs ", 1, [](double a, double /*none*/) { return std::abs(a); }},
    {" floor FloorToInt ", 1, [](double a, double /*none*/) { return std::floor(a); }},
    {" ceil ceiling CeilToInt ", 1, [](double a, double /*none*/) { return std::ceil(a); }},
    {" TruncToInt TruncToFloat ", 1, [](double a, double /*none*/) { return std::trunc(a); }},
    {" RoundToInt ", 1, [](double a, double /*none*/) { return std::nearbyint(a); }},
    {" ToFloat ", 1, [](double a, double /*none*/) { return a; }},
    {" sqrt OpaqueUnaryFn_sqrt ", 1, [](double a, double /*none*/) { return std::sqrt(a); }},
    {" log2 OpaqueUnaryFn_log2 ", 1, [](double a, double /*none*/) { return std::log2(a); }},
});

const Function* function_of(const Term& call) {
  const std::string spelling = ' ' + call.name + ' ';
  const auto* const found = std::ranges::find_if(
      functions, [&](const Function& known) { return known.names.find(spelling) != text::npos; });
  if (found == functions.end()) return nullptr;
  const bool fits = found->arity == 0 ? call.operands.size() >= 2 : call.operands.size() == found->arity;
  return fits ? found : nullptr;
}

bool is_choice(const Term& call) {
  const auto is_pair = [](const Term& term) { return term.name.empty() && term.operands.size() == 2; };
  if (call.name == "Piecewise") return std::ranges::all_of(call.operands, is_pair);
  return text::is_one_of(call.name, {"where", "Where"}) && call.operands.size() == 3;
}

/// The branch that `where(condition, a, b)` or `Piecewise((a, condition), ...)` takes. Null if it is unknown.
const Term* chosen_branch(const Term& call, const std::function<Number(const Term&)>& resolve) {
  if (call.name != "Piecewise") {
    const Number holds = evaluate(call.operands.front(), resolve);
    return holds ? &call.operands[*holds != 0 ? 1 : 2] : nullptr;
  }
  for (const Term& pair : call.operands) {
    const Number holds = evaluate(pair.operands.back(), resolve);
    if (holds != 0) return holds ? &pair.operands.front() : nullptr;
  }
  return nullptr;
}

}  // namespace

Term parse(std::string_view text) { return TermParser(text).run(); }

bool is_built_in(const Term& call) { return is_choice(call) || function_of(call) != nullptr; }

Number evaluate(const Term& term, const std::function<Number(const Term&)>& resolve) {
  if (term.kind != Term::Kind::call) return term.kind == Term::Kind::number ? term.number : resolve(term);
  if (is_choice(term)) {
    const Term* branch = chosen_branch(term, resolve);
    return branch != nullptr ? evaluate(*branch, resolve) : std::nullopt;
  }
  const Function* function = function_of(term);
  if (function == nullptr) return resolve(term);
  Number result = evaluate(term.operands.front(), resolve);
  if (result && function->arity == 1) result = function->apply(*result, 0);
  for (std::size_t i = 1; result && i < term.operands.size(); ++i) {
    const Number next = evaluate(term.operands[i], resolve);
    result = next ? Number(function->apply(*result, *next)) : std::nullopt;
  }
  return result && std::isfinite(*result) ? result : std::nullopt;
}

}  // namespace fxpart::arithmetic

#include "match/pattern_lexer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "fxpart/error.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// A dot belongs to a name only if more of the name follows, so that `x...` is two tokens.
std::size_t name_length(std::string_view rest) {
  std::size_t length = 0;
  const auto is_word_at = [&](std::size_t at) { return at < rest.size() && text::is_word(rest[at]); };
  while (is_word_at(length) || (rest.substr(length).starts_with('.') && is_word_at(length + 1))) ++length;
  return length;
}

std::size_t number_length(std::string_view rest) {
  std::size_t length = 1;
  for (; length < rest.size() && !rest.substr(length).starts_with("..."); ++length) {
    const bool is_exponent_sign =
        (rest[length] == '-' || rest[length] == '+') && text::to_lower(rest[length - 1]) == 'e';
    if (!text::is_word(rest[length]) && rest[length] != '.' && !is_exponent_sign) break;
  }
  return length;
}

std::size_t symbol_length(std::string_view rest) {
  if (rest.starts_with("...")) return 3;
  if (text::is_one_of(rest.substr(0, 2), {"!=", "<=", ">="})) return 2;
  return std::string_view("()[]{},;:|?*=<>!%").find(rest.front()) != text::npos ? 1 : 0;
}

std::vector<Token> tokenize(const std::string& pattern) {
  std::vector<Token> tokens;
  for (std::size_t at = 0; at < pattern.size();) {
    const std::string_view rest = std::string_view(pattern).substr(at);
    const char first = rest.front();
    const auto take = [&](Token::Kind kind, std::size_t length) {
      tokens.push_back({kind, std::string(rest.substr(0, length)), at});
      at += length;
    };
    if (text::is_space(first)) {
      ++at;
    } else if (first == '#') {
      at += std::min(rest.find('\n'), rest.size());
    } else if (first == '"' || first == '\'') {
      const std::size_t close = rest.find(first, 1);
      if (close == text::npos) throw PatternError(pattern, at, "this string has no closing quote");
      tokens.push_back({Token::Kind::string, std::string(rest.substr(1, close - 1)), at});
      at += close + 1;
    } else if (text::is_digit(first) || first == '-' ||
               (first == '.' && rest.size() > 1 && text::is_digit(rest[1]))) {
      take(Token::Kind::number, number_length(rest));
    } else if (text::is_word(first)) {
      take(Token::Kind::name, name_length(rest));
    } else if (const std::size_t length = symbol_length(rest)) {
      take(Token::Kind::symbol, length);
    } else {
      throw PatternError(pattern, at, fmt::format("unexpected '{}'", first));
    }
  }
  tokens.push_back({Token::Kind::end, "", pattern.size()});
  return tokens;
}

}  // namespace

Script::Script(std::string_view source) : text(source), tokens(tokenize(text)) {}

const Token& TokenCursor::peek(std::size_t ahead) const {
  return script_->tokens[std::min(position_ + ahead, script_->tokens.size() - 1)];
}

const Token& TokenCursor::take() {
  const Token& token = peek();
  ++position_;
  return token;
}

bool TokenCursor::accept(std::string_view symbol) {
  if (!peek().is(symbol)) return false;
  take();
  return true;
}

void TokenCursor::expect(std::string_view symbol, std::string_view what) {
  if (!accept(symbol)) expected(what);
}

void TokenCursor::fail(const Token& token, const std::string& cause) const {
  throw PatternError(script_->text, token.offset, cause);
}

void TokenCursor::expected(std::string_view what) const {
  fail(peek(), fmt::format("expected {}, found {}", what,
                           peek().kind == Token::Kind::end ? "the end" : "'" + peek().text + "'"));
}

std::optional<Argument> TokenCursor::peek_constant() const {
  const Token& token = peek();
  const bool is_name = token.kind == Token::Kind::name;
  if (token.kind == Token::Kind::string) return token.text;
  if (is_name && token.text == "None") return Argument();
  if (is_name && text::is_one_of(token.text, {"True", "False"})) return token.text == "True";
  if (is_name && text::qualifier(token.text) == "torch") return Literal{token.text};
  if (token.kind != Token::Kind::number && !(is_name && text::is_one_of(token.text, {"inf", "nan"})))
    return std::nullopt;
  if (const auto integer = text::to_integer<std::int64_t>(token.text)) return *integer;
  if (const std::optional<double> real = text::to_real(token.text)) return *real;
  fail(token, fmt::format("'{}' is no number", token.text));
}

}  // namespace fxpart

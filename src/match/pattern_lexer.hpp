#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fxpart/argument.hpp"

namespace fxpart {

struct Token {
  enum class Kind : std::uint8_t { name, number, string, symbol, end };

  Kind kind = Kind::end;
  /// Of a string, what is between the quotes.
  std::string text;
  std::size_t offset = 0;

  [[nodiscard]] bool is(std::string_view symbol) const { return kind == Kind::symbol && text == symbol; }
};

/// Text in the syntax of patterns, which expressions and guards share.
struct Script {
  /// Throws PatternError.
  explicit Script(std::string_view source);

  std::string text;
  /// The last is `end`.
  std::vector<Token> tokens;
};

/// A position in a script, and the steps that a parser takes from there. Refusals are PatternErrors.
class TokenCursor {
 public:
  explicit TokenCursor(std::shared_ptr<const Script> script, std::size_t position = 0)
      : script_(std::move(script)), position_(position) {}

  [[nodiscard]] const std::shared_ptr<const Script>& script() const { return script_; }
  [[nodiscard]] std::size_t position() const { return position_; }

  /// Past the last token, this is `end` again.
  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const;
  const Token& take();
  /// Takes the next token if it is that symbol, and says whether it was.
  bool accept(std::string_view symbol);
  /// The same, but refuses any other token as `expected(what)` does.
  void expect(std::string_view symbol, std::string_view what);
  /// The constant that the next token spells, if any. It refuses a broken number.
  [[nodiscard]] std::optional<Argument> peek_constant() const;

  /// Calls `item` for each comma-separated entry up to `close`.
  template <class Item>
  void until(std::string_view close, const Item& item) {
    while (!accept(close)) {
      item();
      if (!peek().is(close) && !accept(",")) expected(std::string("',' or '").append(close).append("'"));
    }
  }

  [[noreturn]] void fail(const Token& token, const std::string& cause) const;
  /// Fails at the next token, with "expected WHAT, found ...".
  [[noreturn]] void expected(std::string_view what) const;

 private:
  std::shared_ptr<const Script> script_;
  std::size_t position_;
};

}  // namespace fxpart

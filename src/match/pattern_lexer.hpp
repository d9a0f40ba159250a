#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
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

/// The last token is `end`. Throws PatternError.
std::vector<Token> tokenize(const std::string& pattern);

/// The constant that a token of `pattern` spells, if any. Throws PatternError for a broken number.
std::optional<Argument> constant_in(const Token& token, const std::string& pattern);

}  // namespace fxpart

#pragma once

// JSON as Python writes it, which may hold bare `Infinity` and `NaN`, and halves of surrogate pairs.

#include <iosfwd>
#include <span>
#include <string_view>

#include "fxpart/context.hpp"
#include "io/json_document.hpp"

namespace fxpart {

/// Fills an empty document. Throws InputError with the line, the column and the cause.
void parse_json(std::string_view text, JsonDocument& document);
JsonDocument parse_json(std::string_view text);

/// Fills an empty document without holding the text. False, with no reason given, unless that is strict JSON.
bool parse_strict_json(std::istream& stream, JsonDocument& document);

/// Throws as `parse_json` does, without keeping the document.
void check_json(std::string_view text, const Context& context);

/// Overwrites each escaped half of a surrogate pair that stands alone with U+FFFD. Says whether there was
/// one.
bool replace_lone_surrogates(std::span<char> text);

}  // namespace fxpart

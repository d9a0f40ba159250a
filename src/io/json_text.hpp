#pragma once

// JSON as Python writes it, which may hold bare `Infinity` and `NaN`, and halves of surrogate pairs.

#include <iosfwd>
#include <span>
#include <string_view>

#include "io/json_tree.hpp"

namespace fxpart {

/// Fills an empty tree. Throws InputError with the line, the column and the cause.
void parse_json(std::string_view text, JsonTree& tree);
JsonTree parse_json(std::string_view text);

/// Fills an empty tree without holding the text. False, with no reason given, unless that is strict JSON.
bool parse_strict_json(std::istream& stream, JsonTree& tree);

/// Throws as `parse_json` does, without keeping the document.
void check_json(std::string_view text, const Limits& limits);

/// Overwrites each escaped half of a surrogate pair that stands alone with U+FFFD. Says whether there was
/// one.
bool replace_lone_surrogates(std::span<char> text);

}  // namespace fxpart

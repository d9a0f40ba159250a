#pragma once

// JSON as Python writes it, which may hold bare `Infinity` and `NaN`, and halves of surrogate pairs.

#include <cstddef>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string_view>

namespace fxpart {

constexpr std::size_t deepest_json = 512;

/// Throws InputError with the line, the column and the cause. A key given twice is an error.
nlohmann::json parse_json(std::string_view text);

/// Throws as `parse_json` does, without building the document.
void check_json(std::string_view text);

/// Overwrites each escaped half of a surrogate pair that stands alone with U+FFFD. Says whether there was
/// one.
bool replace_lone_surrogates(std::span<char> text);

}  // namespace fxpart

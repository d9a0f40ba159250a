#include "io/json_field.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "fxpart/error.hpp"
#include "graph/text.hpp"

namespace fxpart {

bool JsonField::is_string() const { return value_->is_string(); }
bool JsonField::is_array() const { return value_->is_array(); }

JsonField JsonField::member(std::string_view key, const nlohmann::json& value) const {
  return JsonField(value, std::string(place_).append(place_.empty() ? "" : ".").append(key));
}

JsonField JsonField::operator[](std::string_view key) const {
  std::optional<JsonField> found = find(key);
  if (!found) refuse(fmt::format("expected the key \"{}\"", key));
  return std::move(*found);
}

std::optional<JsonField> JsonField::find(std::string_view key) const {
  if (!value_->is_object()) expected("an object");
  const auto found = value_->find(key);
  if (found == value_->end() || found->is_null()) return std::nullopt;
  return member(key, *found);
}

std::vector<std::pair<std::string_view, JsonField>> JsonField::members() const {
  if (!value_->is_object()) expected("an object");
  std::vector<std::pair<std::string_view, JsonField>> result;
  for (const auto& [key, value] : value_->get_ref<const nlohmann::json::object_t&>()) {
    result.emplace_back(key, member(key, value));
  }
  return result;
}

std::vector<JsonField> JsonField::items() const {
  if (!is_array()) expected("a list");
  std::vector<JsonField> result;
  result.reserve(value_->size());
  for (const nlohmann::json& item : *value_)
    result.emplace_back(item, fmt::format("{}[{}]", place_, result.size()));
  return result;
}

std::vector<JsonField> JsonField::items_of(std::string_view key) const {
  const std::optional<JsonField> found = find(key);
  if (!found) return {};
  return found->is_array() ? found->items() : std::vector{*found};
}

std::string_view JsonField::string() const {
  if (!is_string()) expected("a string");
  return value_->get_ref<const std::string&>();
}

std::string_view JsonField::string_of(std::string_view key) const {
  const std::optional<JsonField> found = find(key);
  return found ? found->string() : std::string_view();
}

std::vector<std::string> JsonField::strings_of(std::string_view key) const {
  std::vector<std::string> result;
  for (const JsonField& item : items_of(key)) result.emplace_back(item.string());
  return result;
}

std::int64_t JsonField::integer() const {
  // Some tools write 4 as 4.0.
  constexpr double exact_limit = 0x1p53;
  if (value_->is_number_float()) {
    const auto real = value_->get<double>();
    if (std::trunc(real) == real && std::abs(real) <= exact_limit) return static_cast<std::int64_t>(real);
  }
  const bool too_large =
      value_->is_number_unsigned() && value_->get<std::uint64_t>() > std::numeric_limits<std::int64_t>::max();
  if (!value_->is_number_integer() || too_large) expected("an integer of 64 bits");
  return value_->get<std::int64_t>();
}

bool JsonField::boolean() const {
  if (!value_->is_boolean()) expected("true or false");
  return value_->get<bool>();
}

void JsonField::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const auto& [key, value] : members()) {
    if (key == "description" || key == "$schema" || text::is_one_of(key, keys)) continue;
    const std::vector<std::string> known(keys.begin(), keys.end());
    value.refuse(fmt::format("unknown key; expected one of {}{}", fmt::join(known, ", "),
                             text::did_you_mean(key, known)));
  }
}

void JsonField::check_format(std::string_view format, std::int64_t newest_version) const {
  if (const auto given = find("format"); given && given->string() != format) {
    given->expected(fmt::format("\"{}\"", format));
  }
  const auto version = find("version");
  if (!version) return;
  if (version->integer() < 1) version->expected("a version from 1 up");
  if (version->integer() > newest_version) {
    throw InputError(
        InputError::Kind::newer_version, version->place(),
        fmt::format("version {} of {} is newer than this fxpart reads (up to {}); upgrade fxpart",
                    version->integer(), format, newest_version));
  }
}

void JsonField::expected(std::string_view what) const {
  constexpr std::size_t most_shown = 60;
  std::string found = value_->dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
  if (found.size() > most_shown) found.replace(most_shown, text::npos, "...");
  refuse(fmt::format("expected {}, found {}", what, found));
}

void JsonField::refuse(std::string cause) const {
  throw InputError(InputError::Kind::invalid, place_.empty() ? "top level" : place_, std::move(cause));
}

}  // namespace fxpart

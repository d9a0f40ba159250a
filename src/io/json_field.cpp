#include "io/json_field.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "fxpart/error.hpp"
#include "support/text.hpp"

namespace fxpart {

JsonField::Type JsonField::type() const {
  if (value_->is_string()) return Type::string;
  if (value_->is_array()) return Type::array;
  if (value_->is_object()) return Type::object;
  if (value_->is_boolean()) return Type::boolean;
  if (value_->is_number_float()) return Type::real;
  if (value_->is_number_unsigned() && !std::in_range<std::int64_t>(value_->get<std::uint64_t>()))
    return Type::huge_integer;
  return value_->is_number() ? Type::integer : Type::null;
}

std::size_t JsonField::size() const { return value_->is_structured() ? value_->size() : 0; }

JsonField JsonField::inner(std::size_t position) const {
  if (value_->is_array()) return {*document_, (*value_)[position]};
  const auto& members = value_->get_ref<const nlohmann::ordered_json::object_t&>();
  const auto& [key, member] = members.begin()[static_cast<std::ptrdiff_t>(position)];
  return {*document_, member, key};
}

JsonField::Values JsonField::members() const {
  if (!is_object()) expected("an object");
  return {{*this}, size()};
}

JsonField::Values JsonField::items() const {
  if (!is_array()) expected("a list");
  return {{*this}, size()};
}

std::optional<JsonField> JsonField::find(std::string_view key) const {
  if (!is_object()) expected("an object");
  for (const auto& [name, member] : value_->get_ref<const nlohmann::ordered_json::object_t&>()) {
    if (name == key && !member.is_null()) return JsonField(*document_, member, name);
  }
  return std::nullopt;
}

JsonField JsonField::operator[](std::string_view key) const {
  const std::optional<JsonField> found = find(key);
  if (found) return *found;
  check_spelling({key});
  refuse(fmt::format("expected the key \"{}\"", key));
}

JsonField::Values JsonField::items_of(std::string_view key) const {
  const std::optional<JsonField> found = find(key);
  if (!found) return {{*this}, 0};
  return found->is_array() ? found->items() : Values({.owner = *found, .is_alone = true}, 1);
}

std::string_view JsonField::string() const {
  if (!is_string()) expected("a string");
  return value_->get_ref<const std::string&>();
}

std::string JsonField::digits() const { return std::to_string(value_->get<std::uint64_t>()); }

double JsonField::real() const {
  if (!value_->is_number()) expected("a number");
  return value_->get<double>();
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
  if (type() == Type::real && std::trunc(real()) == real() && std::abs(real()) <= exact_limit)
    return static_cast<std::int64_t>(real());
  if (type() != Type::integer) expected("an integer of 64 bits");
  return value_->get<std::int64_t>();
}

bool JsonField::boolean() const {
  if (type() != Type::boolean) expected("true or false");
  return value_->get<bool>();
}

void JsonField::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const JsonField& member : members()) {
    if (text::is_one_of(member.key(), {"description", "$schema"}) || text::is_one_of(member.key(), keys))
      continue;
    const std::vector<std::string> known(keys.begin(), keys.end());
    member.refuse(fmt::format("unknown key; expected one of {}{}", fmt::join(known, ", "),
                              text::did_you_mean(member.key(), known)));
  }
}

void JsonField::check_spelling(std::initializer_list<std::string_view> keys) const {
  for (const JsonField& member : members()) {
    const std::string_view key = member.key();
    if (std::ranges::all_of(key, [](char c) { return text::is_lower(c) || c == '_'; })) continue;
    for (const std::string_view known : keys) {
      if (std::ranges::equal(text::trim(key), known, {}, text::to_lower))
        member.refuse(fmt::format("the key must be spelled \"{}\", in lower case and without spaces", known));
    }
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

void JsonField::show(std::string& text, std::size_t most) const {
  const auto quoted = [&](std::string_view raw) {
    return nlohmann::json(raw.substr(0, most))
        .dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
  };
  if (is_array() || is_object()) {
    text += is_array() ? '[' : '{';
    for (std::size_t i = 0; i < size(); ++i) {
      if (text.size() > most) return;
      text += i > 0 ? "," : "";
      if (is_object()) text += quoted(inner(i).key()) + ':';
      inner(i).show(text, most);
    }
    text += is_array() ? ']' : '}';
  } else if (is_string()) {
    text += quoted(string());
  } else if (type() == Type::boolean) {
    text += boolean() ? "true" : "false";
  } else if (type() == Type::integer) {
    text += std::to_string(integer());
  } else {
    text += type() == Type::null ? "null" : fmt::format("{}", real());
  }
}

void JsonField::expected(std::string_view what) const {
  constexpr std::size_t most_shown = 60;
  std::string found;
  show(found, most_shown);
  if (found.size() > most_shown) found.erase(most_shown).append("...");
  refuse(fmt::format("expected {}, found {}", what, found));
}

void JsonField::refuse(std::string cause) const {
  const std::string where = place();
  throw InputError(InputError::Kind::invalid, where.empty() ? "top level" : where, std::move(cause));
}

}  // namespace fxpart

#include "io/json_value.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <type_traits>

namespace fxpart {
namespace {

/// A nlohmann::json that holds a scalar is safe to destroy.
void append_scalar(std::string& text, const nlohmann::json& scalar, bool ensure_ascii) {
  text += scalar.dump(-1, ' ', ensure_ascii, nlohmann::json::error_handler_t::replace);
}

}  // namespace

void append_json_string(std::string& text, std::string_view value, bool ensure_ascii) {
  // Setting up nlohmann's serializer costs more than most strings, which need no escape.
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (!std::ranges::all_of(value, is_plain)) return append_scalar(text, value, ensure_ascii);
  text.append(1, '"').append(value).append(1, '"');
}

JsonValue::JsonValue(std::initializer_list<std::pair<const char*, JsonValue>> members)
    : value_(Members(members.begin(), members.end())) {}

JsonValue JsonValue::array(std::initializer_list<JsonValue> items) {
  JsonValue list;
  list.value_ = Items(items);
  return list;
}

JsonValue JsonValue::object() {
  JsonValue empty;
  empty.value_ = Members();
  return empty;
}

JsonValue& JsonValue::operator[](std::string_view key) {
  if (std::holds_alternative<std::nullptr_t>(value_)) value_ = Members();
  auto& members = std::get<Members>(value_);
  const auto found = std::ranges::find(members, key, &Members::value_type::first);
  return found != members.end() ? found->second : members.emplace_back(key, JsonValue()).second;
}

void JsonValue::add(std::string key, JsonValue value) {
  std::get<Members>(value_).emplace_back(std::move(key), std::move(value));
}

void JsonValue::push_back(JsonValue item) {
  if (std::holds_alternative<std::nullptr_t>(value_)) value_ = Items();
  std::get<Items>(value_).push_back(std::move(item));
}

std::string JsonValue::dump(bool ensure_ascii, const Cancellation& cancellation) const {
  std::string text;
  append_to(text, ensure_ascii, cancellation);
  return text;
}

void JsonValue::append_to(std::string& text, bool ensure_ascii, const Cancellation& cancellation) const {
  const auto append = [&]<class Held>(const Held& held) {
    if constexpr (std::is_same_v<Held, Items>) {
      text += '[';
      for (const JsonValue& item : held) {
        if (&item != held.data()) text += ',';
        item.append_to(text, ensure_ascii, cancellation);
      }
      text += ']';
    } else if constexpr (std::is_same_v<Held, Members>) {
      cancellation.poll();
      text += '{';
      for (const auto& member : held) {
        if (&member != held.data()) text += ',';
        append_json_string(text, member.first, ensure_ascii);
        text += ':';
        member.second.append_to(text, ensure_ascii, cancellation);
      }
      text += '}';
    } else if constexpr (std::is_same_v<Held, std::string>) {
      append_json_string(text, held, ensure_ascii);
    } else if constexpr (std::is_same_v<Held, std::int64_t> || std::is_same_v<Held, std::uint64_t>) {
      text += std::to_string(held);
    } else {
      append_scalar(text, held, ensure_ascii);
    }
  };
  std::visit(append, value_);
}

}  // namespace fxpart

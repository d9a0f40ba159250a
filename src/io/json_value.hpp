#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "fxpart/cancellation.hpp"

namespace fxpart {

/// Appends `value` in quotes. Bytes that are not UTF-8 become U+FFFD.
void append_json_string(std::string& text, std::string_view value, bool ensure_ascii);

/// A JSON value to be written, with its members in the order added. The destructor of a nlohmann::json list
/// or object allocates, and so ends the process once memory has run out; this one's does not.
class JsonValue {
 public:
  using Items = std::vector<JsonValue>;
  /// A type of its own, since libstdc++ 12 crashes when copying throws in a variant of only scalars, strings
  /// and vectors.
  struct Members : std::vector<std::pair<std::string, JsonValue>> {
    using vector::vector;
  };

  JsonValue() = default;
  JsonValue(std::nullptr_t /*null*/) {}
  JsonValue(bool value) : value_(value) {}
  JsonValue(double value) : value_(value) {}
  template <std::signed_integral Number>
  JsonValue(Number value) : value_(std::int64_t{value}) {}
  template <std::unsigned_integral Number>
  JsonValue(Number value) : value_(std::uint64_t{value}) {}
  JsonValue(std::string text) : value_(std::move(text)) {}
  JsonValue(std::string_view text) : JsonValue(std::string(text)) {}
  JsonValue(const char* text) : JsonValue(std::string(text)) {}
  template <class Item>
  JsonValue(const std::vector<Item>& items) : value_(Items(items.begin(), items.end())) {}
  /// An object: `{{"name", "x"}, {"size", 4}}`.
  JsonValue(std::initializer_list<std::pair<const char*, JsonValue>> members);

  static JsonValue array(std::initializer_list<JsonValue> items = {});
  static JsonValue object();

  /// Adds the member if it is absent, and makes an object of null. The next addition invalidates the result.
  JsonValue& operator[](std::string_view key);
  /// Adds a member whose key is known to be new, without a search.
  void add(std::string key, JsonValue value);
  /// Makes a list of null.
  void push_back(JsonValue item);

  /// These are for lists.
  [[nodiscard]] std::size_t size() const { return std::get<Items>(value_).size(); }
  JsonValue& back() { return std::get<Items>(value_).back(); }

  /// Null unless it is a string.
  std::string* if_string() { return std::get_if<std::string>(&value_); }

  /// On one line. Bytes that are not UTF-8 become U+FFFD.
  [[nodiscard]] std::string dump(bool ensure_ascii = false, const Cancellation& cancellation = {}) const;

 private:
  void append_to(std::string& text, bool ensure_ascii, const Cancellation& cancellation) const;

  std::variant<std::nullptr_t, bool, std::int64_t, std::uint64_t, double, std::string, Items, Members> value_;
};

}  // namespace fxpart

#pragma once

#include <cstdint>
#include <initializer_list>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace fxpart {

/// A value in a JSON document that knows its place. Each accessor throws an InputError that names the
/// place, what was expected and what was found.
class JsonField {
 public:
  explicit JsonField(const nlohmann::json& value, std::string place = {})
      : value_(&value), place_(std::move(place)) {}

  [[nodiscard]] const nlohmann::json& json() const { return *value_; }
  [[nodiscard]] const std::string& place() const { return place_; }
  [[nodiscard]] bool is_string() const;
  [[nodiscard]] bool is_array() const;

  /// A member that must be there.
  JsonField operator[](std::string_view key) const;
  /// A member that may be absent or null.
  [[nodiscard]] std::optional<JsonField> find(std::string_view key) const;
  [[nodiscard]] std::vector<std::pair<std::string_view, JsonField>> members() const;
  [[nodiscard]] std::vector<JsonField> items() const;
  /// The items of a member that may be absent. A lone value counts as a list of one.
  [[nodiscard]] std::vector<JsonField> items_of(std::string_view key) const;

  [[nodiscard]] std::string_view string() const;
  /// The member's text, or nothing if it is absent.
  [[nodiscard]] std::string_view string_of(std::string_view key) const;
  [[nodiscard]] std::vector<std::string> strings_of(std::string_view key) const;
  [[nodiscard]] std::int64_t integer() const;
  [[nodiscard]] bool boolean() const;

  /// Refuses other keys, so that a misspelled one is not silently ignored. `description` is always allowed.
  void allow_only(std::initializer_list<std::string_view> keys) const;
  /// Checks the optional `format` and `version` keys that head each of fxpart's own files.
  void check_format(std::string_view format, std::int64_t newest_version) const;

  [[noreturn]] void expected(std::string_view what) const;
  [[noreturn]] void refuse(std::string cause) const;

 private:
  [[nodiscard]] JsonField member(std::string_view key, const nlohmann::json& value) const;

  const nlohmann::json* value_;
  std::string place_;
};

}  // namespace fxpart

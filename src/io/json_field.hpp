#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/json_document.hpp"

namespace fxpart {

/// A value in a JsonDocument. Each accessor throws an InputError that names the place, what was expected and
/// what was found.
class JsonField {
 public:
  /// A `huge_integer` needs all 64 bits without its sign.
  enum class Type : std::uint8_t { null, boolean, integer, real, huge_integer, string, array, object };
  class Values;

  JsonField(const JsonDocument& document, const nlohmann::ordered_json& value, std::string_view key = {})
      : document_(&document), value_(&value), key_(key) {}

  /// Such as `nodes[3].args`. Empty for the root.
  [[nodiscard]] std::string place() const { return document_->place_of(*value_); }
  /// Empty unless it is a member of an object.
  [[nodiscard]] std::string_view key() const { return key_; }
  [[nodiscard]] Type type() const;
  [[nodiscard]] bool is_string() const { return type() == Type::string; }
  [[nodiscard]] bool is_array() const { return type() == Type::array; }
  [[nodiscard]] bool is_object() const { return type() == Type::object; }
  /// How many items or members it has.
  [[nodiscard]] std::size_t size() const;

  /// A member that must be there.
  JsonField operator[](std::string_view key) const;
  /// A member that may be absent or null.
  [[nodiscard]] std::optional<JsonField> find(std::string_view key) const;
  /// In the order of the text.
  [[nodiscard]] Values members() const;
  [[nodiscard]] Values items() const;
  /// The items of a member that may be absent. A lone value counts as a list of one.
  [[nodiscard]] Values items_of(std::string_view key) const;

  [[nodiscard]] std::string_view string() const;
  /// The member's text, or nothing if it is absent.
  [[nodiscard]] std::string_view string_of(std::string_view key) const;
  [[nodiscard]] std::vector<std::string> strings_of(std::string_view key) const;
  [[nodiscard]] std::int64_t integer() const;
  /// The digits of a `huge_integer`.
  [[nodiscard]] std::string digits() const;
  [[nodiscard]] double real() const;
  [[nodiscard]] bool boolean() const;

  /// Refuses other keys, so that a misspelled one is not silently ignored. `description` is always allowed.
  void allow_only(std::initializer_list<std::string_view> keys) const;
  /// Lets other keys pass, unless one differs from these only by letter case or spaces.
  void check_spelling(std::initializer_list<std::string_view> keys) const;
  /// Checks the optional `format` and `version` keys that head each of fxpart's own files.
  void check_format(std::string_view format, std::int64_t newest_version) const;

  [[noreturn]] void expected(std::string_view what) const;
  [[noreturn]] void refuse(std::string cause) const;

 private:
  /// The item or member at that position.
  [[nodiscard]] JsonField inner(std::size_t position) const;
  /// Appends it as JSON, and stops soon after `text` has `most` bytes.
  void show(std::string& text, std::size_t most) const;

  const JsonDocument* document_;
  const nlohmann::ordered_json* value_;
  std::string_view key_;
};

/// The values within a list or object, or one value alone.
class JsonField::Values {
 public:
  struct Iterator {
    JsonField owner;
    bool is_alone = false;
    std::size_t position = 0;

    JsonField operator*() const { return is_alone ? owner : owner.inner(position); }
    Iterator& operator++() {
      ++position;
      return *this;
    }
    bool operator==(std::size_t end) const { return position == end; }
  };

  Values(Iterator first, std::size_t size) : first_(first), size_(size) {}
  [[nodiscard]] Iterator begin() const { return first_; }
  [[nodiscard]] std::size_t end() const { return size_; }

 private:
  Iterator first_;
  std::size_t size_;
};

}  // namespace fxpart

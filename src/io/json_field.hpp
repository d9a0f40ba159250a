#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/json_tree.hpp"

namespace fxpart {

/// A value in a JsonTree. Each accessor throws an InputError that names the place, what was expected and what
/// was found.
class JsonField {
 public:
  using Type = JsonTree::Type;
  class Values;

  JsonField(const JsonTree& tree, std::size_t index) : tree_(&tree), index_(index) {}

  /// Such as `nodes[3].args`. Empty for the root.
  [[nodiscard]] std::string place() const;
  [[nodiscard]] bool is_root() const { return index_ == 0; }
  [[nodiscard]] JsonField parent() const { return {*tree_, value().parent}; }
  /// Empty unless it is a member of an object.
  [[nodiscard]] std::string_view key() const { return (*tree_)[value().key]; }
  [[nodiscard]] Type type() const { return value().type; }
  [[nodiscard]] bool is_string() const { return type() == Type::string; }
  [[nodiscard]] bool is_array() const { return type() == Type::array; }
  [[nodiscard]] bool is_object() const { return type() == Type::object; }
  /// How many items or members it has.
  [[nodiscard]] std::size_t size() const { return value().size; }

  /// A member that must be there.
  JsonField operator[](std::string_view key) const;
  /// A member that may be absent or null.
  [[nodiscard]] std::optional<JsonField> find(std::string_view key) const;
  /// In the order of the text.
  [[nodiscard]] Values members() const;
  [[nodiscard]] Values items() const;
  /// The items of a member that may be absent. A lone value counts as a list of one.
  [[nodiscard]] Values items_of(std::string_view key) const;

  [[nodiscard]] std::string_view string() const {
    if (!is_string()) expected("a string");
    return (*tree_)[value().text];
  }
  /// The member's text, or nothing if it is absent.
  [[nodiscard]] std::string_view string_of(std::string_view key) const;
  [[nodiscard]] std::vector<std::string> strings_of(std::string_view key) const;
  [[nodiscard]] std::int64_t integer() const;
  [[nodiscard]] double real() const { return value().real; }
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
  [[nodiscard]] const JsonTree::Value& value() const { return (*tree_)[index_]; }
  /// Appends it as JSON, and stops soon after `text` has `most` bytes.
  void show(std::string& text, std::size_t most) const;

  const JsonTree* tree_;
  std::size_t index_;
};

/// Neighbouring values.
class JsonField::Values {
 public:
  struct Iterator {
    JsonField field;

    const JsonField& operator*() const { return field; }
    Iterator& operator++() { return field.index_ = field.value().end, *this; }
    bool operator==(std::size_t end) const { return field.index_ == end; }
  };

  Values(JsonField first, std::size_t end) : first_(first), end_(end) {}
  [[nodiscard]] Iterator begin() const { return {first_}; }
  [[nodiscard]] std::size_t end() const { return end_; }

 private:
  JsonField first_;
  std::size_t end_;
};

inline JsonField::Values JsonField::members() const {
  if (!is_object()) expected("an object");
  return {{*tree_, index_ + 1}, value().end};
}

inline JsonField::Values JsonField::items() const {
  if (!is_array()) expected("a list");
  return {{*tree_, index_ + 1}, value().end};
}

inline std::optional<JsonField> JsonField::find(std::string_view key) const {
  for (const JsonField& member : members()) {
    if (member.key() == key && member.type() != Type::null) return member;
  }
  return std::nullopt;
}

}  // namespace fxpart

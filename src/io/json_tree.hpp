#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/limits.hpp"

namespace fxpart {

class JsonField;

/// A JSON document as one run of values, each followed by those inside it. Unlike a nlohmann::json, it
/// allocates nothing for each value, and can hand a long list over item by item.
class JsonTree {
 public:
  enum class Type : std::uint8_t { null, boolean, integer, real, huge_integer, string, array, object };

  /// A run of the tree's own text.
  struct Text {
    std::size_t offset = 0;
    std::size_t size = 0;
  };

  struct Value {
    Type type = Type::null;
    /// Its items are handed over, and not kept.
    bool is_streamed = false;
    std::size_t parent = 0;
    /// Among the parent's values.
    std::size_t position = 0;
    /// The index past all that it holds.
    std::size_t end = 0;
    /// How many values it holds directly.
    std::size_t size = 0;
    Text key{};
    Text text{};
    std::int64_t integer = 0;
    double real = 0;
  };

  /// Asked about each list and object as it opens, and then given each finished value in those that it wants.
  struct Stream {
    std::function<bool(const JsonField&)> wants;
    std::function<void(const JsonField&)> take;
  };

  explicit JsonTree(const Limits& limits = {}, Stream stream = {});
  /// Throws InputError if it nests too deep.
  explicit JsonTree(const nlohmann::json& json);

  [[nodiscard]] JsonField root() const;
  const Value& operator[](std::size_t index) const { return values_[index]; }
  std::string_view operator[](Text text) const { return {text_.data() + text.offset, text.size}; }
  [[nodiscard]] bool is_open() const { return !open_.empty(); }
  [[nodiscard]] bool is_finished() const { return !values_.empty() && open_.empty(); }

  /// These build it, in the order of the text. They throw InputError past the depth, or at a repeated key.
  void key(std::string_view name) { key_ = keep(name); }
  void add_null() { finish(start(Type::null)); }
  void add_boolean(bool value) { add_integer(value ? 1 : 0, Type::boolean); }
  void add_integer(std::int64_t value, Type type = Type::integer);
  void add_unsigned(std::uint64_t value);
  void add_real(double value, Type type = Type::real);
  void add_string(std::string_view value);
  void open(Type type);
  void close();

 private:
  Text keep(std::string_view text);
  std::size_t start(Type type);
  void finish(std::size_t index);
  void check_keys(std::size_t object);
  void add(const nlohmann::json& json);

  std::size_t deepest_;
  Stream stream_;
  std::vector<Value> values_;
  std::string text_;
  /// The lists and objects not yet closed.
  std::vector<std::size_t> open_;
  Text key_;
  std::vector<std::pair<std::string_view, std::size_t>> sorted_keys_;
};

/// The depth that the limits allow. Readers recurse once a level, so there is a ceiling.
std::size_t deepest_json(const Limits& limits);
[[noreturn]] void refuse_json_depth(std::string place, std::size_t deepest);

}  // namespace fxpart

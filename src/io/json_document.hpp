#pragma once

#include <cstddef>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/cancellation.hpp"
#include "fxpart/limits.hpp"

namespace fxpart {

class JsonField;

/// Builds and owns a nlohmann::ordered_json. Beyond what nlohmann_json's own parser does, it refuses repeated
/// keys and deep nesting, can hand a long list over item by item, and can be destroyed when memory has run
/// out.
class JsonDocument {
 public:
  /// A list or object that is not yet closed.
  struct Level {
    /// Empty unless it is a member of an object.
    std::string key;
    bool is_object = false;
    /// Its items are handed over, and not kept.
    bool is_streamed = false;
    /// How many of its values are finished.
    std::size_t size = 0;
  };

  struct Stream {
    /// Asked as each list opens. That list is the last of the levels, and the root is the first.
    std::function<bool(std::span<const Level>)> wants;
    /// Given each item of a wanted list.
    std::function<void(const JsonField&)> take;
  };

  explicit JsonDocument(const Limits& limits = {}, Stream stream = {}, Cancellation cancellation = {});
  /// Throws InputError if it nests too deep.
  explicit JsonDocument(const nlohmann::json& json);
  JsonDocument(JsonDocument&& other) noexcept;
  JsonDocument& operator=(JsonDocument&&) = delete;
  ~JsonDocument();

  [[nodiscard]] bool is_open() const { return !open_.empty(); }
  [[nodiscard]] bool is_finished() const;
  /// The value finished last, which in the end is the whole document.
  [[nodiscard]] JsonField root() const;
  /// Such as `nodes[3].args`, for a value within `root()`. It is found by a search, so keep this for errors.
  [[nodiscard]] std::string place_of(const nlohmann::ordered_json& value) const;

  /// These build it, in the order of the text. They throw InputError past the depth, or at a repeated key.
  void key(std::string_view name) { key_ = name; }
  /// Takes a scalar.
  void add(nlohmann::ordered_json value);
  void open(bool is_object);
  void close();

 private:
  struct Entry;

  /// The place of the innermost open level's current value, given its key.
  [[nodiscard]] std::string open_place(std::string_view key) const;
  void finish_value();
  void check_keys();
  void add_copy(const nlohmann::json& json);

  std::size_t deepest_;
  Stream stream_;
  Cancellation cancellation_;
  std::vector<Level> open_;
  /// The finished values of all open levels. Each level takes its own when it closes.
  std::vector<Entry> finished_;
  std::string key_;
  std::vector<std::string_view> sorted_keys_;
};

[[noreturn]] void refuse_json_depth(std::string place, std::size_t deepest);

}  // namespace fxpart

#pragma once

// JSON that is cut into its parts but not interpreted, so that all but the parts that change can be written
// back letter for letter.

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace fxpart {

struct RawJson {
  /// Cuts a list or an object, and those in it, down to `depth` levels. The text must lie within a
  /// PaddedText, which must outlive the result. Throws InputError.
  static RawJson cut(std::string_view json, int depth);

  /// Empty if there is no such member, as is then every member of the result.
  const RawJson& operator[](std::string_view name) const;
  /// Whether it is there and is not null.
  explicit operator bool() const { return !text.empty() && text != "null"; }
  /// The content of a string. Empty for anything else.
  [[nodiscard]] std::string string() const;
  /// The only member of one of PyTorch's unions. Empty if there is none.
  [[nodiscard]] const RawJson& choice() const;

  /// If it is a member of an object.
  std::string key{};
  std::string_view text{};
  std::vector<RawJson> parts{};
};

/// Writes JSON with Python's separators, which the reader's fast path looks for.
class JsonOutput {
 public:
  struct Patch {
    std::string_view key;
    std::function<void()> write;
  };

  JsonOutput& raw(std::string_view json) {
    own_.append(json);
    return *this;
  }
  /// As `raw`, for a whole value that outlives this object. It is not copied.
  void borrow(std::string_view json) { loans_.emplace_back(own_.size(), json); }
  /// In quotes, and in ASCII.
  JsonOutput& string(std::string_view content);
  /// Starts the next item of the list, or member of the object, that is open.
  JsonOutput& item();
  JsonOutput& member(std::string_view key) { return item().string(key).raw(": "); }
  /// Copies `object`. Each of its members that has a patch gets what the patch writes.
  void patched(const RawJson& object, std::initializer_list<Patch> patches);

  template <class Items, class Write>
  JsonOutput& list(const Items& items, const Write& write) {
    raw("[");
    for (const auto& each : items) {
      item();
      write(each);
    }
    return raw("]");
  }

  /// All that has been written, in order.
  [[nodiscard]] std::vector<std::string_view> parts() const;
  [[nodiscard]] std::string text() const;

 private:
  std::string own_;
  /// Each with its offset in `own_`.
  std::vector<std::pair<std::size_t, std::string_view>> loans_;
};

}  // namespace fxpart

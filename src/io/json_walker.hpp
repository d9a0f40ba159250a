#pragma once

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <deque>
#include <limits>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fxpart/context.hpp"
#include "fxpart/error.hpp"
#include "io/bytes.hpp"
#include "io/json_text.hpp"
#include "support/name_map.hpp"
#include "support/text.hpp"

namespace fxpart {

/// Reads JSON with simdjson's On-Demand parser, which checks only what it is asked for. The walker therefore
/// checks what it skips, bounds the depth, and knows the path to the value in hand.
class JsonWalker {
 public:
  using Json = simdjson::ondemand::value;

  JsonWalker(const Limits& limits, Cancellation cancellation)
      : deepest_(limits.json_depth), cancellation_(std::move(cancellation)) {}

  /// Calls `read(document)`, and turns simdjson's errors into ours. `json` must lie within a PaddedText.
  template <class Read>
  void read_document(simdjson::ondemand::parser& parser, std::string_view json, const Read& read) {
    static_assert(PaddedText::padding >= simdjson::SIMDJSON_PADDING);
    steps_.clear();
    try {
      simdjson::ondemand::document root =
          parser.iterate(json.data(), json.size(), json.size() + PaddedText::padding);
      read(root);
    } catch (const simdjson::simdjson_error& error) {
      if (error.error() == simdjson::MEMALLOC) throw std::bad_alloc();
      throw InputError(InputError::Kind::malformed, path(), fmt::format("malformed JSON: {}", error.what()));
    }
  }

  void expect_end(simdjson::ondemand::document& root) const {
    if (root.current_location().error() != simdjson::OUT_OF_BOUNDS) expected("the end of the text");
  }

  [[noreturn]] void expected(std::string_view what) const {
    throw InputError(InputError::Kind::invalid, path(), fmt::format("expected {}", what));
  }

  [[nodiscard]] std::string path() const {
    std::string path;
    for (const Step& step : steps_) {
      path += step.key.empty() ? fmt::format("[{}]", step.index)
                               : fmt::format("{}{}", path.empty() ? "" : ".", step.key);
    }
    return path;
  }

  static char first_character(Json& value) { return *value.raw_json_token().data(); }

  /// Calls `read(key, value)` for each member that is not null. A member for which it returns false is
  /// skipped.
  template <class Read>
  void members(Json& value, const Read& read) {
    simdjson::ondemand::object object;
    if (value.get_object().get(object) != simdjson::SUCCESS) expected("an object");
    members(object, read);
  }

  template <class Read>
  void members(simdjson::ondemand::object& object, const Read& read) {
    enter();
    for (auto result : object) {
      auto field = unwrap<simdjson::ondemand::field>(std::move(result));
      const std::string_view key = steps_.back().key = key_of(field);
      Json& member = field.value();
      if (first_character(member) == 'n' || !read(key, member)) skip(member);
    }
    steps_.pop_back();
  }

  template <class Read>
  void items(Json& value, const Read& read) {
    simdjson::ondemand::array array;
    if (value.get_array().get(array) != simdjson::SUCCESS) expected("a list");
    enter();
    for (auto result : array) {
      auto item = unwrap<Json>(result);
      if (++items_read_ % items_between_polls == 0) cancellation_.poll();
      read(item);
      ++steps_.back().index;
    }
    steps_.pop_back();
  }

  /// Valid while the text and the walker live. Only a string with escapes is copied, and only once.
  std::string_view string(Json& value) {
    const std::string_view raw = between_quotes(value);
    if (raw.find('\\') == text::npos) return raw;
    const auto unescape = [&] {
      std::string_view text;
      if (value.get_string().get(text) != simdjson::SUCCESS) expected("a string with valid escapes");
      return std::pair(raw, std::string_view(copies_.emplace_back(text)));
    };
    return unescaped_.find_or_add(raw, unescape).second;
  }

  bool boolean(Json& value) const {
    bool result = false;
    if (value.get_bool().get(result) != simdjson::SUCCESS) expected("true or false");
    return result;
  }

  std::int64_t integer(Json& value) const {
    std::int64_t result = 0;
    if (value.get_int64().get(result) == simdjson::SUCCESS) return result;
    // A tool that holds numbers as doubles writes 2 as 2.0, and rounds the largest integer up.
    constexpr double limit = 0x1p63;
    double rounded = 0;
    if (value.get_double().get(rounded) != simdjson::SUCCESS || std::trunc(rounded) != rounded ||
        std::abs(rounded) > limit) {
      expected("an integer");
    }
    return rounded == limit ? std::numeric_limits<std::int64_t>::max() : static_cast<std::int64_t>(rounded);
  }

  /// Takes `Infinity`, `-Infinity` and `NaN` too, bare or quoted.
  double real(Json& value) {
    double result = 0;
    if (value.get_double().get(result) == simdjson::SUCCESS) return result;
    const std::string_view word =
        first_character(value) == '"' ? string(value) : text::trim(value.raw_json_token());
    if (word == "NaN") return std::numeric_limits<double>::quiet_NaN();
    if (word != "Infinity" && word != "-Infinity") expected("a number");
    return (word == "Infinity" ? 1 : -1) * std::numeric_limits<double>::infinity();
  }

  void skip(Json& value) {
    switch (first_character(value)) {
      case '{':
        return members(value, [](std::string_view /*key*/, Json& /*member*/) { return false; });
      case '[':
        return items(value, [this](Json& item) { skip(item); });
      case '"':
        return check_escapes(between_quotes(value));
      case 't':
      case 'f':
        boolean(value);
        return;
      case 'n':
        if (text::trim(value.raw_json_token()) != "null") expected("null");
        return;
      default:
        real(value);
    }
  }

 private:
  struct Step {
    std::string_view key;
    std::size_t index = 0;
  };

  template <class T>
  static T unwrap(simdjson::simdjson_result<T> result) {
    T value;
    if (const auto error = std::move(result).get(value)) throw simdjson::simdjson_error(error);
    return value;
  }

  /// simdjson has already found the closing quote, and checked for control characters and broken UTF-8.
  std::string_view between_quotes(Json& value) const {
    const std::string_view token = value.raw_json_token();
    const std::size_t close = token.rfind('"');
    if (!token.starts_with('"') || close == 0) expected("a string");
    return token.substr(1, close - 1);
  }

  /// JSON inside a string has megabytes of `\"` and no other escape. This passes over such text in blocks
  /// that the compiler vectorizes, and returns where the careful check must start.
  static std::size_t skip_escaped_quotes(std::string_view raw) {
    constexpr std::size_t block = 16;
    std::size_t at = 0;
    for (; at + block < raw.size(); at += block) {
      unsigned char has_other = 0;
      for (std::size_t i = 0; i < block; ++i) {
        has_other |= static_cast<unsigned char>(static_cast<int>(raw[at + i] == '\\') &
                                                static_cast<int>(raw[at + i + 1] != '"'));
      }
      if (has_other != 0) break;
    }
    return at;
  }

  void check_escapes(std::string_view raw) const {
    const auto is_hex = [](char c) {
      return text::is_digit(c) || (text::to_lower(c) >= 'a' && text::to_lower(c) <= 'f');
    };
    for (std::size_t at = skip_escaped_quotes(raw); at < raw.size(); ++at) {
      if (raw[at] != '\\') continue;
      if (raw[++at] == '"') continue;
      const std::string_view digits = raw.substr(at + 1, 4);
      const bool is_valid = raw[at] == 'u' ? digits.size() == 4 && std::ranges::all_of(digits, is_hex)
                                           : std::string_view("\\/bfnrt").find(raw[at]) != text::npos;
      if (!is_valid) expected("a string with valid escapes");
    }
  }

  void enter() {
    if (steps_.size() >= deepest_) refuse_json_depth(path(), deepest_);
    steps_.emplace_back();
  }

  /// Nearly every key is free of escapes, and needs no copy.
  std::string_view key_of(simdjson::ondemand::field& field) {
    const char* const start = field.key().raw();
    const char* end = start;
    while (*end != '"' && *end != '\\') ++end;
    if (*end == '"') return {start, end};
    return copies_.emplace_back(field.unescaped_key().value());
  }

  static constexpr std::size_t items_between_polls = 1024;

  std::size_t deepest_;
  Cancellation cancellation_;
  std::size_t items_read_ = 0;
  std::vector<Step> steps_;
  NameMap<std::string_view> unescaped_;
  /// simdjson overwrites its own copies when it parses the next document.
  std::deque<std::string> copies_;
};

}  // namespace fxpart

#include "io/json_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <vector>

#include "fxpart/error.hpp"
#include "graph/text.hpp"

namespace fxpart {
namespace {

using Kind = InputError::Kind;
using nlohmann::json;

/// Text that nlohmann_json accepts, with every character where it was, so that errors point at the original.
struct StrictText {
  std::string text;
  /// What the n-th number of the text really is, for those that were blanked to 0.
  std::map<std::size_t, double> non_finite;
};

std::size_t end_of_string(std::string_view text, std::size_t quote) {
  std::size_t at = quote + 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2U : 1U;
  return at + 1;
}

StrictText make_strict(std::string_view original) {
  StrictText strict{std::string(original), {}};
  replace_lone_surrogates(strict.text);
  std::size_t numbers = 0;
  for (std::size_t at = 0; at < original.size();) {
    if (original[at] == '"') {
      at = end_of_string(original, at);
      continue;
    }
    const std::string_view word = original.substr(at, original.find_first_of(" \t\r\n,:[]{}\"", at) - at);
    if (text::is_one_of(word, {"Infinity", "-Infinity", "NaN"})) {
      std::from_chars(word.data(), word.data() + word.size(), strict.non_finite[numbers++]);
      strict.text.replace(at, word.size(), fmt::format("{:<{}}", 0, word.size()));
    } else if (!word.empty() && (text::is_digit(word.front()) || word.front() == '-')) {
      ++numbers;
    }
    at += std::max<std::size_t>(word.size(), 1);
  }
  return strict;
}

std::string position(std::string_view text, std::size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return fmt::format("line {}, column {}", std::ranges::count(before, '\n') + 1,
                     text::width(before.substr(before.rfind('\n') + 1)) + 1);
}

/// nlohmann's message without its code, its own count of lines and the token read, which may be huge.
std::string explanation(std::string_view message) {
  const std::size_t dash = message.find(" - ");
  message.remove_prefix(dash != text::npos ? dash + 3 : message.find("] ") + 2);
  const std::size_t token = message.find("; last read: ");
  if (token == text::npos) return std::string(message.substr(0, 200));
  const std::size_t expected = message.rfind("'; expected ");
  std::string result(message.substr(0, token));
  if (result.find("UTF-8") != text::npos) result += "; save the file as UTF-8";
  return expected == text::npos ? result : result.append(message.substr(expected + 1));
}

/// Builds the document from SAX events, which lets it bound the depth and notice repeated keys.
class DocumentBuilder final : public json::json_sax_t {
 public:
  DocumentBuilder(const StrictText& strict, bool keep) : strict_(strict), keep_(keep) {}

  json take() { return std::move(root_); }

  bool null() override { return put(nullptr); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(number_integer_t value) override { return put_number(value); }
  bool number_unsigned(number_unsigned_t value) override { return put_number(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return put_number(value); }
  bool string(string_t& value) override { return put(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(json::object()); }
  bool start_array(std::size_t /*size*/) override { return open(json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    open_.back().key = name;
    if (open_.back().value.contains(name)) throw InputError(Kind::invalid, path(), "this key is given twice");
    return true;
  }

  bool parse_error(std::size_t offset, const std::string& /*token*/, const json::exception& error) override {
    const std::string_view text = strict_.text;
    const std::string place = position(text, std::max<std::size_t>(offset, 1) - 1);
    if (finished_)
      throw InputError(Kind::malformed, place, "malformed JSON: trailing text after the document");
    const bool is_in_last_word =
        std::ranges::all_of(text.substr(std::min(offset - 1, text.size())), text::is_word);
    if (is_in_last_word && !open_.empty()) {
      throw InputError(Kind::truncated, place,
                       "truncated: the JSON ends with a bracket or a string unclosed");
    }
    throw InputError(Kind::malformed, place, "malformed JSON: " + explanation(error.what()));
  }

 private:
  struct Open {
    json value;
    std::string key;
  };

  [[nodiscard]] std::string path() const {
    constexpr std::size_t most_shown = 8;
    std::string path;
    for (const Open& open : std::span(open_).first(std::min(open_.size(), most_shown))) {
      path += open.value.is_array() ? fmt::format("[{}]", open.value.size())
                                    : (path.empty() ? "" : ".") + open.key;
    }
    return open_.size() > most_shown ? path + "..." : path;
  }

  bool put(json value) {
    if (!keep_) value = nullptr;
    if (open_.empty()) {
      root_ = std::move(value);
      finished_ = true;
    } else if (open_.back().value.is_array()) {
      open_.back().value.push_back(std::move(value));
    } else {
      open_.back().value[open_.back().key] = std::move(value);
    }
    return true;
  }

  bool put_number(json value) {
    const auto real = strict_.non_finite.find(numbers_++);
    return put(real == strict_.non_finite.end() ? std::move(value) : json(real->second));
  }

  bool open(json container) {
    if (open_.size() == deepest_json) {
      throw InputError(Kind::malformed, path(),
                       fmt::format("the JSON is nested more than {} deep", deepest_json));
    }
    open_.push_back({std::move(container), {}});
    return true;
  }

  bool close() {
    json value = std::move(open_.back().value);
    open_.pop_back();
    return put(std::move(value));
  }

  const StrictText& strict_;
  bool keep_;
  std::vector<Open> open_;
  json root_;
  std::size_t numbers_ = 0;
  bool finished_ = false;
};

json read(std::string_view text, bool keep) {
  if (text::trim(text).empty()) throw InputError(Kind::empty, "", "the file is empty");
  // nlohmann_json would take a NUL for the end of the text.
  if (const std::size_t nul = text.find('\0'); nul != text::npos) {
    throw InputError(Kind::malformed, position(text, nul), "malformed JSON: a NUL byte");
  }
  const StrictText strict = make_strict(text);
  DocumentBuilder builder(strict, keep);
  json::sax_parse(strict.text, static_cast<json::json_sax_t*>(&builder));
  return builder.take();
}

}  // namespace

json parse_json(std::string_view text) { return read(text, /*keep=*/true); }

void check_json(std::string_view text) { read(text, /*keep=*/false); }

bool replace_lone_surrogates(std::span<char> text) {
  constexpr std::size_t escape_size = 6;
  const std::string_view view(text.data(), text.size());
  const auto half_at = [&](std::size_t at) {
    unsigned unit = 0;
    if (at + escape_size <= view.size() && view.substr(at, 2) == "\\u") {
      std::from_chars(view.data() + at + 2, view.data() + at + escape_size, unit, 16);
    }
    return unit >> 10U;
  };
  constexpr unsigned high = 0xD800U >> 10U;
  constexpr unsigned low = 0xDC00U >> 10U;
  bool replaced = false;
  for (std::size_t at = view.find('\\'); at != text::npos; at = view.find('\\', at + 2)) {
    if (half_at(at) == high && half_at(at + escape_size) == low) {
      at += escape_size;
    } else if (half_at(at) == high || half_at(at) == low) {
      std::ranges::copy(std::string_view("fffd"), text.data() + at + 2);
      replaced = true;
    }
  }
  return replaced;
}

}  // namespace fxpart

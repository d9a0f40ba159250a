#include "io/json_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <istream>
#include <map>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "fxpart/error.hpp"
#include "io/json_field.hpp"
#include "support/text.hpp"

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
      strict.non_finite[numbers++] = text::to_real(word).value_or(0);
      strict.text.replace(at, word.size(), fmt::format("{:<{}}", 0, word.size()));
    } else if (!word.empty() && (text::is_digit(word.front()) || word.front() == '-')) {
      ++numbers;
    }
    at += std::max<std::size_t>(word.size(), 1);
  }
  return strict;
}

std::string line_and_column(std::string_view text, std::size_t offset) {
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

/// What a person is likely to have meant by the text at which the parser stopped. Empty if nothing stands
/// out.
std::string_view likely_cause(std::string_view before, std::string_view rest) {
  constexpr auto causes = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"/", "JSON has no comments"},
      {"#", "JSON has no comments"},
      {"`", "remove the Markdown fence around it"},
      {"'", "strings need double quotes"},
      {"\u201c", "a curly quote stands for a straight one"},
      {"\u201d", "a curly quote stands for a straight one"},
      {"\u00a0", "a no-break space stands for a plain one"},
      {"\u200b", "there is an invisible zero-width space"},
      {"\ufeff", "there is a stray byte order mark"},
      {"True", "true, false and null are spelled in lower case"},
      {"False", "true, false and null are spelled in lower case"},
      {"TRUE", "true, false and null are spelled in lower case"},
      {"FALSE", "true, false and null are spelled in lower case"},
      {"None", "None is spelled null"},
  });
  for (const auto& [start, cause] : causes) {
    if (rest.starts_with(start)) return cause;
  }
  const bool closes = rest.starts_with(']') || rest.starts_with('}');
  return closes && text::trim(before).ends_with(',') ? "JSON allows no trailing comma" : "";
}

[[noreturn]] void refuse_syntax(std::string_view text, std::size_t offset, std::string_view message,
                                const JsonDocument& document) {
  offset = std::min(offset, text.size());
  const std::string place = line_and_column(text, offset);
  std::string_view cause = likely_cause(text.substr(0, offset), text.substr(offset));
  if (message.find("invalid string") != text::npos) cause = "";
  if (cause.empty() && document.is_open() && std::ranges::all_of(text.substr(offset), text::is_word))
    throw InputError(Kind::truncated, place, "truncated: the JSON ends with a bracket or a string unclosed");
  if (cause.empty() && document.is_finished()) cause = "trailing text after the document";
  throw InputError(Kind::malformed, place,
                   "malformed JSON: " + (cause.empty() ? explanation(message) : std::string(cause)));
}

/// Hands nlohmann_json's SAX events to a document. Each returns whether parsing goes on.
struct DocumentFiller {
  JsonDocument* document;
  /// As in StrictText.
  std::map<std::size_t, double> non_finite{};
  std::size_t numbers = 0;
  std::size_t error_offset = 0;
  std::string error_message{};

  [[nodiscard]] bool add(nlohmann::ordered_json value) const {
    document->add(std::move(value));
    return true;
  }

  bool add_number(nlohmann::ordered_json value) {
    const auto real = non_finite.find(numbers++);
    return real != non_finite.end() ? add(real->second) : add(std::move(value));
  }

  [[nodiscard]] bool open(bool is_object) const {
    document->open(is_object);
    return true;
  }

  [[nodiscard]] bool key(const std::string& name) const {
    document->key(name);
    return true;
  }

  [[nodiscard]] bool end_object() const {
    document->close();
    return true;
  }

  [[nodiscard]] bool end_array() const { return end_object(); }
  [[nodiscard]] bool start_object(std::size_t /*size*/) const { return open(/*is_object=*/true); }
  [[nodiscard]] bool start_array(std::size_t /*size*/) const { return open(/*is_object=*/false); }
  [[nodiscard]] bool null() const { return add(nullptr); }
  [[nodiscard]] bool boolean(bool value) const { return add(value); }
  [[nodiscard]] bool string(const std::string& value) const { return add(value); }
  bool number_integer(std::int64_t value) { return add_number(value); }
  bool number_unsigned(std::uint64_t value) { return add_number(value); }
  bool number_float(double value, const std::string& /*text*/) { return add_number(value); }
  static bool binary(const json::binary_t& /*value*/) { return false; }

  bool parse_error(std::size_t offset, const std::string& /*token*/, const json::exception& error) {
    error_offset = std::max<std::size_t>(offset, 1) - 1;
    error_message = error.what();
    return false;
  }
};

}  // namespace

void parse_json(std::string_view text, JsonDocument& document) {
  if (text::trim(text).empty()) throw InputError(Kind::empty, "", "the file is empty");
  // nlohmann_json would take a NUL for the end of the text.
  if (const std::size_t nul = text.find('\0'); nul != text::npos)
    throw InputError(Kind::malformed, line_and_column(text, nul), "malformed JSON: a NUL byte");
  const bool may_be_loose = std::ranges::any_of(
      std::array{"Infinity", "NaN", "\\u"}, [&](const char* word) { return text.find(word) != text::npos; });
  const StrictText strict = may_be_loose ? make_strict(text) : StrictText();
  DocumentFiller filler{&document, strict.non_finite};
  if (!json::sax_parse(may_be_loose ? std::string_view(strict.text) : text, &filler))
    refuse_syntax(text, filler.error_offset, filler.error_message, document);
}

JsonDocument parse_json(std::string_view text) {
  JsonDocument document;
  parse_json(text, document);
  return document;
}

bool parse_strict_json(std::istream& stream, JsonDocument& document) {
  DocumentFiller filler{&document};
  // At a NUL the parser stops before the end of the stream.
  return json::sax_parse(stream, &filler) && stream.eof();
}

void check_json(std::string_view text, const Context& context) {
  JsonDocument document(context.limits,
                        {[](std::span<const JsonDocument::Level> /*levels*/) { return true; },
                         [](const JsonField& /*item*/) {}},
                        context.cancellation);
  parse_json(text, document);
}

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

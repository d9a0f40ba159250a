#include "io/raw_json.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "io/json_value.hpp"
#include "io/json_walker.hpp"

namespace fxpart {
namespace {

const RawJson& no_json() {
  static const RawJson none;
  return none;
}

std::string unescaped(std::string_view quoted) {
  if (quoted.find('\\') == text::npos) return std::string(quoted.substr(1, quoted.size() - 2));
  const PaddedText padded(quoted);
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document =
      parser.iterate(padded.view().data(), padded.size(), padded.size() + PaddedText::padding);
  std::string_view content;
  if (document.get_string().get(content) != simdjson::SUCCESS)
    throw InputError(InputError::Kind::malformed, "", "malformed JSON: a string has a broken escape");
  return std::string(content);
}

void cut_value(simdjson::ondemand::value value, int depth, RawJson& result) {
  result.text = text::trim(value.raw_json_token());
  const char* const start = result.text.data();
  const bool is_object = *start == '{';
  if (!is_object && *start != '[') return;
  if (depth == 0) {
    result.text = text::trim(is_object ? value.get_object().value().raw_json().value()
                                       : value.get_array().value().raw_json().value());
    return;
  }
  if (is_object) {
    for (simdjson::ondemand::field field : value.get_object()) {
      const char* const quote = field.key().raw() - 1;
      const std::string_view key_and_colon(quote, field.value().raw_json_token().data());
      result.parts.push_back({.key = unescaped(key_and_colon.substr(0, key_and_colon.rfind('"') + 1))});
      cut_value(field.value(), depth - 1, result.parts.back());
    }
  } else {
    for (auto item : value.get_array()) cut_value(item.value(), depth - 1, result.parts.emplace_back());
  }
  const std::string_view last = result.parts.empty() ? result.text : result.parts.back().text;
  const char* bracket = last.data() + last.size();
  while (text::is_space(*bracket)) ++bracket;
  result.text = {start, bracket + 1};
}

}  // namespace

RawJson RawJson::cut(std::string_view json, int depth) {
  RawJson result{.text = json};
  if (const std::string_view bare = text::trim(json); !bare.starts_with('{') && !bare.starts_with('['))
    return result;
  simdjson::ondemand::parser parser;
  JsonWalker({}, {}).read_document(
      parser, json, [&](simdjson::ondemand::document& root) { cut_value(root.get_value(), depth, result); });
  return result;
}

const RawJson& RawJson::operator[](std::string_view name) const {
  const auto found = std::ranges::find(parts, name, &RawJson::key);
  return found != parts.end() ? *found : no_json();
}

std::string RawJson::string() const { return text.starts_with('"') ? unescaped(text) : std::string(); }

const RawJson& RawJson::choice() const { return parts.empty() ? no_json() : parts.front(); }

JsonOutput& JsonOutput::string(std::string_view content) {
  append_json_string(own_, content, /*ensure_ascii=*/true);
  return *this;
}

JsonOutput& JsonOutput::item() {
  const bool ends_with_loan = !loans_.empty() && loans_.back().first == own_.size();
  return !ends_with_loan && (own_.ends_with('[') || own_.ends_with('{')) ? *this : raw(", ");
}

std::vector<std::string_view> JsonOutput::parts() const {
  std::vector<std::string_view> all;
  all.reserve((2 * loans_.size()) + 1);
  std::size_t done = 0;
  for (const auto& [offset, loan] : loans_) {
    all.insert(all.end(), {std::string_view(own_).substr(done, offset - done), loan});
    done = offset;
  }
  all.push_back(std::string_view(own_).substr(done));
  return all;
}

std::string JsonOutput::text() const { return fmt::to_string(fmt::join(parts(), "")); }

void JsonOutput::patched(const RawJson& object, std::initializer_list<Patch> patches) {
  raw("{");
  for (const RawJson& part : object.parts) {
    member(part.key);
    const auto* const patch = std::ranges::find(patches, part.key, &Patch::key);
    if (patch == patches.end()) {
      raw(part.text);
    } else {
      patch->write();
    }
  }
  raw("}");
}

}  // namespace fxpart

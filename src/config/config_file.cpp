#include "config/config_file.hpp"

#include <fstream>

#include "io/bytes.hpp"
#include "ops/names.hpp"
#include "support/text.hpp"

namespace fxpart {

std::string read_lines(const JsonField& field) {
  if (!field.is_array()) return std::string(field.string());
  std::string text;
  for (const JsonField& line : field.items()) text.append(text.empty() ? "" : "\n").append(line.string());
  return text;
}

std::string read_text(std::istream& stream) {
  return std::string(to_utf8(PaddedText(read_all(stream))).view());
}

std::string read_text_file(const std::filesystem::path& file) {
  std::ifstream stream = open_file(file);
  return read_text(stream);
}

bool flag_of(const JsonField& object, std::string_view key) {
  const std::optional<JsonField> field = object.find(key);
  return field && field->boolean();
}

Source read_source(const JsonField& field) {
  return at_field(field, [&] { return Source(std::string(field.string())); });
}

std::vector<std::string> read_definitions(const JsonField& object) {
  std::vector<std::string> definitions;
  for (const JsonField& field : object.items_of("definitions")) {
    definitions.push_back(read_lines(field));
    at_field(field, [&] { return Pattern::parse("aten.alias()", definitions); });
  }
  return definitions;
}

Pattern read_pattern(const JsonField& field, const std::vector<std::string>& definitions) {
  return at_field(field, [&] { return Pattern::parse(read_lines(field), definitions); });
}

std::vector<std::string> read_dtypes(const JsonField& object, std::string_view key) {
  std::vector<std::string> dtypes;
  for (const JsonField& field : object.items_of(key)) {
    std::string_view name = field.string();
    text::consume(name, "torch.");
    if (!is_dtype_name(name)) field.expected("a dtype such as float32 or int8");
    dtypes.emplace_back(name);
  }
  return dtypes;
}

}  // namespace fxpart

#pragma once

#include <filesystem>
#include <iosfwd>
#include <string>
#include <vector>

#include "fxpart/error.hpp"
#include "fxpart/pattern.hpp"
#include "fxpart/source.hpp"
#include "io/json_field.hpp"

namespace fxpart {

/// The text in UTF-8. These throw InputError, without the file's name.
std::string read_text(std::istream& stream);
std::string read_text_file(const std::filesystem::path& file);

/// Calls `read` with the file's text, and names the file in any InputError.
template <class Read>
auto with_file_text(const std::filesystem::path& file, const Read& read) {
  try {
    return read(read_text_file(file));
  } catch (const InputError& error) {
    throw error.in_file(file.string());
  }
}

/// Calls `make`, and gives the place of `field` to any QueryError.
template <class Make>
auto at_field(const JsonField& field, const Make& make) {
  try {
    return make();
  } catch (const QueryError& error) {
    field.refuse(error.what());
  }
}

/// A string, or a list of the lines of one.
std::string read_lines(const JsonField& field);
bool flag_of(const JsonField& object, std::string_view key);
Source read_source(const JsonField& field);
/// The member `definitions`, checked.
std::vector<std::string> read_definitions(const JsonField& object);
/// Its text is as for `read_lines`.
Pattern read_pattern(const JsonField& field, const std::vector<std::string>& definitions);
/// Checked, and without `torch.`.
std::vector<std::string> read_dtypes(const JsonField& object, std::string_view key);

}  // namespace fxpart

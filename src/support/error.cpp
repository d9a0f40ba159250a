#include "fxpart/error.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "support/text.hpp"

namespace fxpart {
namespace {

std::string joined(const std::string& outer, const std::string& inner) {
  return outer.empty() || inner.empty() ? outer + inner : outer + ": " + inner;
}

std::size_t line_start(std::string_view text, std::size_t offset) {
  return text.substr(0, offset).rfind('\n') + 1;
}

std::size_t column_at(std::string_view text, std::size_t offset) {
  return text::width(text.substr(0, offset).substr(line_start(text, offset))) + 1;
}

std::string position(std::string_view text, std::size_t offset) {
  const auto line = std::ranges::count(text.substr(0, offset), '\n') + 1;
  return (line > 1 ? fmt::format("line {}, ", line) : "") + fmt::format("column {}", column_at(text, offset));
}

}  // namespace

InputError::InputError(Kind kind, std::string place, std::string cause, std::string file)
    : Error(joined(file, joined(place, cause))),
      kind_(kind),
      file_(std::move(file)),
      place_(std::move(place)),
      cause_(std::move(cause)) {}

InputError InputError::in_file(std::string file) const { return {kind_, place_, cause_, std::move(file)}; }

InputError InputError::within(const std::string& outer) const {
  return {kind_, joined(outer, place_), cause_, file_};
}

PatternError::PatternError(const std::string& text, std::size_t offset, const std::string& cause)
    : QueryError(fmt::format("pattern, {}: {}", position(text, offset), cause)),
      column_(column_at(text, offset)) {
  const std::size_t start = line_start(text, offset);
  excerpt_ = text.substr(start, text.find('\n', start) - start);
  std::ranges::replace_if(excerpt_, text::is_space, ' ');
  excerpt_ += '\n' + std::string(column_ - 1, ' ') + '^';
}

}  // namespace fxpart

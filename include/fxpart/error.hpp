#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "fxpart/export.hpp"

namespace FXPART_EXPORT fxpart {

/// The base of everything that fxpart throws. Finding nothing is never an error.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A file, or a graph under construction, is unusable. `what()` reads "file: place: cause".
class InputError : public Error {
 public:
  enum class Kind : std::uint8_t {
    unreadable,     ///< The system refused to read it.
    empty,          ///< It holds nothing.
    truncated,      ///< It ends too soon.
    corrupt,        ///< A checksum or the archive's structure is wrong.
    wrong_format,   ///< It is some other kind of file.
    malformed,      ///< Its text breaks the syntax.
    invalid,        ///< The syntax is fine and the content is not.
    newer_version,  ///< It needs a newer fxpart.
    unknown_model,  ///< The archive holds no graph of that name, or several and none was named.
    too_large,      ///< It is past one of the Limits.
  };

  InputError(Kind kind, std::string place, std::string cause, std::string file = {});

  [[nodiscard]] Kind kind() const noexcept { return kind_; }
  [[nodiscard]] const std::string& file() const noexcept { return file_; }
  [[nodiscard]] const std::string& place() const noexcept { return place_; }
  [[nodiscard]] const std::string& cause() const noexcept { return cause_; }

  /// The same error, attributed to `file`.
  [[nodiscard]] InputError in_file(std::string file) const;
  /// The same error, with `outer` put before its place.
  [[nodiscard]] InputError within(const std::string& outer) const;

 private:
  Kind kind_;
  std::string file_;
  std::string place_;
  std::string cause_;
};

/// A file could not be written. What was at its path is untouched.
class OutputError : public Error {
 public:
  using Error::Error;
};

/// A question makes no sense: an unknown node, an empty source, a region that spans graphs.
class QueryError : public Error {
 public:
  using Error::Error;
};

/// Pattern text breaks the syntax.
class PatternError : public QueryError {
 public:
  /// `offset` counts bytes from the start of `text`.
  PatternError(const std::string& text, std::size_t offset, const std::string& cause);

  /// Counted in characters from 1, within the line.
  [[nodiscard]] std::size_t column() const noexcept { return column_; }
  /// The line at fault and, below it, a caret under the column.
  [[nodiscard]] const std::string& excerpt() const noexcept { return excerpt_; }

 private:
  std::size_t column_;
  std::string excerpt_;
};

/// A search took more steps than its budget allows, or is past one of the Limits.
class BudgetError : public Error {
 public:
  using Error::Error;
};

}  // namespace FXPART_EXPORT fxpart

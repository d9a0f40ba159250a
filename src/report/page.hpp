#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/report.hpp"
#include "report/phrases.hpp"

namespace fxpart {

using Row = std::vector<std::string>;

/// Lays out a report. All text passes through `printable`, so callers may hand it anything from a file.
class Page {
 public:
  explicit Page(TextStyle style) : style_(style) {}

  /// Starts a section.
  void heading(std::string_view title);
  void line(std::string_view content);
  /// A heading and its lines, or nothing if there are none.
  void section(std::string_view title, std::span<const std::string> lines);
  /// Leaves out the columns that are empty in every row, and all of it if there is no row. A header that
  /// starts with `>` aligns its column to the right; if every header is empty, none is printed.
  void table(Row headers, std::vector<Row> rows);
  /// As `table`, but shows only the first rows unless the style is full.
  void excerpt(Row headers, std::vector<Row> rows);

  /// Joins the items, and shortens a long list in the middle unless the style is full.
  [[nodiscard]] std::string list(std::vector<std::string> items, std::string_view separator = ", ") const;
  [[nodiscard]] std::string names(std::span<const Node> nodes, std::string_view separator = ", ") const;

  std::string take() { return std::move(text_); }

 private:
  void append(std::string_view content, std::string_view escape);

  TextStyle style_;
  std::string text_;
};

}  // namespace fxpart

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/report.hpp"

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

/// `512 B`, `44.6 MiB`.
std::string byte_size(std::int64_t bytes);
/// A sum that leaves out `unknown` values of unknown size: `512 B`, `512 B + unknown`, `unknown`.
std::string byte_size(std::int64_t bytes, std::size_t unknown);
/// `412 us`, `1.25 ms`.
std::string duration_text(double seconds);
/// `912`, `3.63 G`.
std::string large_count(double count);
std::string large_count(std::int64_t count);
/// As one of the three above, by what it measures.
std::string amount_text(double amount, Measure measure);
/// `3 of 4 (75%)`, never rounded to none or all.
std::string share(std::string_view part, std::string_view whole, double fraction);
std::string share(std::size_t part, std::size_t whole);
/// The quantized weights' bytes among all. There is no percentage if a size is unknown.
std::string weight_share(const QuantReport& report);

/// `nn.Linear`, `LlamaMLP`.
std::string short_class(std::string_view class_name);

/// The longest module path that holds all of a region.
std::string common_module(const Region& region);

}  // namespace fxpart

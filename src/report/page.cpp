#include "report/page.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "support/text.hpp"

namespace fxpart {
namespace {

constexpr std::string_view bold = "\x1b[1m";
constexpr std::string_view dim = "\x1b[2m";
constexpr std::string_view cyan = "\x1b[36m";

std::vector<std::size_t> column_widths(const std::vector<Row>& rows, std::size_t columns) {
  // One very long cell should not push every other row's columns away.
  constexpr std::size_t widest_aligned = 64;
  std::vector<std::size_t> widths(columns);
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], std::min(text::width(row[i]), widest_aligned));
  }
  return widths;
}

}  // namespace

void Page::append(std::string_view content, std::string_view escape) {
  const bool is_styled = style_.color && !escape.empty();
  text_.append(is_styled ? escape : "").append(content).append(is_styled ? "\x1b[0m" : "");
}

void Page::heading(std::string_view title) {
  if (!text_.empty()) text_ += '\n';
  append(printable(title), bold);
  text_ += '\n';
}

void Page::line(std::string_view content) { text_.append("  ").append(printable(content)).append("\n"); }

void Page::section(std::string_view title, std::span<const std::string> lines) {
  if (!lines.empty()) heading(title);
  for (const std::string& content : lines) line(content);
}

void Page::table(Row headers, std::vector<Row> rows) {
  for (Row& row : rows) std::ranges::transform(row, row.begin(), printable);
  std::vector<std::size_t> widths = column_widths(rows, headers.size());
  std::vector<bool> aligns_right;
  for (std::size_t i = 0; i < headers.size(); ++i) {
    aligns_right.push_back(headers[i].starts_with('>'));
    headers[i] = printable(headers[i].substr(aligns_right.back() ? 1 : 0));
    if (widths[i] > 0) widths[i] = std::max(widths[i], text::width(headers[i]));
  }
  const auto print = [&](const Row& row, std::string_view first_escape, std::string_view escape) {
    std::size_t owed = 0;
    bool is_first = true;
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::size_t padding = widths[i] - std::min(widths[i], text::width(row[i]));
      owed += 2 + (aligns_right[i] ? padding : 0);
      if (!row[i].empty()) {
        text_.append(std::exchange(owed, 0), ' ');
        append(row[i], is_first ? first_escape : escape);
      }
      owed += aligns_right[i] ? 0 : padding;
      is_first = false;
    }
    text_ += '\n';
  };
  if (!rows.empty() && !std::ranges::all_of(headers, &std::string::empty)) print(headers, dim, dim);
  for (const Row& row : rows) print(row, cyan, "");
}

void Page::excerpt(Row headers, std::vector<Row> rows) {
  constexpr std::size_t most_rows = 20;
  const std::size_t hidden = style_.full || rows.size() <= most_rows + 1 ? 0 : rows.size() - most_rows;
  rows.resize(rows.size() - hidden);
  table(std::move(headers), std::move(rows));
  if (hidden > 0) line(fmt::format("... and {} more (--full lists all)", hidden));
}

std::string Page::list(std::vector<std::string> items, std::string_view separator) const {
  constexpr std::size_t most_items = 5;
  constexpr std::size_t leading = 2;
  if (!style_.full && items.size() > most_items) {
    const std::size_t hidden = items.size() - leading - 1;
    items.erase(items.begin() + leading + 1, items.end() - 1);
    items[leading] = fmt::format("({} more)", hidden);
  }
  return fmt::format("{}", fmt::join(items, separator));
}

std::string Page::names(std::span<const Node> nodes, std::string_view separator) const {
  std::vector<std::string> items;
  items.reserve(nodes.size());
  for (const Node node : nodes) items.emplace_back(node.name());
  return list(std::move(items), separator);
}

}  // namespace fxpart

#include "report/page.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "support/text.hpp"

namespace fxpart {
namespace {

constexpr std::string_view bold = "\x1b[1m";
constexpr std::string_view dim = "\x1b[2m";
constexpr std::string_view cyan = "\x1b[36m";

/// The length and the code point of the UTF-8 character that starts `bytes`. The length is 0 if it is broken.
std::pair<std::size_t, std::uint32_t> decode(std::string_view bytes) {
  const auto byte = [&](std::size_t i) {
    return static_cast<std::uint32_t>(static_cast<unsigned char>(bytes[i]));
  };
  if (byte(0) < 0x80) return {1, byte(0)};
  const auto length = static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(bytes[0])));
  if (length < 2 || length > 4 || length > bytes.size()) return {0, byte(0)};
  std::uint32_t point = byte(0) & (0xFFU >> (length + 1));
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0U) != 0x80U) return {0, byte(0)};
    point = (point << 6U) | (byte(i) & 0x3FU);
  }
  constexpr std::array<std::uint32_t, 3> least_by_length{0x80, 0x800, 0x10000};
  const bool is_surrogate = point >= 0xD800 && point <= 0xDFFF;
  if (point < least_by_length.at(length - 2) || is_surrogate || point > 0x10FFFF) return {0, byte(0)};
  return {length, point};
}

/// Control characters, line separators, and those that change the direction of text.
bool acts_on_terminal(std::uint32_t point) {
  return point < 0x20 || (point >= 0x7F && point <= 0x9F) || (point >= 0x2028 && point <= 0x202E) ||
         (point >= 0x2066 && point <= 0x2069);
}

/// XML allows neither, so a drawing could not hold them.
bool is_noncharacter(std::uint32_t point) { return point == 0xFFFE || point == 0xFFFF; }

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

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [length, point] = decode(text);
    if (length > 0 && !acts_on_terminal(point) && !is_noncharacter(point)) {
      result.append(text.substr(0, length));
    } else {
      result += point <= 0xFF ? fmt::format("\\x{:02x}", point) : fmt::format("\\u{:04x}", point);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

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

std::string byte_size(std::int64_t bytes) {
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < 1024) return fmt::format("{} B", bytes);
  std::size_t unit = 0;
  auto size = static_cast<double>(bytes) / 1024;
  for (; size >= 1024; ++unit) size /= 1024;
  return fmt::format("{:.1f} {}", size, units.at(unit));
}

std::string byte_size(std::int64_t bytes, std::size_t unknown) {
  if (unknown == 0) return byte_size(bytes);
  return bytes == 0 ? "unknown" : byte_size(bytes) + " + unknown";
}

std::string duration_text(double seconds) {
  if (seconds < 999.5e-6) return fmt::format("{:.{}f} us", seconds * 1e6, seconds < 99.95e-6 ? 1 : 0);
  if (seconds < 0.9995) return fmt::format("{:.{}f} ms", seconds * 1e3, seconds < 99.995e-3 ? 2 : 0);
  return fmt::format("{:.2f} s", seconds);
}

std::string large_count(double count) {
  constexpr std::array units{"k", "M", "G", "T", "P", "E"};
  if (count < 1000) return fmt::format("{:.0f}", count);
  std::size_t unit = 0;
  for (count /= 1000; count >= 999.5 && unit + 1 < units.size(); ++unit) count /= 1000;
  return fmt::format("{:.{}f} {}", count, (count < 9.995 ? 1 : 0) + (count < 99.95 ? 1 : 0), units.at(unit));
}

std::string large_count(std::int64_t count) { return large_count(static_cast<double>(count)); }

std::string amount_text(double amount, Measure measure) {
  if (measure == Measure::time) return duration_text(amount);
  if (measure == Measure::flops || measure == Measure::other_ops) return large_count(amount);
  return byte_size(static_cast<std::int64_t>(std::min(amount, 9e18)));
}

std::string share(std::string_view part, std::string_view whole, double fraction) {
  if (!(fraction >= 0)) return fmt::format("{} of {}", part, whole);
  const double percent =
      fraction > 0 && fraction < 1 ? std::clamp(100 * fraction, 0.1, 99.9) : 100 * fraction;
  return fmt::format("{} of {} ({:.1f}%)", part, whole, percent);
}

std::string share(std::size_t part, std::size_t whole) {
  return share(std::to_string(part), std::to_string(whole),
               whole == 0 ? -1 : static_cast<double>(part) / static_cast<double>(whole));
}

std::string weight_share(const QuantReport& report) {
  const bool has_fraction = report.weight_bytes > 0 && report.unknown_weights == 0;
  return share(byte_size(report.quantized_weight_bytes, report.unknown_quantized_weights),
               byte_size(report.weight_bytes, report.unknown_weights),
               has_fraction ? static_cast<double>(report.quantized_weight_bytes) /
                                  static_cast<double>(report.weight_bytes)
                            : -1);
}

std::string short_class(std::string_view class_name) {
  return fmt::format("{}{}", class_name.starts_with("torch.nn.") ? "nn." : "", text::last_part(class_name));
}

std::string common_module(const Region& region) {
  std::string_view common = region.nodes.back().module_path();
  for (const Node node : region.nodes) {
    while (!common.empty() && !text::has_dotted_prefix(node.module_path(), common))
      common = text::qualifier(common);
  }
  return std::string(common);
}

}  // namespace fxpart

#include "report/phrases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "support/text.hpp"

namespace fxpart {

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

std::string bar(double fraction) {
  constexpr std::array parts{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  constexpr double width = 12;
  const auto eighths =
      static_cast<std::size_t>(std::ceil((std::clamp(fraction, 0.0, 1.0) * width * 8) - 1e-9));
  std::string text;
  for (std::size_t i = 0; i < eighths / 8; ++i) text += "█";
  return text + parts.at(eighths % 8);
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

#include "fxpart/metadata.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "support/saturating.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// PyTorch's dtype names carry their width in bits: `float32`, `float8_e4m3fn`, `quint4x2`.
std::int64_t element_bytes(std::string_view dtype) {
  if (dtype == "bool") return 1;
  if (dtype.starts_with("unknown")) return 0;
  int bits = 0;
  std::from_chars(std::ranges::find_if(dtype, text::is_digit), dtype.data() + dtype.size(), bits);
  return (std::int64_t{bits} + 7) / 8;
}

}  // namespace

Value Value::tensor(std::string_view dtype, const std::vector<std::int64_t>& sizes) {
  std::vector<Dim> shape;
  shape.reserve(sizes.size());
  for (const std::int64_t size : sizes) shape.push_back({.size = size});
  return {.kind = ValueKind::tensor, .dtype = dtype, .shape = std::move(shape)};
}

std::optional<std::int64_t> Value::known_bytes() const {
  if (kind == ValueKind::size || kind == ValueKind::scalar) return 0;
  if (kind != ValueKind::tensor) return std::nullopt;
  if (is_subclass) return inner_bytes > 0 ? std::optional(inner_bytes) : std::nullopt;
  if (!shape) return std::nullopt;
  std::int64_t total = element_bytes(dtype);
  for (const Dim& dim : *shape) {
    const std::int64_t size = dim.size.value_or(-1);
    if (size == 0 && dim.expression.empty()) return 0;
    total = saturating_multiply(total, std::max<std::int64_t>(size, 0));
  }
  const auto is_known = [](const Dim& dim) { return dim.size.value_or(-1) >= 0; };
  if (total == 0 && (element_bytes(dtype) == 0 || !std::ranges::all_of(*shape, is_known)))
    return std::nullopt;
  return total;
}

std::int64_t Value::bytes() const { return known_bytes().value_or(0); }

std::optional<bool> Provenance::predates(int major_version, int minor_version) const {
  const char* const end = torch_version.data() + torch_version.size();
  std::pair<int, int> release;
  const auto [dot, error] = std::from_chars(torch_version.data(), end, release.first);
  if (error != std::errc{} || dot == end || std::from_chars(dot + 1, end, release.second).ec != std::errc{}) {
    return std::nullopt;
  }
  return release < std::pair(major_version, minor_version);
}

std::string_view to_string(ValueKind kind) {
  constexpr std::array names{"unknown", "tensor", "size", "scalar", "object"};
  return names.at(static_cast<std::size_t>(kind));
}

std::string_view to_string(StateKind kind) {
  constexpr std::array names{"none", "parameter", "buffer", "constant", "attribute"};
  return names.at(static_cast<std::size_t>(kind));
}

std::string to_string(const Value& value) {
  if (value.kind == ValueKind::unknown) return {};
  std::string result(value.dtype.empty() ? to_string(value.kind) : value.dtype);
  if (!value.expression.empty()) result.append(" ").append(value.expression);
  if (!value.shape) return result;
  std::vector<std::string> sizes;
  for (const Dim& dim : *value.shape) {
    if (!dim.expression.empty()) {
      sizes.emplace_back(dim.expression);
    } else {
      sizes.push_back(dim.size ? std::to_string(*dim.size) : "?");
    }
  }
  return fmt::format("{}[{}]{}", result, fmt::join(sizes, ", "), value.is_subclass ? " subclass" : "");
}

std::string to_string(const SizeRange& range) {
  if (range.min && range.max) return fmt::format("{} <= {} <= {}", *range.min, range.expression, *range.max);
  if (range.min) return fmt::format("{} >= {}", range.expression, *range.min);
  if (range.max) return fmt::format("{} <= {}", range.expression, *range.max);
  return range.expression + " unbounded";
}

}  // namespace fxpart

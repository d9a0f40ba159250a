#include "edit/elementwise.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ops/names.hpp"
#include "support/embedded.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// The dtypes that are promoted, from the narrowest up, and then the others.
constexpr std::array<std::string_view, 23> known_dtypes{
    "bool",       "uint8",         "int8",          "int16",           "int32",
    "int64",      "float16",       "bfloat16",      "float32",         "float64",
    "uint16",     "uint32",        "uint64",        "complex32",       "complex64",
    "complex128", "float8_e4m3fn", "float8_e5m2",   "float8_e4m3fnuz", "float8_e5m2fnuz",
    "qint8",      "quint8",        "float8_e8m0fnu"};

constexpr std::size_t dtype_rank(std::string_view dtype) {
  return static_cast<std::size_t>(std::ranges::find(known_dtypes, dtype) - known_dtypes.begin());
}

/// 0 for bool, 1 for an integer and 2 for a float.
std::size_t dtype_category(std::string_view dtype) {
  if (dtype == "bool") return 0;
  return dtype_rank(dtype) <= dtype_rank("int64") ? 1 : 2;
}

std::string_view wider_dtype(std::string_view a, std::string_view b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  if (dtype_rank(a) > dtype_rank(b)) std::swap(a, b);
  if (a == "uint8" && b == "int8") return "int16";
  return a == "float16" && b == "bfloat16" ? "float32" : b;
}

}  // namespace

std::optional<ElementwiseRule> elementwise_rule(std::string_view target) {
  auto [space, base, overload] = parse_operator_name(target);
  if (is_in_place_name(base) && !base.ends_with("__")) base.remove_suffix(1);
  const std::string key = fmt::format("{}.{}.{} ", space, base, overload);
  const std::string_view line = first_line_from(embedded_file("elementwise.txt"), key);
  if (!line.starts_with(key)) return std::nullopt;
  const std::vector<std::string_view> words = text::split(line, ' ');
  return ElementwiseRule{
      text::split(words.at(1), ','), text::split(words.at(2), ','), {words.at(3), words.at(4), words.at(5)}};
}

std::string_view elementwise_dtype(const ElementwiseRule& rule, std::span<const PromotedOperand> operands) {
  std::array<std::string_view, 3> by_standing;
  for (const auto& [dtype, standing] : operands) {
    if (dtype_rank(dtype) > dtype_rank("float64")) return {};
    std::string_view& widest = by_standing.at(static_cast<std::size_t>(standing));
    widest = wider_dtype(widest, dtype);
  }
  // An operand of lower standing decides only if its category is higher.
  std::string_view promoted;
  for (const std::string_view dtype : by_standing) {
    if (!dtype.empty() && (promoted.empty() || dtype_category(dtype) >= dtype_category(promoted)))
      promoted = dtype;
  }
  if (promoted.empty()) return {};
  const std::string_view result = rule.results.at(dtype_category(promoted));
  if (result == "?") return {};
  return result == "same" ? lasting_dtype(promoted) : result;
}

bool is_same_size(const Dim& a, const Dim& b) {
  return a.expression == b.expression && (!a.expression.empty() || (a.size && a.size == b.size));
}

bool broadcast_with(std::vector<Dim>& shape, std::span<const Dim> other) {
  const Dim one{.size = 1};
  if (shape.size() < other.size()) shape.insert(shape.begin(), other.size() - shape.size(), one);
  auto size = shape.end() - std::ssize(other);
  for (const Dim& dim : other) {
    if (*size == one) *size = dim;
    if (dim != one && !is_same_size(*size, dim)) return false;
    ++size;
  }
  return true;
}

std::string_view lasting_dtype(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> nicknames{{{"half", "float16"},
                                                                                    {"float", "float32"},
                                                                                    {"double", "float64"},
                                                                                    {"short", "int16"},
                                                                                    {"int", "int32"},
                                                                                    {"long", "int64"}}};
  text::consume(name, "torch.");
  for (const auto& [nickname, dtype] : nicknames) {
    if (name == nickname) return dtype;
  }
  const std::size_t rank = dtype_rank(name);
  return rank < known_dtypes.size() ? known_dtypes.at(rank) : "";
}

}  // namespace fxpart

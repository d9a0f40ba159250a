#include "backend/dialects.hpp"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "ops/names.hpp"
#include "support/embedded.hpp"

namespace fxpart {
namespace {

/// The edge dialect gives these a dimension order in place of a memory format.
constexpr auto dim_order_twins = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"aten._to_copy.default", "dim_order_ops._to_dim_order_copy.default"},
    {"aten.clone.default", "dim_order_ops._clone_dim_order.default"},
    {"aten.empty.memory_format", "dim_order_ops._empty_dim_order.default"},
});

bool is_listed_as_core(std::string_view name) {
  return !name.empty() && first_line_from(embedded_file("core_aten.txt"), name) == name;
}

}  // namespace

std::string name_in_other_dialect(const Operator& op) {
  for (const auto& [aten, edge] : dim_order_twins) {
    if (op.name == aten) return std::string(edge);
    if (op.name == edge) return std::string(aten);
  }
  const auto [space, base, overload] = parse_operator_name(op.name);
  if (op.role != Role::view || space != "aten" || is_in_place_name(base)) return {};
  constexpr std::string_view suffix = "_copy";
  const std::string twin = base.ends_with(suffix) ? std::string(base.substr(0, base.size() - suffix.size()))
                                                  : fmt::format("{}{}", base, suffix);
  return fmt::format("aten.{}.{}", twin, overload.empty() ? "default" : overload);
}

bool is_core_aten(const Operator& op) {
  return is_listed_as_core(op.name) || is_listed_as_core(name_in_other_dialect(op));
}

}  // namespace fxpart

#include "fxpart/schema.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "graph/embedded.hpp"
#include "ops/names.hpp"

namespace fxpart {

const Argument* Schema::argument(Node call, std::size_t position) const {
  if (position < call.args().size()) return &call.args()[position];
  if (position >= arguments.size()) return nullptr;
  const SchemaArgument& parameter = arguments[position];
  for (const auto& [keyword, value] : call.kwargs()) {
    if (keyword == parameter.name) return &value;
  }
  return parameter.default_value ? &*parameter.default_value : nullptr;
}

const Argument* Schema::argument(Node call, std::string_view parameter) const {
  const auto found = std::ranges::find(arguments, parameter, &SchemaArgument::name);
  return found == arguments.end() ? nullptr
                                  : argument(call, static_cast<std::size_t>(found - arguments.begin()));
}

void Schemas::add(Schema schema) {
  std::string name = schema.name;
  added_.insert_or_assign(std::move(name), std::move(schema));
}

std::optional<Schema> Schemas::find(std::string_view target) const {
  const auto [space, base, overload] = parse_operator_name(target);
  if (!added_.empty()) {
    auto found = added_.find(overload.empty() ? fmt::format("{}.default", target) : std::string(target));
    if (found == added_.end() && overload.empty()) found = added_.lower_bound(target);
    if (found != added_.end() && is_operator(found->first, target)) return found->second;
  }
  // The table spells the default overload `ns::name(`, which sorts before every `ns::name.overload(`.
  const std::string_view table = embedded_file("schemas.txt");
  const bool is_default = overload.empty() || overload == "default";
  std::string key =
      is_default ? fmt::format("{}::{}(", space, base) : fmt::format("{}::{}.{}(", space, base, overload);
  const std::string_view line = first_line_from(table, key);
  if (line.starts_with(key)) return Schema::parse(line);
  key.back() = '.';
  if (overload.empty() && line.starts_with(key)) return Schema::parse(line);
  return std::nullopt;
}

}  // namespace fxpart

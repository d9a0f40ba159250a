#include "fxpart/schema.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "graph/storage.hpp"
#include "graph/values.hpp"
#include "ops/names.hpp"
#include "ops/operators.hpp"
#include "support/embedded.hpp"

namespace fxpart {

const Argument* find_argument(const Schema& schema, Node call, std::size_t position) {
  if (position < call.args().size()) return &call.args()[position];
  if (position >= schema.arguments.size()) return nullptr;
  const SchemaArgument& parameter = schema.arguments[position];
  if (const Argument* given = find_keyword(call.kwargs(), parameter.name)) return given;
  return parameter.default_value ? &*parameter.default_value : nullptr;
}

const Argument* Schema::argument(Node call, std::size_t position) const {
  const Argument* found = find_argument(*this, call, position);
  if (found == nullptr || position >= arguments.size()) return found;
  const std::optional<Argument>& default_value = arguments[position].default_value;
  if (!default_value || found != &*default_value) return found;
  return &detail::GraphStorage::of(call.graph()).keep(*found);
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

std::vector<Schema> Schemas::overloads(std::string_view target) const {
  const auto [space, base, overload] = parse_operator_name(target);
  std::vector<Schema> found;
  if (!overload.empty()) {
    if (std::optional<Schema> schema = find(target)) found.push_back(std::move(*schema));
    return found;
  }
  const std::string packet = fmt::format("{}.", target);
  for (auto entry = added_.lower_bound(packet); entry != added_.end() && entry->first.starts_with(packet);
       ++entry)
    found.push_back(entry->second);
  const std::string_view table = embedded_file("schemas.txt");
  for (const char separator : {'(', '.'}) {
    const std::string key = fmt::format("{}::{}{}", space, base, separator);
    for (std::string_view line = first_line_from(table, key); line.starts_with(key);
         line = first_line_from(table, std::string(line) + ' ')) {
      Schema schema = Schema::parse(line);
      if (!added_.contains(schema.name)) found.push_back(std::move(schema));
    }
  }
  return found;
}

}  // namespace fxpart

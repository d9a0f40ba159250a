#include "source/vocabulary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "fxpart/error.hpp"
#include "ops/names.hpp"
#include "support/embedded.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

constexpr std::array<std::string_view, 4> kind_prefixes{"class:", "fn:", "family:", "op:"};

void check_name(const std::string& text, std::string_view name) {
  const auto refuse = [&](std::string_view cause) {
    return QueryError(fmt::format("the source '{}' {}", text, cause));
  };
  if (name.empty()) throw refuse("is empty; give a class, function, family or operator, such as nn.Linear");
  if (name.find(':') != text::npos && name.find("::") != name.find(':')) {
    throw refuse("has an unknown prefix; the prefixes are op:, class:, fn: and family:");
  }
  if (name.starts_with('.') || name.ends_with('.') || name.find("..") != text::npos)
    throw refuse("has an empty part");
  if (name.find_first_of(" \t\n,()*") != text::npos)
    throw refuse("is not one name; give each source on its own");
}

struct TorchName {
  std::string_view spelling;
  std::string_view family;
};

std::optional<TorchName> find_torch_name(std::string_view name) {
  const std::string key = fmt::format("{} ", name);
  std::string_view line = first_line_from(embedded_file("torch_names.txt"), key);
  if (!text::consume(line, key)) return std::nullopt;
  return TorchName{line.substr(0, line.find(' ')), line.substr(line.find(' ') + 1)};
}

bool names_operator(std::string_view name, const Operators& operators) {
  const std::string_view space = parse_operator_name(name).space;
  return may_name_operator(name) && (space == "aten" || operators.has_namespace(space));
}

Wanted resolve_one(const Source& source, const Operators& operators) {
  std::string name = SourceRules().rename(source.name());
  std::optional<SourceKind> kind = source.kind();
  if (const std::size_t colons = name.find("::"); colons != text::npos) {
    name.replace(colons, 2, ".");
    kind = kind.value_or(SourceKind::op);
  }
  if (std::string_view rest = name;
      kind.value_or(SourceKind::op) == SourceKind::op && text::consume(rest, "torch.ops.")) {
    return {SourceKind::op, std::string(rest)};
  }
  if (kind ? kind == SourceKind::op : names_operator(name, operators)) {
    return {SourceKind::op, name.starts_with("_operator.") ? name.substr(1) : name};
  }
  name = expand_short_form(name);
  if (kind ? kind == SourceKind::module_class : looks_like_class(name))
    return {SourceKind::module_class, name};
  const bool is_bare = name.find('.') == text::npos;
  if (kind ? kind == SourceKind::family : is_bare)
    return {SourceKind::family, name, family_of_callable(name)};
  const bool has_family = is_bare || is_framework_callable(name);
  return {SourceKind::function, name, has_family ? family_of_callable(name) : ""};
}

}  // namespace

std::string_view to_string(SourceKind kind) {
  constexpr std::array names{"class", "function", "family", "operator"};
  return names.at(static_cast<std::size_t>(kind));
}

Source::Source(std::string text) : text_(std::move(text)) {
  for (std::size_t i = 0; i < kind_prefixes.size(); ++i) {
    if (!text_.starts_with(kind_prefixes.at(i))) continue;
    kind_ = static_cast<SourceKind>(i);
    prefix_size_ = kind_prefixes.at(i).size();
  }
  check_name(text_, name());
}

Source::Source(SourceKind kind, std::string name) : text_(std::move(name)), kind_(kind) {
  check_name(text_, text_);
}

std::vector<Wanted> resolve(const Source& source, const Operators& operators, const SourceRules& rules) {
  const bool may_be_family = source.kind().value_or(SourceKind::family) == SourceKind::family;
  const auto family = may_be_family ? rules.families.find(source.name()) : rules.families.end();
  if (family == rules.families.end()) return {resolve_one(source, operators)};
  std::vector<Wanted> members;
  for (const std::string& member : family->second) members.push_back(resolve_one(member, operators));
  return members;
}

bool may_name_operator(std::string_view name) {
  const OperatorName parts = parse_operator_name(name);
  if (parts.space.empty() || parts.overload.find('.') != text::npos) return false;
  return !text::is_one_of(parts.space, {"torch", "operator", "_operator", "math", "builtins", "nn", "F"});
}

std::string expand_short_form(std::string_view name) {
  if (name.starts_with("nn.") || name.starts_with("Tensor.")) return std::string("torch.").append(name);
  if (name.starts_with("operator.")) return std::string("_").append(name);
  if (text::consume(name, "F.")) return std::string("torch.nn.functional.").append(name);
  return std::string(name);
}

std::string metadata_spelling(std::string_view name) {
  std::string expanded = expand_short_form(name);
  const std::optional<TorchName> known = find_torch_name(expanded);
  return known ? std::string(known->spelling) : std::move(expanded);
}

std::string function_spelling(std::string_view family) {
  if (find_torch_name(fmt::format("torch.nn.functional.{}", family))) return fmt::format("F.{}", family);
  if (find_torch_name(fmt::format("torch.{}", family))) return fmt::format("torch.{}", family);
  return fmt::format("{}.{}", family == "getitem" || family == "setitem" ? "operator" : "Tensor", family);
}

bool is_torch_function(std::string_view family) { return !function_spelling(family).starts_with("Tensor."); }

bool looks_like_class(std::string_view name) {
  name = text::last_part(name);
  const std::size_t first = name.find_first_not_of('_');
  return first != text::npos && text::is_upper(name[first]);
}

bool class_matches(std::string_view wanted, std::string_view class_name) {
  if (text::last_part(wanted) != text::last_part(class_name)) return false;
  const std::string_view package = text::qualifier(wanted);
  return package.empty() || text::has_dotted_prefix(text::qualifier(expand_short_form(class_name)), package);
}

std::string class_key(std::string_view name) {
  const std::string_view package = text::qualifier(name);
  return fmt::format("{}{}{}", text::last_part(name), package.empty() ? "" : ".", package);
}

bool is_builtin_layer(std::string_view class_name) {
  return (class_name.starts_with("torch.nn.") || class_name.starts_with("nn.")) &&
         looks_like_class(class_name) &&
         !text::is_one_of(text::last_part(class_name),
                          {"Sequential", "ModuleList", "ModuleDict", "ParameterList", "ParameterDict",
                           "Module", "DataParallel"});
}

std::optional<std::string> family_of_layer(std::string_view class_name) {
  if (!is_builtin_layer(class_name)) return std::nullopt;
  const std::optional<TorchName> known =
      find_torch_name(fmt::format("torch.nn.{}", text::last_part(class_name)));
  return known && known->family != "-" ? std::optional(family_of_name(known->family)) : std::nullopt;
}

std::string family_of_source(std::string_view callable) {
  return looks_like_class(callable) ? family_of_layer(callable).value_or("") : family_of_callable(callable);
}

std::string_view torch_fn_name(const SourceFrame& torch_fn) {
  return parse_operator_name(torch_fn.callable).base;
}

}  // namespace fxpart

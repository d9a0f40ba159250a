#include "fxpart/rules.hpp"

#include <algorithm>
#include <array>

#include "graph/module_stack.hpp"
#include "graph/text.hpp"

namespace fxpart {
namespace {

/// ExecuTorch wraps each operator, and these are the names of the wrappers in files and in live graphs.
constexpr std::array executorch_dialects{
    "executorch.exir.dialects.edge.ops.",    "executorch.exir.dialects.edge._ops.",    "exir_ops.edge.",
    "executorch.exir.dialects.backend.ops.", "executorch.exir.dialects.backend._ops.", "exir_ops.backend.",
};

std::string_view without_dot(std::string_view prefix) {
  return prefix.ends_with('.') ? prefix.substr(0, prefix.size() - 1) : prefix;
}

bool applies(const RenameRule& rule, Node where) {
  return rule.scope.empty() || (where && in_modules(where, rule.scope));
}

/// Whether `name` is `from`, or one overload of the operator `from`.
bool is_named(std::string_view name, std::string_view from, Node where) {
  return name == from || (where && name == where.target() && text::qualifier(name) == from &&
                          std::ranges::count(from, '.') == 1);
}

}  // namespace

std::string SourceRules::rename(std::string_view name, Node where) const {
  const auto is_under = [&](std::string_view prefix) {
    return text::has_dotted_prefix(name, without_dot(prefix));
  };
  if (std::ranges::any_of(blocked, is_under)) return std::string(name);

  for (const RenameRule& rule : names) {
    if (is_named(name, rule.from, where) && applies(rule, where)) return rule.to;
  }
  const RenameRule* longest = nullptr;
  for (const RenameRule& rule : prefixes) {
    const bool is_longer =
        longest == nullptr || without_dot(rule.from).size() > without_dot(longest->from).size();
    if (is_longer && is_under(rule.from) && applies(rule, where)) longest = &rule;
  }
  if (longest != nullptr) {
    name.remove_prefix(without_dot(longest->from).size());
    if (longest->to.empty()) text::consume(name, ".");
    return std::string(without_dot(longest->to)).append(name);
  }
  for (const std::string_view dialect : executorch_dialects) {
    if (text::consume(name, dialect)) break;
  }
  return std::string(name);
}

}  // namespace fxpart

#include "fxpart/rules.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "graph/module_stack.hpp"
#include "ops/renamer.hpp"
#include "ops/wrappers.hpp"
#include "support/text.hpp"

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

/// `aten.add` if `name` is `aten.add.Tensor` and the node calls it. Otherwise `name`.
std::string_view without_overload(std::string_view name, Node where) {
  const bool has_overload = where && std::ranges::count(name, '.') == 2 && name == called_target(where);
  return has_overload ? text::qualifier(name) : name;
}

std::string with_prefix_replaced(std::string_view name, const RenameRule& rule) {
  name.remove_prefix(without_dot(rule.from).size());
  if (rule.to.empty()) text::consume(name, ".");
  return std::string(without_dot(rule.to)).append(name);
}

std::string without_dialect(std::string_view name) {
  for (const std::string_view dialect : executorch_dialects) {
    if (text::consume(name, dialect)) break;
  }
  return std::string(name);
}

/// `a`, `a.b` and `a.b.c` for `a.b.c`, as far as they have at most `longest` characters.
std::vector<std::string_view> dotted_prefixes(std::string_view name, std::size_t longest) {
  std::vector<std::string_view> prefixes;
  for (std::size_t end = 0; end <= std::min(name.size(), longest); ++end) {
    if (end == name.size() || name[end] == '.') prefixes.push_back(name.substr(0, end));
  }
  return prefixes;
}

/// Either may be null.
const RenameRule* earlier_rule(const RenameRule* a, const RenameRule* b) {
  return a == nullptr || (b != nullptr && b < a) ? b : a;
}

}  // namespace

std::string SourceRules::rename(std::string_view name, Node where) const {
  const auto is_under = [&](std::string_view prefix) {
    return text::has_dotted_prefix(name, without_dot(prefix));
  };
  if (std::ranges::any_of(blocked, is_under)) return std::string(name);

  const std::string_view packet = without_overload(name, where);
  for (const RenameRule& rule : names) {
    if ((rule.from == name || rule.from == packet) && applies(rule, where)) return rule.to;
  }
  const RenameRule* longest = nullptr;
  for (const RenameRule& rule : prefixes) {
    const bool is_longer =
        longest == nullptr || without_dot(rule.from).size() > without_dot(longest->from).size();
    if (is_longer && is_under(rule.from) && applies(rule, where)) longest = &rule;
  }
  return longest != nullptr ? with_prefix_replaced(name, *longest) : without_dialect(name);
}

void Renamer::Choices::add(const RenameRule& rule) {
  if (rule.scope.empty()) unscoped_ = earlier_rule(unscoped_, &rule);
  const auto is_wildcard = [](const std::string& glob) {
    return glob.empty() || glob.find_first_of("*?") != text::npos;
  };
  if (std::ranges::any_of(rule.scope, is_wildcard)) with_wildcards_.push_back(&rule);
  for (const std::string& glob : rule.scope) {
    if (is_wildcard(glob)) continue;
    by_module_.try_emplace(glob, &rule);
    longest_module_ = std::max(longest_module_, glob.size());
  }
}

const RenameRule* Renamer::Choices::choose(Node where) const {
  const RenameRule* chosen = unscoped_;
  if (!where) return chosen;
  const auto look_up = [&](std::string_view path) {
    for (const std::string_view module : dotted_prefixes(path, longest_module_)) {
      if (const auto found = by_module_.find(module); found != by_module_.end())
        chosen = earlier_rule(chosen, found->second);
    }
  };
  if (!by_module_.empty()) {
    look_up(innermost_path(where));
    for (const ModuleFrame& frame : enclosing_modules(where)) look_up(frame.path);
  }
  for (const RenameRule* rule : with_wildcards_) {
    if (earlier_rule(chosen, rule) != rule) break;
    if (applies(*rule, where)) return rule;
  }
  return chosen;
}

Renamer::Renamer(const SourceRules& rules) {
  for (const RenameRule& rule : rules.names) names_[rule.from].add(rule);
  for (const RenameRule& rule : rules.prefixes) {
    prefixes_[without_dot(rule.from)].add(rule);
    longest_prefix_ = std::max(longest_prefix_, rule.from.size());
  }
  for (const std::string& prefix : rules.blocked) {
    blocked_.insert(without_dot(prefix));
    longest_prefix_ = std::max(longest_prefix_, prefix.size());
  }
}

const RenameRule* Renamer::choose(const Table& table, std::string_view from, Node where) {
  const auto found = table.find(from);
  return found != table.end() ? found->second.choose(where) : nullptr;
}

std::string Renamer::rename(std::string_view name, Node where) const {
  if (!has_rules() && blocked_.empty()) return without_dialect(name);
  const std::vector<std::string_view> prefixes = dotted_prefixes(name, longest_prefix_);
  if (std::ranges::any_of(prefixes, [&](std::string_view prefix) { return blocked_.contains(prefix); }))
    return std::string(name);
  const RenameRule* named =
      earlier_rule(choose(names_, name, where), choose(names_, without_overload(name, where), where));
  if (named != nullptr) return named->to;
  for (const std::string_view prefix : std::views::reverse(prefixes)) {
    if (const RenameRule* rule = choose(prefixes_, prefix, where)) return with_prefix_replaced(name, *rule);
  }
  return without_dialect(name);
}

}  // namespace fxpart

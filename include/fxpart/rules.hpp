#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "fxpart/graph.hpp"

namespace FXPART_EXPORT fxpart {

struct RenameRule {
  std::string from;
  std::string to;
  /// Module globs, such as `encoder.*.mlp`, outside which the rule is off. Empty means everywhere.
  std::vector<std::string> scope{};
};

/// Makes another vocabulary of classes, functions and operators read as PyTorch's. A prefix ends at a dot,
/// written or not, so `torch` never catches `torchvision`. ExecuTorch's dialects need no rule.
struct SourceRules {
  /// Prefixes under which nothing is renamed, by any rule.
  std::vector<std::string> blocked{};
  /// Whole names, which beat any prefix. An operator's name covers its overloads.
  std::vector<RenameRule> names{};
  /// The longest that fits applies.
  std::vector<RenameRule> prefixes{};
  /// New bare names, each standing for a list of sources.
  std::map<std::string, std::vector<std::string>, std::less<>> families{};

  /// How `name` reads on the node `where`. One rule applies at most; with no node, none that has a scope.
  [[nodiscard]] std::string rename(std::string_view name, Node where = {}) const;
};

}  // namespace FXPART_EXPORT fxpart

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
  bool operator==(const RenameRule&) const = default;
};

/// Which source files are framework, and so not the model's own code: those of `torch`, `torch_npu`,
/// `megatron`, `deepspeed`, the standard library and generated code, and what these lists add. Paths match by
/// whole parts, and Windows paths in any letter case.
struct FrameRules {
  /// As imported: `timm`, `transformers.utils`.
  std::vector<std::string> skipped_packages{};
  /// The starts of paths.
  std::vector<std::string> skipped_paths{};
  /// Files or folders that are model code whatever skips them. They may stand anywhere in a path.
  std::vector<std::string> allowed_files{};

  [[nodiscard]] bool is_framework(std::string_view file) const;
  bool operator==(const FrameRules&) const = default;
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
  FrameRules frames{};

  /// The name that the rules give `name` at the node `where`. At most one rule applies. Without a node, the
  /// rules that have a scope do not apply.
  [[nodiscard]] std::string rename(std::string_view name, Node where = {}) const;
  bool operator==(const SourceRules&) const = default;
};

}  // namespace FXPART_EXPORT fxpart

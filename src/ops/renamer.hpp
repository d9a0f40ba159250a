#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "fxpart/rules.hpp"

namespace fxpart {

/// Gives the answers of `SourceRules::rename` from hash tables, so that a name costs no more under many rules
/// than under one.
class Renamer {
 public:
  /// Borrows the rules.
  explicit Renamer(const SourceRules& rules);

  /// Whether there is a rule that renames. ExecuTorch's dialects are renamed without one.
  [[nodiscard]] bool has_rules() const { return !names_.empty() || !prefixes_.empty(); }
  [[nodiscard]] std::string rename(std::string_view name, Node where) const;

 private:
  /// The rules with one `from`. They point into one list, so the smaller pointer is the earlier rule.
  class Choices {
   public:
    void add(const RenameRule& rule);
    /// The earliest that applies, else null.
    [[nodiscard]] const RenameRule* choose(Node where) const;

   private:
    const RenameRule* unscoped_ = nullptr;
    /// The earliest rule whose scope names the module outright.
    std::unordered_map<std::string_view, const RenameRule*> by_module_;
    std::size_t longest_module_ = 0;
    std::vector<const RenameRule*> with_wildcards_;
  };

  using Table = std::unordered_map<std::string_view, Choices>;

  static const RenameRule* choose(const Table& table, std::string_view from, Node where);

  std::unordered_set<std::string_view> blocked_;
  Table names_;
  Table prefixes_;
  /// Of the prefixes, blocked or renamed.
  std::size_t longest_prefix_ = 0;
};

}  // namespace fxpart

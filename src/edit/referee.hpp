#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "edit/callees.hpp"
#include "edit/layouts.hpp"
#include "edit/sharing.hpp"

namespace fxpart {

/// Decides, one after another, which replacements leave a graph's behaviour as it is. The editor and rewrites
/// share it, so both refuse the same things.
class Referee {
 public:
  /// Borrows everything.
  Referee(const Graph& graph, const Context& context, NewCallees& callees);

  /// The place for a replacement whose `erased`, `calls` and `results` are set.
  [[nodiscard]] Place place_for(const Replacement& replacement) const;
  /// The place for one that erases nothing, and that only `readers` will read.
  [[nodiscard]] Place place_for(const Replacement& replacement, std::span<const Node> readers) const;

  /// Why a replacement that has its place must not be made, or nothing. It completes the replacement: a
  /// result without a value gets its output's, and one that must be contiguous gets a call that makes it so.
  std::string objection(Replacement& replacement);
  void take(const Replacement& replacement);

  [[nodiscard]] const Sharing& sharing() const { return sharing_; }

 private:
  [[nodiscard]] std::vector<Node> inputs_of(const Replacement& replacement) const;
  [[nodiscard]] bool changes_nothing(const Replacement& replacement) const;
  [[nodiscard]] std::string object_to_autocast(const Replacement& replacement) const;
  [[nodiscard]] std::string object_to_dialect(const Replacement& replacement) const;
  [[nodiscard]] std::string object_to_recomputing(const Replacement& replacement) const;
  std::string complete_values(Replacement& replacement) const;

  const Graph& graph_;
  const Context& context_;
  NewCallees& callees_;
  NewIds ids_;
  Operators operators_;
  Places places_;
  Sharing sharing_;
  std::unordered_set<const Subgraph*> under_autocast_;
  /// Made on first use.
  std::optional<Layouts> layouts_;
};

}  // namespace fxpart

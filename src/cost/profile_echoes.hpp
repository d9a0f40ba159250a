#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "cost/profile_steps.hpp"
#include "cost/trace_operators.hpp"

namespace fxpart {

/// Tells whether the latest events of a thread are like a stretch of the graph, wherever that may be. It sees
/// only the operators that essential steps have.
class Echoes {
 public:
  static constexpr std::size_t longest = 4;

  Echoes(const RunSteps& steps, const TraceTables& tables) : tables_(&tables) {
    for (std::uint32_t i = 0; i < steps.size(); ++i) {
      if (steps[i].kind != RunStep::Kind::essential) continue;
      essentials_.push_back(&steps[i]);
      families_.resize(std::max<std::size_t>(families_.size(), steps[i].families.front() + 1));
      families_[steps[i].families.front()] = true;
    }
  }

  /// Returns whether the event is one that it sees.
  bool add(std::uint32_t family, std::uint32_t shapes) {
    if (family >= families_.size() || !families_[family]) return false;
    std::shift_left(latest_.begin(), latest_.end(), 1);
    latest_.back() = {family, shapes};
    return true;
  }

  void clear() { latest_ = {}; }

  /// Whether that many essential steps in a row could take the last `count` events.
  bool is_like_graph(std::size_t count) {
    Latest wanted = latest_;
    std::fill_n(wanted.begin(), longest - count, Seen());
    const auto [known, is_new] = known_.try_emplace({count, wanted}, false);
    const auto fits = [&](const RunStep* step, Seen seen) {
      const auto [family, shapes] = seen;
      return step->families.front() == family &&
             (shapes == 0 || fit_shapes(*step, tables_->shapes[shapes]) != ShapeFit::different);
    };
    if (is_new)
      known->second = !std::ranges::search(essentials_, std::span(wanted).last(count), fits).empty();
    return known->second;
  }

  /// False only if the shapes are known, and no essential step reads a tensor of any of them.
  bool may_share_tensor(std::uint32_t shapes) {
    if (shapes == 0) return true;
    const auto [known, is_new] = shared_.try_emplace(shapes, false);
    const auto reads_one = [&](const RunStep* step) {
      return !step->operands || std::ranges::find_first_of(*step->operands, tables_->shapes[shapes],
                                                           fits_operand) != step->operands->end();
    };
    if (is_new) known->second = std::ranges::any_of(essentials_, reads_one);
    return known->second;
  }

 private:
  /// A family and shapes.
  using Seen = std::pair<std::uint32_t, std::uint32_t>;
  using Latest = std::array<Seen, longest>;

  const TraceTables* tables_;
  std::vector<const RunStep*> essentials_;
  std::vector<bool> families_;
  Latest latest_{};
  std::map<std::pair<std::size_t, Latest>, bool> known_;
  std::map<std::uint32_t, bool> shared_;
};

}  // namespace fxpart

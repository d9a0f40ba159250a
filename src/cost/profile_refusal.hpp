#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "cost/profile_steps.hpp"
#include "cost/trace_operators.hpp"

namespace fxpart {

/// Follows the furthest that any run got, to say where a trace without a whole one parts from the graph.
class NearestRun {
 public:
  NearestRun(RunSteps& steps, const TraceTables& tables) : steps_(&steps), tables_(&tables) {}

  /// A run has had the events of that many essential steps.
  void reach(std::size_t essentials, std::uint32_t position);
  /// Each event, before any run takes it.
  void see(const TracedOperator& event, std::uint32_t family);
  void end_thread() { is_settled_ = essentials_ > 0 || is_settled_; }

  [[nodiscard]] std::string explanation() const;

 private:
  /// The essential step that is due. Null at the graph's end.
  [[nodiscard]] const RunStep* due() const;

  RunSteps* steps_;
  const TraceTables* tables_;
  std::size_t essentials_ = 0;
  std::uint32_t position_ = 0;
  /// The first operator that followed, and the first that is the one due or else a layer, with its shapes.
  std::uint32_t first_ = 0;
  std::uint32_t counterpart_ = 0;
  std::uint32_t shapes_ = 0;
  bool is_settled_ = false;
};

}  // namespace fxpart

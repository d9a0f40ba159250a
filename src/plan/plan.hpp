#pragma once

#include <span>
#include <vector>

#include "fxpart/plan.hpp"
#include "plan/piece.hpp"

namespace fxpart {

struct PlanLayout {
  Plan plan;
  /// Parallel to the plan's steps.
  std::vector<PieceLayout> pieces;
};

/// Decides what each step holds, takes and returns. Steps that have nothing to compute are left out.
PlanLayout lay_out_plan(const Program& program, const ProgramRoles& roles, std::span<const PlanStep> steps,
                        Routing routing, const Context& context);

}  // namespace fxpart

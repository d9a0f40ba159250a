#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "fxpart/program.hpp"
#include "fxpart/split.hpp"
#include "fxpart/stages.hpp"

namespace FXPART_EXPORT fxpart {

/// Some calls of the top graph that are to run as one program. A getitem goes with its producer.
struct PlanStep {
  std::vector<Node> nodes;
  /// Free text for `plan.json`, such as the name of a backend.
  std::string label{};
};

/// What `plan.json` holds. Running the steps in order, each on the values that it names, gives the program's
/// results.
struct Plan {
  struct Step {
    std::string file;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    std::string label;
  };

  /// The program's own, flattened.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Step> steps;
  /// As those of `save`.
  std::vector<std::string> notes;
};

/// The top graph's partitions and its runs of fallbacks, in an order that can run. They are labelled
/// `partition` or with their backend's name, and `fallback`.
std::vector<PlanStep> plan_steps(const Split& split);
/// One step for each stage, labelled `stage`.
std::vector<PlanStep> plan_steps(const Stages& cut);

/// How values reach the steps that read them.
enum class Routing : std::uint8_t {
  direct,  ///< From the step that makes them.
  /// The first step takes the program's inputs, each other exactly the results of the one before, and the
  /// last returns the program's. A step hands on what later ones need.
  chain,
};

/// Writes each step as a piece, and `plan.json`, into a new or empty folder: all of it or nothing. `force`
/// replaces a folder that holds a plan and nothing else. Throws as `save` does, and QueryError unless each
/// call of the top graph is in one step, and no step needs a later one.
Plan save_plan(const Program& program, std::span<const PlanStep> steps, const std::filesystem::path& folder,
               const WriteOptions& options = {}, const Context& context = {},
               Routing routing = Routing::direct);

}  // namespace FXPART_EXPORT fxpart

#pragma once

#include <span>
#include <string>
#include <vector>

#include "cost/shapes.hpp"
#include "cost/weights.hpp"
#include "fxpart/stages.hpp"
#include "split/stages/pipeline.hpp"
#include "split/stages/stage_units.hpp"

namespace fxpart {

/// What calls and stages cost under some options.
class StageCosts {
 public:
  /// Borrows the graph and the options. Throws QueryError for options that contradict each other.
  StageCosts(const Graph& graph, const StageOptions& options, const Context& context);

  [[nodiscard]] Measure measure() const { return measure_; }
  /// By node, what a call of the top graph adds to its stage, apart from weights and transfers.
  [[nodiscard]] std::span<const double> work() const { return work_; }
  /// The units as a problem in whole numbers, of which `ticks_per_cost` make one unit of cost.
  [[nodiscard]] pipeline::Problem problem_of(const StageUnits& units) const;
  [[nodiscard]] double ticks_per_cost() const { return ticks_per_cost_; }
  /// The distinct weights that some calls of the top graph read, in their nested graphs too.
  [[nodiscard]] std::vector<Vertex> weights_of(std::span<const Node> calls) const;
  [[nodiscard]] const WeightIndex& weights() const { return weights_; }
  [[nodiscard]] Stage stage_of(std::vector<Node> calls) const;
  /// What is missing from the costs of these stages.
  [[nodiscard]] std::vector<std::string> unknowns(std::span<const Stage> stages) const;

 private:
  void sum_nested_work();
  void add_weights(const StageUnits& units, pipeline::Problem& problem) const;
  void add_nets(const StageUnits& units, pipeline::Problem& problem) const;
  [[nodiscard]] double transfer_cost(Node value) const;
  [[nodiscard]] pipeline::Ticks ticks(double cost) const;

  const Graph& graph_;
  const StageOptions& options_;
  Measure measure_;
  Cost cost_;
  Shapes shapes_;
  WeightIndex weights_;
  /// These two are by call, with the graphs that it runs. Weights are not work, since calls may share them.
  std::vector<double> work_;
  std::vector<std::int64_t> flops_;
  std::vector<Node> untimed_;
  double ticks_per_cost_ = 1;
};

}  // namespace fxpart

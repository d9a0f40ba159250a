#include "fxpart/stages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "split/stages/module_starts.hpp"
#include "split/stages/stage_costs.hpp"
#include "support/saturating.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// The same units with their load as their work, so that a bottleneck within the capacity is a cut that fits.
pipeline::Problem as_packing(pipeline::Problem problem) {
  for (auto* burdens : {&problem.units, &problem.shared}) {
    for (pipeline::Burden& burden : *burdens) burden.work = burden.load;
  }
  for (pipeline::Net& net : problem.nets) net.cost = 0;
  problem.capacity = most_bytes;
  return problem;
}

class StageCutter {
 public:
  StageCutter(const Graph& graph, const StageOptions& options, const Context& context)
      : graph_(graph),
        options_(options),
        cancellation_(context.cancellation),
        costs_(graph, options, context),
        effects_(graph, context),
        units_(find_stage_units(graph, effects_, costs_.work(), options, context)),
        problem_(costs_.problem_of(units_)),
        order_(problem_.units.size()),
        result_{.balance = costs_.measure()} {
    std::iota(order_.begin(), order_.end(), Vertex{0});
  }

  Stages run() {
    if (order_.empty()) return result_;
    std::size_t count = options_.count.value_or(order_.size());
    if (options_.max_bytes) {
      result_.reason = oversized_unit();
      if (result_.reason.empty()) count = fit(count);
    }
    if (result_.reason.empty()) describe(pipeline::balance(problem_, count, order_, 0, cancellation_));
    result_.notes = costs_.unknowns(result_.stages);
    if (result_.reason.empty()) note_surprises();
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::string oversized_unit() const {
    pipeline::Meter meter(problem_);
    for (const Vertex unit : order_) {
      meter.add(unit);
      if (meter.burden().load > problem_.capacity) return why_too_large(unit, meter.burden().load);
      meter.remove(unit);
    }
    return {};
  }

  [[nodiscard]] std::string why_too_large(Vertex unit, std::int64_t load) const {
    std::vector<Node> calls;
    std::ranges::copy_if(graph_.top().nodes, std::back_inserter(calls), [&](Node node) {
      return is_operation(node) && units_.unit_of[node.index()] == unit;
    });
    const WeightIndex& weights = costs_.weights();
    const Vertex largest =
        std::ranges::max(costs_.weights_of(calls), {}, [&](Vertex weight) { return weights.bytes(weight); });
    const std::string readers = calls.size() == 1
                                    ? fmt::format("{} reads", calls.front().name())
                                    : fmt::format("{} calls from {} to {} must share a stage, and read",
                                                  calls.size(), calls.front().name(), calls.back().name());
    return fmt::format("{} {} bytes of weights, and a stage may hold {}; the largest is {}, of {}", readers,
                       load, problem_.capacity, weights.node(largest).state().name, weights.bytes(largest));
  }

  /// Finds an order that fits, and returns the number of stages to balance. Leaves a reason if more than
  /// `most` are needed.
  std::size_t fit(std::size_t most) {
    const pipeline::Problem packing = as_packing(problem_);
    const std::int64_t capacity = problem_.capacity;
    std::size_t found = pipeline::fill_greedily(packing, order_, capacity).ends.size();
    const std::int64_t total = pipeline::least_bottleneck(packing, 1, cancellation_);
    result_.fewest = total == 0 ? 1 : static_cast<std::size_t>(((total - 1) / capacity) + 1);
    // Bisects between the counts that are not worth trying and those that are known to fit.
    for (std::size_t low = result_.fewest;
         low < found && (!options_.count || (found > most && low <= most));) {
      const std::size_t count = options_.count ? most : low + ((found - low) / 2);
      pipeline::Solution packed = pipeline::balance(packing, count, order_, capacity, cancellation_);
      if (packed.cut.score.bottleneck <= capacity) {
        found = packed.cut.ends.size();
        order_ = std::move(packed.cut.order);
        continue;
      }
      low = count + 1;
      if (packed.lower_bound > capacity) result_.fewest = low;
    }
    if (found > most) {
      result_.reason = fmt::format("{} bytes of weights {} in {} of {}; they fit in {}", total,
                                   result_.fewest > most ? "cannot fit" : "were not found to fit",
                                   text::counted(most, "stage"), capacity, found);
    }
    return options_.count.value_or(found);
  }

  void describe(const pipeline::Solution& solution) {
    const pipeline::Cut& cut = solution.cut;
    stage_of_unit_.resize(order_.size());
    for (std::size_t index = 0; index < cut.ends.size(); ++index) {
      for (const Vertex unit : cut.stage(index)) stage_of_unit_[unit] = index;
    }
    std::vector<std::vector<Node>> members(cut.ends.size());
    for (const Node node : graph_.top().nodes) {
      if (node.is_call()) members[stage_of(node)].push_back(node);
    }
    for (std::size_t index = 0; index < members.size(); ++index) {
      Stage& stage = result_.stages.emplace_back(costs_.stage_of(std::move(members[index])));
      if (!units_.split_points.empty()) stage.split_point = units_.split_points[cut.stage(index).front()];
      result_.bottleneck = std::max(result_.bottleneck, stage.cost);
    }
    result_.lower_bound = solution.lower_bound >= cut.score.bottleneck
                              ? result_.bottleneck
                              : std::min(result_.bottleneck,
                                         static_cast<double>(solution.lower_bound) / costs_.ticks_per_cost());
  }

  [[nodiscard]] std::size_t stage_of(Node call) const { return stage_of_unit_[units_.unit_of[call.index()]]; }

  void note_surprises() {
    std::vector<std::string>& notes = result_.notes;
    if (options_.count && result_.stages.size() < *options_.count) {
      const std::string why =
          result_.bottleneck == 0
              ? fmt::format("no call has any {}; balance by something else", to_string(result_.balance))
              : "no more would make the dearest cheaper";
      notes.push_back(fmt::format("{} of the {} asked for: {}", text::counted(result_.stages.size(), "stage"),
                                  *options_.count, why));
    }
    if (!effects_.unknown_operators().empty() && result_.stages.size() > 1) {
      notes.push_back(
          fmt::format("there is no schema for {}{}; a write that a name does not tell would be missed",
                      effects_.unknown_operators().front(),
                      effects_.unknown_operators().size() > 1 ? " and others" : ""));
    }
    note_large_block();
    note_written_input();
    note_shared_write();
  }

  void note_large_block() {
    const auto work_of = [&](Node node) { return costs_.work()[node.index()]; };
    const Node dearest = std::ranges::max(graph_.top().nodes, {}, work_of);
    if (options_.count == 1U || !runs_nested_graph(dearest) || 2 * work_of(dearest) <= result_.bottleneck)
      return;
    result_.notes.push_back(fmt::format(
        "most of the dearest stage is the graph that {} runs, which cannot be cut{}", dearest.name(),
        dearest.target().find("wrap_with") != text::npos ? how_to_inline_blocks : ""));
  }

  void note_written_input() {
    for (const Mutation& mutation : effects_.mutations()) {
      const auto is_later = [&](Node writer) {
        return writer.is_call() && writer.subgraph().parent == nullptr && stage_of(writer) > 0;
      };
      const auto writer = std::ranges::find_if(mutation.writers, is_later);
      if (mutation.input.is_state() || writer == mutation.writers.end()) continue;
      result_.notes.push_back(fmt::format(
          "stage {} writes the input {}, so its caller sees the change only if the stages run in one process",
          stage_of(*writer), mutation.input.name()));
      return;
    }
  }

  /// Stages in one process share their tensors. Those in several have copies, which a write sets apart.
  void note_shared_write() {
    if (effects_.writes().empty()) return;
    std::unordered_map<Node, const std::vector<Node>*> group_of;
    const std::vector<std::vector<Node>> groups = effects_.storage_groups();
    for (const std::vector<Node>& group : groups) {
      for (const Node node : group) group_of.emplace(node, &group);
    }
    std::unordered_map<const std::vector<Node>*, std::size_t> checked_for;
    for (const Effect& write : effects_.writes()) {
      const auto found = group_of.find(write.input);
      if (write.node.subgraph().parent != nullptr || found == group_of.end()) continue;
      const std::size_t stage = stage_of(write.node);
      if (std::exchange(checked_for[found->second], stage + 1) == stage + 1) continue;
      if (!is_copied_apart(*found->second, stage)) continue;
      result_.notes.push_back(
          fmt::format("{} in stage {} writes storage that earlier stages pass on more than once, so these "
                      "stages give the program's results only within one process; keep the write with {} to "
                      "run them apart",
                      write.node.name(), stage, found->second->front().name()));
      return;
    }
  }

  /// Whether values of one storage that exist before `stage` enter it, or later ones, more than once in all.
  [[nodiscard]] bool is_copied_apart(std::span<const Node> group, std::size_t stage) const {
    std::vector<std::pair<Node, std::size_t>> arrivals;
    for (const Node value : group) {
      if (value.is_state() || (value.is_call() && stage_of(value) >= stage)) continue;
      for (const Node user : value.users()) {
        if (!user.is_call() || stage_of(user) >= stage)
          arrivals.emplace_back(value, user.is_call() ? stage_of(user) : result_.stages.size());
      }
    }
    sort_unique(arrivals);
    return arrivals.size() > 1 && result_.stages.size() > 1;
  }

  const Graph& graph_;
  const StageOptions& options_;
  const Cancellation& cancellation_;
  StageCosts costs_;
  Effects effects_;
  StageUnits units_;
  pipeline::Problem problem_;
  /// A topological order that can be cut within the capacity.
  std::vector<Vertex> order_;
  std::vector<std::size_t> stage_of_unit_;
  Stages result_;
};

}  // namespace

Stages stages(const Graph& graph, const StageOptions& options, const Context& context) {
  if (!options.count && !options.max_bytes)
    throw QueryError("give the number of stages, or the most bytes in one");
  if (options.count == 0U) throw QueryError("the number of stages must be 1 or more");
  if (options.max_bytes && *options.max_bytes <= 0)
    throw QueryError("the most bytes in a stage must be 1 or more");
  return StageCutter(graph, options, context).run();
}

}  // namespace fxpart

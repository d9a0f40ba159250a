#include "plan/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>

#include "fxpart/effects.hpp"
#include "fxpart/error.hpp"
#include "fxpart/node_map.hpp"
#include "graph/calls.hpp"
#include "plan/written_state.hpp"

namespace fxpart {
namespace {

constexpr std::size_t no_step = std::numeric_limits<std::size_t>::max();

class StepPlanner {
 public:
  StepPlanner(const Program& program, const ProgramRoles& roles, const Context& context)
      : graph_(program.graph()), roles_(roles), context_(context), effects_(graph_, context) {}

  PlanLayout run(std::span<const PlanStep> steps, Routing routing) {
    place_calls(steps);
    check_order();
    collect_members(steps);
    place_updates();
    place_results();
    connect();
    routing == Routing::chain ? chain_values() : return_values();
    name_values(routing);
    return {std::move(plan_), std::move(pieces_)};
  }

 private:
  void place_calls(std::span<const PlanStep> steps) {
    for (std::size_t step = 0; step < steps.size(); ++step) {
      graph_.check_contains(steps[step].nodes);
      for (const Node node : steps[step].nodes) {
        if (!node.is_call() || node.subgraph().parent != nullptr)
          throw QueryError(
              fmt::format("a step holds calls of the top graph, and {} is none", node.qualified_name()));
        std::size_t& place = step_of_[node.producer()];
        if (place != no_step && place != step)
          throw QueryError(fmt::format("{} is in steps {} and {}", node.producer().name(), place, step));
        place = step;
      }
    }
    for (const Node node : graph_.top().nodes) {
      if (!node.is_call()) continue;
      step_of_[node] = step_of_[node.producer()];
      if (step_of_[node] == no_step) throw QueryError(fmt::format("{} is in no step", node.name()));
    }
  }

  void check_order() const {
    for (const Node node : graph_.top().nodes) {
      for (const Node input : node.inputs()) {
        if (!node.is_call() || !input.is_call() || step_of_[input] <= step_of_[node]) continue;
        throw QueryError(fmt::format("{} in step {} reads {} of the later step {}", node.name(),
                                     step_of_[node], input.name(), step_of_[input]));
      }
    }
    for (const Ordering& ordering : effects_.orderings()) {
      const std::size_t before = step_of_[ordering.before];
      const std::size_t after = step_of_[ordering.after];
      if (before != no_step && after != no_step && before > after)
        throw QueryError(
            fmt::format("step {} must run before step {}: {}", before, after, to_string(ordering)));
    }
  }

  /// A value that only other steps read, and that they recompute, leaves its own.
  void collect_members(std::span<const PlanStep> steps) {
    std::unordered_map<Node, std::vector<Ordering>> orderings;
    for (const Ordering& ordering : effects_.orderings()) {
      if (ordering.kind == Ordering::Kind::mode) continue;
      if (is_recomputed(ordering.before)) orderings[ordering.before].push_back(ordering);
      if (is_recomputed(ordering.after) && ordering.writer == ordering.after)
        orderings[ordering.after].push_back(ordering);
    }
    std::vector<std::vector<Node>> own(steps.size());
    for (const Node node : graph_.top().nodes) {
      const bool is_moved = is_recomputed(node) && !node.is_getitem() && !node.users().empty() &&
                            std::ranges::all_of(node.users(), &Node::is_call);
      if (node.is_call() && !is_moved) own[step_of_[node]].push_back(node);
    }
    NodeMap<std::size_t> piece_of(graph_, no_step);
    for (std::size_t step = 0; step < steps.size(); ++step) {
      context_.cancellation.poll();
      if (own[step].empty()) continue;
      for (const Node node : own[step]) piece_of[node] = pieces_.size();
      add_piece(complete_piece(std::move(own[step])), steps[step].label);
      for (const Node member : pieces_.back().members) {
        const auto found = step_of_[member] != step ? orderings.find(member) : orderings.end();
        if (found != orderings.end()) check_recomputing(member, step, found->second);
      }
    }
    if (pieces_.empty()) add_piece({}, "");
    step_of_ = std::move(piece_of);
  }

  void check_recomputing(Node value, std::size_t step, std::span<const Ordering> orderings) const {
    for (const Ordering& ordering : orderings) {
      if (ordering.writer != value && step_of_[ordering.after] > step) continue;
      throw QueryError(
          fmt::format("step {} reads {}, which can neither enter a piece nor be computed again "
                      "there ({}); keep it with its readers",
                      step, value.name(), to_string(ordering)));
    }
  }

  void add_piece(std::vector<Node> members, const std::string& label) {
    needs_.push_back(read_from_outside(members));
    std::erase_if(needs_.back(), [&](Node node) { return roles_.is_token(node); });
    pieces_.push_back({.members = std::move(members)});
    plan_.steps.emplace_back().label = label;
  }

  void need(std::size_t step, Node node) {
    if (step_of_[node] != step) needs_[step].push_back(node);
  }

  /// The whole program copies new values into place at its end. A step may do so only when no later one
  /// reads the old value, or a view of it.
  void place_updates() {
    if (roles_.updates().empty()) return;
    NodeMap<std::size_t> last_reader(graph_);
    for (std::size_t step = 0; step < needs_.size(); ++step) {
      for (const Node node : needs_[step]) last_reader[storage_.of(node)] = step;
    }
    // An update that reads what another writes, or what a call may still write, keeps its place at the end.
    std::unordered_map<Node, Node> targets;
    for (const Update& update : roles_.updates()) targets.emplace(storage_.of(update.target), update.target);
    const bool keeps_place =
        !effects_.writes().empty() || std::ranges::any_of(roles_.updates(), [&](const Update& update) {
          const auto other = targets.find(storage_.of(update.new_value));
          return targets.at(storage_.of(update.target)) != update.target ||
                 (other != targets.end() && other->second != update.target);
        });
    for (const Update& update : roles_.updates()) {
      const std::size_t made = update.new_value.is_call() ? step_of_[update.new_value] : 0;
      const std::size_t step =
          keeps_place ? pieces_.size() - 1 : std::max(made, last_reader[storage_.of(update.target)]);
      pieces_[step].updates.push_back(update);
      need(step, update.new_value);
      need(step, update.target);
    }
  }

  /// The first step checks the constant inputs, and the last returns the results that no call computes.
  void place_results() {
    for (const Node input : graph_.top().placeholders) {
      if (roles_.is_held(input) || roles_.is_token(input)) continue;
      plan_.inputs.emplace_back(input.name());
      if (input.value().kind == ValueKind::scalar) need(0, input);
    }
    for (const Argument& result : roles_.results()) {
      const Node node = graph_.top().output.resolve(result);
      if (node && roles_.is_held(node)) need(pieces_.size() - 1, node);
    }
  }

  /// Each step holds the state that it reads. Written state lives in the first step that needs it.
  void connect() {
    const std::unordered_map<Node, Node> written =
        group_written_state(graph_, roles_, effects_, storage_, context_);
    std::unordered_map<Node, std::size_t> homes;
    for (std::size_t step = 0; step < pieces_.size(); ++step) {
      std::unordered_set<Node> seen;
      for (const Node node : needs_[step]) {
        if (!seen.insert(node).second) continue;
        if (roles_.is_held(node)) {
          const auto group = written.find(node);
          const std::size_t home =
              group != written.end() ? homes.emplace(group->second, step).first->second : step;
          pieces_[home].held.push_back(node);
          step_of_[node] = home;
          if (home == step) continue;
          if (!node.is_state()) {
            throw QueryError(
                fmt::format("steps {} and {} both use the object {}, which cannot pass between "
                            "programs; keep its calls together",
                            home, step, node.name()));
          }
        }
        pieces_[step].inputs.push_back(node);
        is_returned_[node] = true;
      }
    }
  }

  /// Each step returns what others take from it, and its share of the results.
  void return_values() {
    for (const Argument& result : roles_.results()) {
      if (const Node node = graph_.top().output.resolve(result)) is_returned_[node] = true;
    }
    for (const Node node : graph_.top().nodes) {
      if (!is_returned_[node] || step_of_[node] == no_step) continue;
      add_output(step_of_[node], node);
    }
  }

  void add_output(std::size_t step, Node node) {
    pieces_[step].outputs.emplace_back(node.id());
    plan_.steps[step].outputs.emplace_back(node.name());
  }

  /// Each step takes all that exists before it and that it, a later step or the caller still needs.
  void chain_values() {
    NodeMap<std::size_t> last_taker(graph_);
    for (std::size_t step = 0; step < pieces_.size(); ++step) {
      for (const Node node : std::exchange(pieces_[step].inputs, {})) last_taker[node] = step;
    }
    for (const Argument& result : roles_.results()) {
      if (const Node node = graph_.top().output.resolve(result)) last_taker[node] = pieces_.size() - 1;
    }
    for (const Node node : graph_.top().nodes) {
      const bool is_input = node.op() == Op::placeholder && !roles_.is_held(node) && !roles_.is_token(node);
      if (is_input) pieces_.front().inputs.push_back(node);
      if (!is_input && step_of_[node] == no_step) continue;
      for (std::size_t step = is_input ? 0 : step_of_[node]; step < last_taker[node]; ++step) {
        add_output(step, node);
        pieces_[step + 1].inputs.push_back(node);
      }
    }
  }

  void name_values(Routing routing) {
    for (const Argument& result : roles_.results()) {
      const Node node = graph_.top().output.resolve(result);
      std::string name = node ? std::string(node.name()) : fmt::format("output_{}", plan_.outputs.size());
      if (!node) {
        while (graph_.find(name)) name += '_';
        pieces_.back().outputs.push_back(result);
        plan_.steps.back().outputs.push_back(name);
      } else if (routing == Routing::chain) {
        add_output(pieces_.size() - 1, node);
      }
      plan_.outputs.push_back(std::move(name));
    }
    const std::size_t digits = std::to_string(pieces_.size() - 1).size();
    for (std::size_t step = 0; step < pieces_.size(); ++step) {
      plan_.steps[step].file = fmt::format("step_{:0{}}.pt2", step, digits);
      for (const Node input : pieces_[step].inputs) plan_.steps[step].inputs.emplace_back(input.name());
    }
  }

  const Graph& graph_;
  const ProgramRoles& roles_;
  const Context& context_;
  Effects effects_;
  SharedStorage storage_{graph_, context_};
  /// The step that gives each value: first as the caller numbers them, and from `collect_members` on as the
  /// plan does.
  NodeMap<std::size_t> step_of_{graph_, no_step};
  NodeMap<bool> is_returned_{graph_};
  /// By step, what it must hold or take.
  std::vector<std::vector<Node>> needs_;
  Plan plan_;
  std::vector<PieceLayout> pieces_;
};

}  // namespace

PlanLayout lay_out_plan(const Program& program, const ProgramRoles& roles, std::span<const PlanStep> steps,
                        Routing routing, const Context& context) {
  return StepPlanner(program, roles, context).run(steps, routing);
}

std::vector<PlanStep> plan_steps(const Stages& cut) {
  std::vector<PlanStep> steps;
  steps.reserve(cut.stages.size());
  for (const Stage& stage : cut.stages) steps.push_back({stage.nodes, "stage"});
  return steps;
}

std::vector<PlanStep> plan_steps(const Split& split) {
  std::vector<PlanStep> steps;
  if (split.schedules.empty()) return steps;
  bool is_in_fallbacks = false;
  for (const auto& [partition, node] : split.schedules.front().order) {
    if (partition) {
      steps.push_back({split.partitions.at(*partition).nodes,
                       split.backend_of.empty() ? "partition" : split.backend_of.at(*partition)});
    } else {
      if (!is_in_fallbacks) steps.push_back({{}, "fallback"});
      append_with_getitems(node, steps.back().nodes);
    }
    is_in_fallbacks = !partition;
  }
  return steps;
}

}  // namespace fxpart

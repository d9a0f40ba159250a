#include "cost/profile_steps.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "graph/subgraphs.hpp"
#include "graph/values.hpp"
#include "ops/names.hpp"
#include "ops/operators.hpp"
#include "source/vocabulary.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

bool may_be_float_tensor(const Value& value) {
  return may_be_tensor(value) && value.dtype != "bool" && value.dtype.find("int") == text::npos;
}

class StepWriter {
 public:
  StepWriter(const Graph& graph, const Context& context, Numbering<std::string>& families)
      : context_(&context),
        operators_(graph, context),
        families_(&families),
        origins_(graph.size()),
        has_state_(std::ranges::any_of(graph.nodes(), &Node::is_state)) {
    write_graph(graph.top(), {}, std::nullopt);
  }

  std::vector<RunStep> take() { return std::move(steps_); }

 private:
  using Kind = RunStep::Kind;

  /// What a value was computed from.
  struct Origin {
    /// A floating-point input or a parameter.
    bool has_data = false;
    /// No tensor but state.
    bool is_weight = false;
  };

  [[nodiscard]] std::uint32_t here() const { return static_cast<std::uint32_t>(steps_.size()); }

  std::uint32_t append(RunStep step) {
    if (steps_.size() >= context_->limits.nodes) {
      throw BudgetError(
          fmt::format("with its nested graphs written out, a run has more than {} calls (the limit nodes)",
                      context_->limits.nodes));
    }
    step.next = here() + 1;
    steps_.push_back(std::move(step));
    return here() - 1;
  }

  void jump_to(std::uint32_t step) { steps_[append({})].next = step; }

  [[nodiscard]] Origin origin_of(Node node) const {
    if (!node.is_call()) {
      const bool is_data = !node.is_state() || node.state().kind == StateKind::parameter;
      // In a graph that names no state, any input may be a weight.
      return {is_data && may_be_float_tensor(node.value()) && node.nested() == nullptr,
              node.is_state() || !has_state_};
    }
    Origin origin;
    if (!may_be_tensor(node.value())) return origin;
    bool reads_other_tensor = false;
    for (const Node input : node.inputs()) {
      const Origin from = origins_[input.index()];
      origin.has_data = origin.has_data || from.has_data;
      origin.is_weight = origin.is_weight || from.is_weight;
      reads_other_tensor = reads_other_tensor || (!from.is_weight && may_be_tensor(input.value()));
    }
    origin.is_weight =
        origin.is_weight && !reads_other_tensor && (has_state_ || operators_[node].role == Role::view);
    return origin;
  }

  void write_graph(const Subgraph& subgraph, std::span<const Node> operands,
                   std::optional<std::uint32_t> caller) {
    std::size_t placeholder = 0;
    for (const Node node : subgraph.nodes) {
      context_->cancellation.poll();
      const bool is_fed = node.op() == Op::placeholder && placeholder < operands.size();
      const Node operand = is_fed ? operands[placeholder++] : Node();
      origins_[node.index()] = operand ? origins_[operand.index()] : origin_of(node);
      if (!is_operation(node)) continue;
      runs_nested_graph(node) ? write_higher_order(node, caller) : write_call(node, caller);
    }
  }

  void write_call(Node call, std::optional<std::uint32_t> caller) {
    const Operator& op = operators_[call];
    const bool is_operator_call = op.schema() != nullptr || op.name.ends_with(".default") || op.wrapper;
    if (!is_operator_call && !may_be_tensor(call.value())) return;
    const std::string family = family_of_layer(op.name).value_or(family_of_name(op.base));
    const bool has_event = is_operator_call || context_->schemas.find("aten." + family);
    const bool is_essential = has_event && op.role == Role::compute && origins_[call.index()].has_data &&
                              may_be_float_tensor(call.value());
    RunStep glue{.kind = Kind::glue, .node = call, .is_opaque = true, .caller = caller};
    if (op.wrapper) {
      // Functionalization copies what the operator writes.
      steps_[append(glue)].families = {families_->number("clone"), families_->number("as_strided")};
    }
    RunStep step{.kind = is_essential ? Kind::essential : Kind::minor,
                 .node = call,
                 .families = {families_->number(family)},
                 .spelling = families_->number(op.base),
                 .is_opaque = op.schema() == nullptr || op.wrapper,
                 .operands = is_operator_call ? operands_of(call, op) : std::nullopt,
                 .caller = caller};
    step.is_layer = is_essential && !op.is_commutative && applies_matrix(call);
    if (steps_[append(std::move(step))].is_opaque) append(std::move(glue));
  }

  [[nodiscard]] bool applies_matrix(Node call) const {
    const auto is_matrix = [&](Node input) {
      return origins_[input.index()].is_weight && input.value().shape && input.value().shape->size() >= 2 &&
             (has_state_ || input != first_operand(call));
    };
    return !origins_[call.index()].is_weight && std::ranges::any_of(call.inputs(), is_matrix);
  }

  [[nodiscard]] std::optional<std::vector<RunStep::Operand>> operands_of(Node call,
                                                                         const Operator& op) const {
    if (op.schema() == nullptr && (op.wrapper || !call.kwargs().empty())) return std::nullopt;
    std::vector<RunStep::Operand> operands;
    bool has_activation = false;
    const std::size_t count = op.schema() != nullptr ? op.schema()->arguments.size() : call.args().size();
    for (std::size_t i = 0; i < count; ++i) {
      const Argument* argument = op.schema() != nullptr ? op.argument(call, i) : &call.args()[i];
      const Node input = argument != nullptr ? call.resolve(*argument) : Node();
      if (!input || !may_be_tensor(input.value())) continue;
      const auto& shape = input.value().shape;
      if (!shape) return std::nullopt;
      if (shape->empty()) continue;
      const Origin origin = origins_[input.index()];
      const bool is_first_activation =
          origin.has_data && !origin.is_weight && !std::exchange(has_activation, true);
      operands.push_back({*shape, origin.is_weight || is_first_activation});
    }
    if (!has_activation && !operands.empty()) operands.front().must_fit = true;
    return operands;
  }

  /// The operators that PyTorch runs around the graphs are those of `torch/_higher_order_ops`.
  void write_higher_order(Node call, std::optional<std::uint32_t> caller) {
    const std::vector<const Subgraph*> graphs = graphs_run_by(call);
    const std::string_view name = operators_.outer(call).base;
    RunStep glue{.kind = Kind::glue, .node = call, .is_opaque = true, .caller = caller};
    if (name == "cond" || name.starts_with("while_loop")) glue.families = {families_->number("is_nonzero")};
    if (name == "map_impl") glue.families = {families_->number("unbind"), families_->number("stack")};
    const bool runs_once = name.starts_with("wrap") || name.starts_with("invoke_") ||
                           text::is_one_of(name, {"hints_wrapper", "tag_activation_checkpoint"});
    glue.takes_anything = !runs_once && glue.families.empty();
    const std::uint32_t start = append(glue);
    if (name == "cond") return write_branches(graphs, start);
    for (const Subgraph* nested : graphs) {
      if (runs_once) {
        write_nested(*nested, start);
        continue;
      }
      const std::uint32_t fork = append({});
      write_nested(*nested, start);
      jump_to(start);
      steps_[fork].other = here();
    }
  }

  void write_nested(const Subgraph& nested, std::uint32_t caller) {
    write_graph(nested, operands_passed(steps_[caller].node, nested), caller);
  }

  void write_branches(std::span<const Subgraph* const> graphs, std::uint32_t caller) {
    std::vector<std::uint32_t> forks;
    std::vector<std::uint32_t> exits;
    for (const Subgraph* nested : graphs) {
      if (!forks.empty()) steps_[forks.back()].other = here();
      forks.push_back(append({}));
      write_nested(*nested, caller);
      exits.push_back(append({}));
    }
    for (const std::uint32_t exit : exits) steps_[exit].next = here();
    if (graphs.size() != 2) return;
    const auto branch = [&](std::size_t i) {
      return std::span(steps_).subspan(forks[i], exits[i] - forks[i]);
    };
    if (!std::ranges::equal(branch(0), branch(1), {}, &RunStep::families, &RunStep::families)) return;
    steps_[caller].branches = std::ranges::equal(branch(0), branch(1), may_have_same_shapes)
                                  ? RunStep::Branch::alike
                                  : RunStep::Branch::distinct_by_shapes;
  }

  static bool may_have_same_shapes(const RunStep& a, const RunStep& b) {
    const auto may_be_same_size = [](const Dim& x, const Dim& y) {
      return !x.expression.empty() || !y.expression.empty() || x == y;
    };
    const auto may_be_same = [&](const RunStep::Operand& x, const RunStep::Operand& y) {
      return std::ranges::equal(x.shape, y.shape, may_be_same_size);
    };
    return !a.operands || !b.operands || std::ranges::equal(*a.operands, *b.operands, may_be_same);
  }

  const Context* context_;
  Operators operators_;
  Numbering<std::string>* families_;
  std::vector<Origin> origins_;
  bool has_state_;
  std::vector<RunStep> steps_;
};

}  // namespace

bool fits_operand(const RunStep::Operand& operand, std::span<const std::int64_t> sizes) {
  return std::ranges::equal(operand.shape, sizes, [](const Dim& dim, std::int64_t size) {
    return !dim.expression.empty() || dim.size.value_or(size) == size;
  });
}

ShapeFit fit_shapes(const RunStep& step, const ArgumentShapes& shapes) {
  if (!step.operands) return ShapeFit::possible;
  const std::vector<RunStep::Operand>& operands = *step.operands;
  bool is_same = operands.size() == shapes.size();
  if (!is_same && (step.is_layer || operands.empty())) return ShapeFit::different;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (i < shapes.size() && fits_operand(operands[i], shapes[i])) continue;
    if (operands[i].must_fit) return ShapeFit::different;
    is_same = false;
  }
  return is_same ? ShapeFit::same : ShapeFit::possible;
}

RunSteps::RunSteps(const Graph& graph, const Context& context)
    : steps_(StepWriter(graph, context, families_).take()), ahead_(steps_.size() + 1) {
  using Kind = RunStep::Kind;
  // A graph of integers, or of views alone, has only its minor steps to be known by.
  if (std::ranges::count(steps_, Kind::essential, &RunStep::kind) == 0) {
    const Operators operators(graph, context);
    for (RunStep& step : steps_) {
      if (step.kind != Kind::minor || step.is_opaque) continue;
      if (!operators[step.node].is_assertion_or_size()) step.kind = Kind::essential;
    }
  }
  for (const RunStep& step : steps_) {
    if (step.is_layer) layer_families_.push_back(step.families.front());
  }
  sort_unique(layer_families_);
}

std::span<const RunSteps::Ahead> RunSteps::ahead_of(std::uint32_t position) {
  // Bounds the work for one event, however many minor steps follow each other.
  constexpr std::size_t most_steps = 1024;
  std::vector<Ahead>& ahead = ahead_[position];
  if (!ahead.empty()) return ahead;
  std::unordered_set<std::uint32_t> seen;
  std::vector<std::uint32_t> beyond{position};
  for (const bool passes_essential : {false, true}) {
    std::vector<std::uint32_t> queue = std::exchange(beyond, {});
    for (std::size_t i = 0; i < queue.size() && ahead.size() < most_steps; ++i) {
      const std::uint32_t at = queue[i];
      if (!seen.insert(at).second) continue;
      if (at == size() || steps_[at].kind != RunStep::Kind::jump) ahead.push_back({at, passes_essential});
      if (at == size()) continue;
      const RunStep& step = steps_[at];
      (step.kind == RunStep::Kind::essential ? beyond : queue).push_back(step.next);
      if (step.other) queue.push_back(*step.other);
    }
  }
  return ahead;
}

RunSteps::Name RunSteps::name_of_event(std::string_view name, const SourceRules& rules) {
  const std::string renamed = rules.rename(dotted_operator(name));
  const std::string_view base = parse_operator_name(renamed).base;
  return {families_.number(family_of_name(base)), families_.number(base), name.find(' ') == text::npos};
}

bool RunSteps::is_layer_family(std::uint32_t family) const {
  return std::ranges::binary_search(layer_families_, family);
}

}  // namespace fxpart

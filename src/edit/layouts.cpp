#include "edit/layouts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <ranges>
#include <unordered_set>

#include "graph/calls.hpp"
#include "graph/subgraphs.hpp"
#include "graph/values.hpp"
#include "ops/names.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

using Flow = Layouts::Flow;

/// Whether `word` is in a list that has a space between its words.
bool is_among(std::string_view word, std::string_view words) {
  return std::ranges::count(text::split(words, ' '), word) > 0;
}

Flow flow_by_name(std::string_view target, std::string_view base) {
  const std::string family = family_of_name(base);
  if (is_among(family,
               "linear mm addmm bmm baddbmm matmul embedding softmax _softmax log_softmax _log_softmax "
               "layer_norm native_layer_norm"))
    return Flow::contiguous;
  if (is_among(family, "view _unsafe_view view_as view_as_complex")) return Flow::views;
  if (is_among(family,
               "reshape reshape_as flatten unflatten squeeze unsqueeze alias detach dropout cat mean sum "
               "rms_norm"))
    return Flow::regroups;
  if (is_among(family,
               "permute transpose t numpy_T mT mH adjoint movedim moveaxis swapaxes swapdims expand "
               "expand_as broadcast_to slice select narrow split split_with_sizes tensor_split chunk unbind "
               "diagonal unfold einsum getitem getattr scaled_dot_product_attention"))
    return Flow::rearranges;
  if (family.starts_with("as_strided") ||
      is_among(family,
               "sym_stride stride sym_storage_offset is_contiguous _reshape_alias resize resize_as set"))
    return Flow::inspects;
  // Without an overload, as in a symbolic trace, the usual ones stand in.
  const bool is_elementwise = elementwise_rule(target) || is_cast_family(family) ||
                              elementwise_rule(fmt::format("aten.{}.default", family)) ||
                              elementwise_rule(fmt::format("aten.{}.Tensor", family));
  return is_elementwise ? Flow::elementwise : Flow::other;
}

bool is_real_axis(const Dim& dim) { return dim != Dim{1}; }

/// Whether two tensors differ at most in axes of size 1.
bool have_same_real_axes(const Value& a, const Value& b) {
  if (!a.shape || !b.shape || a.dtype != b.dtype) return false;
  std::array<std::vector<Dim>, 2> real;
  std::ranges::copy_if(*a.shape, std::back_inserter(real[0]), is_real_axis);
  std::ranges::copy_if(*b.shape, std::back_inserter(real[1]), is_real_axis);
  return real[0] == real[1];
}

/// Whether a `permute` or a `transpose` moves only axes of size 1.
bool keeps_real_axes_in_order(Node call, const Operator& op, const Value& operand) {
  if (!operand.shape || op.schema() == nullptr) return false;
  const std::int64_t rank = std::ssize(*operand.shape);
  const auto axis_of = [&](const Argument* given) -> std::optional<std::size_t> {
    const auto* axis = given != nullptr ? given->get_if<std::int64_t>() : nullptr;
    if (axis == nullptr || *axis < -rank || *axis >= rank) return std::nullopt;
    return static_cast<std::size_t>((*axis + rank) % rank);
  };
  std::vector<std::size_t> order;
  if (const Argument* axes = op.argument(call, "dims");
      axes != nullptr && axes->get_if<Argument::List>() != nullptr) {
    for (const Argument& given : *axes->get_if<Argument::List>()) {
      const std::optional<std::size_t> axis = axis_of(&given);
      if (!axis) return false;
      order.push_back(*axis);
    }
  } else {
    const std::optional<std::size_t> first = axis_of(op.argument(call, "dim0"));
    const std::optional<std::size_t> second = axis_of(op.argument(call, "dim1"));
    if (!first || !second) return false;
    order.resize(operand.shape->size());
    std::iota(order.begin(), order.end(), std::size_t{0});
    std::swap(order[*first], order[*second]);
  }
  const std::vector<Dim>& shape = *operand.shape;
  std::erase_if(order, [&](std::size_t axis) { return !is_real_axis(shape[axis]); });
  return std::ranges::is_sorted(order);
}

/// Corrects the flow that an operator's name suggests, for one call. `operand` is its first argument's value.
Flow flow_of_call(Flow by_name, std::string_view base, const Argument* memory_format, const Value& operand,
                  const Value& result) {
  const auto* format = memory_format != nullptr ? memory_format->get_if<Literal>() : nullptr;
  if (format != nullptr && format->text != "torch.preserve_format")
    return format->text == "torch.contiguous_format" ? Flow::contiguous : Flow::other;
  if (base == "contiguous") return Flow::contiguous;
  // It keeps only channels-last layouts, which have four or five axes.
  if (base == "rms_norm" && result.shape && result.shape->size() < 4) return Flow::contiguous;
  // These cannot fail, and leave a contiguous tensor so.
  const bool keeps_all = (by_name == Flow::views || base == "expand" || base == "slice") &&
                         have_same_real_axes(operand, result) &&
                         (base != "slice" || operand.shape == result.shape);
  return keeps_all ? Flow::regroups : by_name;
}

/// Whether an operand can affect the order of an elementwise result's axes.
bool has_axis_order(const Value& value) {
  if (is_size_or_scalar(value)) return false;
  return !value.shape || std::ranges::count_if(*value.shape, is_real_axis) > 1;
}

/// Decides from a call's operands, given in order, whether its result is sure to be contiguous.
class ContiguityVote {
 public:
  ContiguityVote(Flow flow, const Value& result) : flow_(flow), result_(result) {}

  void add(const Value& operand, bool is_contiguous) {
    if (is_size_or_scalar(operand) || is_decided_) return;
    if (flow_ == Flow::elementwise && !has_axis_order(operand)) return;
    are_all_contiguous_ &= is_contiguous;
    // The first operand that has every axis decides the order of all.
    is_decided_ = flow_ == Flow::elementwise && operand.shape && operand.shape == result_.shape;
  }

  [[nodiscard]] bool holds() const {
    const bool follows = flow_ == Flow::elementwise || flow_ == Flow::regroups || flow_ == Flow::views;
    return flow_ == Flow::contiguous || (follows && are_all_contiguous_);
  }

 private:
  Flow flow_;
  const Value& result_;
  bool are_all_contiguous_ = true;
  bool is_decided_ = false;
};

/// The distinct values, by first use, from which a tree of elementwise calls takes the order of its axes.
/// `expand(id, inputs)` lists the inputs of a call in the tree, and says whether it is one.
template <class Expand>
std::vector<NodeId> leaves_of(NodeId root, const Expand& expand) {
  std::vector<NodeId> leaves;
  std::unordered_set<NodeId> seen;
  for (std::vector<NodeId> pending{root}, inputs; !pending.empty(); inputs.clear()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (!seen.insert(id).second) continue;
    if (!expand(id, inputs)) leaves.push_back(id);
    pending.insert(pending.end(), inputs.rbegin(), inputs.rend());
  }
  return leaves;
}

}  // namespace

Layouts::Layouts(const Graph& graph, const Context& context, const Sharing& sharing, NewCallees& callees)
    : graph_(graph),
      context_(context),
      sharing_(sharing),
      callees_(callees),
      operators_(graph, context, Wrappers::keep),
      ids_(graph),
      is_contiguous_(graph.size()),
      demands_(graph.size()),
      has_demands_(graph.subgraphs().size()) {
  for (const Operator& op : operators_.all()) flows_.push_back(flow_by_name(op.name, op.base));
  find_contiguous();
  find_demands(graph.top(), {});
}

Layouts::Flow Layouts::flow_of(Node call) const {
  if (call.is_getitem()) return Flow::regroups;
  const Operator& op = operators_[call];
  const Flow by_name = flows_[operators_.index(call)];
  const Node operand = first_operand(call);
  if (!operand || (op.role == Role::compute && by_name != Flow::regroups)) return by_name;
  if ((op.base == "permute" || op.base == "transpose") && keeps_real_axes_in_order(call, op, operand.value()))
    return Flow::regroups;
  if (op.role == Role::assertion) {
    const Argument* strides = op.argument(call, "stride");
    return strides != nullptr && !strides->is_none() ? Flow::inspects : by_name;
  }
  const Argument* format = op.role == Role::cast ? op.argument(call, "memory_format") : nullptr;
  return flow_of_call(by_name, op.base, format, operand.value(), call.value());
}

void Layouts::find_contiguous() {
  for (const Node node : graph_.nodes()) {
    context_.cancellation.poll();
    if (!node.is_call()) continue;
    // A call that returns one of its arguments does not make it dense.
    const Flow flow = flow_of(node);
    const bool may_return_operand = flow == Flow::elementwise && sharing_.may_be_view(node);
    ContiguityVote vote(may_return_operand ? Flow::regroups : flow, node.value());
    for (const Node input : node.inputs()) {
      vote.add(input.value(), is_contiguous_[input.index()]);
      if (may_return_operand) break;
    }
    is_contiguous_[node.index()] = vote.holds();
  }
}

Layouts::Demand Layouts::demand_of_call(Node call) {
  const Demand own = demands_[call.index()];
  if (runs_nested_graph(call)) {
    // The branches of a `cond`, and the turns of a loop, must agree in their strides.
    const bool is_block = operators_[call].base.starts_with("wrap");
    Demand strongest;
    for (const Node input : call.inputs()) {
      if (input.nested() == nullptr) continue;
      find_demands(*input.nested(),
                   is_block && input.nested()->calls.size() == 1 ? own : Demand{Need::same, call});
      for (const Node placeholder : input.nested()->placeholders)
        strongest = std::ranges::max(strongest, demands_[placeholder.index()], {}, &Demand::need);
    }
    return strongest;
  }
  // Random numbers are laid out in the order of memory.
  if (sharing_.draws(call)) return {Need::same, call};
  // Strides decide whether `reshape` or `contiguous` copies. For `to`, the dtype does.
  const bool converts = text::is_one_of(operators_[call].base, {"to", "type_as"});
  if (!converts && sharing_.shows_whether_it_copies(call)) return {Need::same, call};
  switch (flow_of(call)) {
    case Flow::contiguous:
      return {};
    case Flow::views:
      return own.need == Need::same ? own : Demand{Need::contiguous_or_same, call};
    case Flow::rearranges:
      return {own.need == Need::none ? Need::none : Need::same, own.reader};
    case Flow::inspects:
      return {Need::same, call};
    default:
      return own;
  }
}

void Layouts::find_demands(const Subgraph& subgraph, Demand of_results) {
  const std::size_t position = subgraph_index(graph_, subgraph);
  if (has_demands_[position]) return;
  has_demands_[position] = true;
  for (const Node node : std::views::reverse(subgraph.nodes)) {
    context_.cancellation.poll();
    const Demand demand = node.is_call() ? demand_of_call(node) : of_results;
    for (const Node input : node.inputs()) {
      if (demand.need > demands_[input.index()].need) demands_[input.index()] = demand;
    }
  }
}

/// Whether both the old output and the new are elementwise in the same operands, in the same order.
bool Layouts::has_same_operands(const Replacement& replacement, std::size_t output,
                                const std::vector<Flow>& flows) const {
  const auto expand = [&](NodeId id, std::vector<NodeId>& inputs) {
    if (ids_.is_new(id)) {
      if (flows[ids_.position(id)] != Flow::elementwise) return false;
      for_each_input(replacement.calls[ids_.position(id)], [&](NodeId input) { inputs.push_back(input); });
      return true;
    }
    const Node node = graph_[id];
    if (!is_erased_by(replacement, node) || flow_of(node) != Flow::elementwise)
      return !has_axis_order(node.value());
    inputs.assign(node.inputs().ids().begin(), node.inputs().ids().end());
    return true;
  };
  // A bare capture need not be dense, as the result of an elementwise call is.
  const auto result = std::get<NodeId>(replacement.results[output].variant());
  return ids_.is_new(result) &&
         leaves_of(result, expand) == leaves_of(replacement.outputs[output].id(), expand);
}

std::string Layouts::keep_strides(Replacement& replacement) {
  std::vector<Flow> flows;
  std::vector<bool> are_contiguous;
  const auto is_contiguous = [&](NodeId id) -> bool {
    return ids_.is_new(id) ? are_contiguous[ids_.position(id)] : is_contiguous_[static_cast<std::size_t>(id)];
  };
  const auto value_of = [&](NodeId id) -> const Value& {
    return ids_.is_new(id) ? replacement.calls[ids_.position(id)].value : graph_[id].value();
  };
  for (const NewCall& call : replacement.calls) {
    const NewCallee& callee = callees_[call.target];
    const auto* operand = call.args.empty() ? nullptr : call.args.front().get_if<NodeId>();
    const auto known = new_flows_.try_emplace(&callee, Flow::regroups);
    if (known.second && call.target != getitem_operator)
      known.first->second = flow_by_name(callee.target, callee.base);
    flows.push_back(flow_of_call(known.first->second, callee.base, callee.argument(call, "memory_format"),
                                 operand != nullptr ? value_of(*operand) : Value(), call.value));
    ContiguityVote vote(flows.back(), call.value);
    for_each_input(call, [&](NodeId input) { vote.add(value_of(input), is_contiguous(input)); });
    are_contiguous.push_back(vote.holds());
  }
  for (std::size_t i = 0; i < replacement.outputs.size(); ++i) {
    const Node output = replacement.outputs[i];
    const auto [need, reader] = demands_[output.index()];
    const auto* result = replacement.results[i].get_if<NodeId>();
    if (need == Need::none || result == nullptr || !may_be_tensor(output.value())) continue;
    if (has_same_operands(replacement, i, flows)) continue;
    if (need == Need::same && !is_contiguous_[output.index()])
      return fmt::format("{} depends on the strides of {}, and the replacement's may differ", reader.name(),
                         output.name());
    if (is_contiguous(*result)) continue;
    replacement.calls.push_back({"aten.contiguous.default", {*result}, {}, output.value()});
    replacement.results[i] = ids_.at(replacement.calls.size() - 1);
  }
  return {};
}

}  // namespace fxpart

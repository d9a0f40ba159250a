#include "edit/referee.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "graph/calls.hpp"
#include "graph/values.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// Whether a call is sure to return the very tensor that it is given, untouched.
bool returns_its_operand(Node call, const Operator& op) {
  if (op.schema() == nullptr ||
      !text::is_one_of(op.family, {"dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"}))
    return false;
  const Argument* train = op.argument(call, "train");
  const Argument* probability = op.argument(call, "p");
  return (train != nullptr && *train == Argument(false)) ||
         (probability != nullptr && *probability == Argument(0.0));
}

bool turns_autocast_on(Node call) {
  constexpr std::size_t enabled = 2;
  const Argument::List& args = call.args();
  return call.target() == "higher_order.wrap_with_autocast" &&
         (args.size() <= enabled || args[enabled] != Argument(false));
}

}  // namespace

Referee::Referee(const Graph& graph, const Context& context, NewCallees& callees)
    : graph_(graph),
      context_(context),
      callees_(callees),
      ids_(graph),
      operators_(graph, context),
      places_(graph, context),
      sharing_(graph, context, callees) {
  for (const Subgraph& subgraph : graph.subgraphs()) {
    const bool turns_on = std::ranges::any_of(subgraph.calls, turns_autocast_on, &Subgraph::Call::node);
    if (turns_on || under_autocast_.contains(subgraph.parent)) under_autocast_.insert(&subgraph);
  }
}

std::vector<Node> Referee::inputs_of(const Replacement& replacement) const {
  std::vector<Node> inputs;
  const auto add = [&](NodeId id) {
    if (!ids_.is_new(id)) inputs.push_back(graph_[id]);
  };
  for (const NewCall& call : replacement.calls) for_each_input(call, add);
  for (const Argument& result : replacement.results) result.for_each_node(add);
  sort_unique(inputs);
  return inputs;
}

Place Referee::place_for(const Replacement& replacement) const {
  std::vector<Node> old_inputs;
  for (const Node member : replacement.erased)
    old_inputs.insert(old_inputs.end(), member.inputs().begin(), member.inputs().end());
  sort_unique(old_inputs);
  std::vector<Node> also_read;
  std::ranges::set_difference(inputs_of(replacement), old_inputs, std::back_inserter(also_read));
  return places_.for_replacement({.nodes = replacement.erased}, also_read);
}

Place Referee::place_for(const Replacement& replacement, std::span<const Node> readers) const {
  return places_.for_call(inputs_of(replacement), readers);
}

/// Whether it only skips calls that return their operand, as dropout does in evaluation.
bool Referee::changes_nothing(const Replacement& replacement) const {
  if (!replacement.calls.empty() || replacement.results.size() != 1) return false;
  Node node = replacement.outputs.front();
  std::size_t skipped = 0;
  for (; node && is_erased_by(replacement, node) && returns_its_operand(node, operators_[node]); ++skipped)
    node = first_operand(node);
  return node && skipped == replacement.erased.size() && replacement.results.front() == Argument(node.id());
}

std::string Referee::object_to_autocast(const Replacement& replacement) const {
  if (!under_autocast_.contains(&replacement.before.subgraph())) return {};
  for (const NewCall& call : replacement.calls) {
    // An operator that takes its own place is converted as it was.
    const bool is_like_for_like = replacement.outputs.size() == 1 && &call == &replacement.calls.back() &&
                                  replacement.outputs.front().target() == call.target;
    if (!callees_[call.target].is_converted_by_autocast || is_like_for_like) continue;
    return fmt::format("{} runs under autocast, which may give {} another dtype",
                       replacement.outputs.front().name(), call.target);
  }
  return {};
}

/// A matched call may stay because something else reads it. A replacement that goes around it computes it
/// again, and so would miss a write to its value, or see a later write to its input.
std::string Referee::object_to_recomputing(const Replacement& replacement) const {
  if (replacement.erased.size() == replacement.match.nodes.size()) return {};
  const std::vector<Node> inputs = inputs_of(replacement);
  const auto is_read = [&](Node node) { return std::ranges::binary_search(inputs, node); };
  for (const Node kept : replacement.match.nodes) {
    if (is_erased_by(replacement, kept) || operators_[kept].role == Role::assertion) continue;
    if (is_read(kept) && std::ranges::none_of(kept.inputs(), is_read)) continue;
    const auto is_changed = [&](Node node) { return sharing_.is_written_after(node, kept); };
    if (is_changed(kept) || std::ranges::any_of(kept.inputs(), is_changed))
      return fmt::format("{} is shared, and it or its input is written afterwards", kept.name());
  }
  return {};
}

/// PyTorch refuses to load a functionalized program that has a call that writes.
std::string Referee::object_to_dialect(const Replacement& replacement) const {
  const std::string& dialect = graph_.provenance().dialect;
  if (dialect != "ATEN" && dialect != "EDGE") return {};
  for (const NewCall& call : replacement.calls) {
    const std::optional<Schema>& schema = callees_[call.target].schema;
    if (schema && std::ranges::any_of(schema->arguments, &SchemaArgument::is_written))
      return fmt::format("{} writes an argument, and the dialect {} allows no such call", call.target,
                         dialect);
  }
  return {};
}

std::string Referee::complete_values(Replacement& replacement) const {
  for (std::size_t i = 0; i < replacement.results.size(); ++i) {
    const Node output = replacement.outputs[i];
    const auto* id = replacement.results[i].get_if<NodeId>();
    if (id == nullptr) {
      const bool is_number = is_size_or_scalar(output.value());
      if (output.users().empty() || (is_number && output.users().back().op() != Op::output)) continue;
      return fmt::format("{} is {}, so the constant {} cannot stand for it", output.name(),
                         is_number ? "returned" : "no number", to_string(replacement.results[i]));
    }
    const Value& value = ids_.is_new(*id) ? replacement.calls[ids_.position(*id)].value : graph_[*id].value();
    if (!may_be_same_value(value, output.value())) {
      return fmt::format("{} is {}, and the replacement gives {}", output.name(), to_string(output.value()),
                         to_string(value));
    }
    if (ids_.is_new(*id) && output.value().kind != ValueKind::unknown)
      replacement.calls[ids_.position(*id)].value = output.value();
  }
  return {};
}

std::string Referee::objection(Replacement& replacement) {
  std::string reason = complete_values(replacement);
  if (!reason.empty() || changes_nothing(replacement)) return reason;
  reason = object_to_autocast(replacement);
  if (reason.empty()) reason = object_to_dialect(replacement);
  if (reason.empty()) reason = object_to_recomputing(replacement);
  if (reason.empty()) reason = sharing_.objection(replacement);
  if (!reason.empty() || replacement.results.empty()) return reason;
  if (!layouts_) layouts_.emplace(graph_, context_, sharing_, callees_);
  return layouts_->keep_strides(replacement);
}

void Referee::take(const Replacement& replacement) {
  places_.take({.nodes = replacement.erased}, {replacement.before});
  sharing_.take(replacement);
}

}  // namespace fxpart

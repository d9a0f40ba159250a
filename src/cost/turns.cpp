#include "cost/turns.hpp"

#include "graph/subgraphs.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// The first size of the first tensor in the list at `position`, along which a loop runs.
std::optional<std::int64_t> leading_size(Node call, std::size_t position, const Shapes& shapes) {
  const auto* list = position < call.args().size() ? call.args()[position].get_if<Argument::List>() : nullptr;
  const Node first = list != nullptr && !list->empty() ? call.resolve(list->front()) : Node();
  if (!first) return std::nullopt;
  const auto& sizes = shapes[first].sizes;
  return sizes && !sizes->empty() ? std::optional(sizes->front()) : std::nullopt;
}

}  // namespace

Turns turns_of(Node call, const Shapes& shapes) {
  Turns turns{.graphs = graphs_run_by(call)};
  if (turns.graphs.empty()) return turns;
  const std::string_view name = text::last_part(call.target());
  if (name == "cond") {
    turns.kind = Turns::Kind::branches;
  } else if (name == "map_impl" || name == "scan") {
    const std::optional<std::int64_t> count = leading_size(call, name == "scan" ? 2 : 1, shapes);
    if (count) turns = {Turns::Kind::loop, *count, std::move(turns.graphs)};
  } else if (name.starts_with("wrap") ||
             text::is_one_of(name, {"invoke_subgraph", "invoke_quant", "invoke_quant_packed", "hints_wrapper",
                                    "strict_mode", "tag_activation_checkpoint", "autograd_function_apply"})) {
    // The second graph of an autograd function is its backward pass.
    turns.kind = Turns::Kind::block;
    turns.graphs.resize(1);
  }
  return turns;
}

}  // namespace fxpart

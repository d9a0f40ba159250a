#include "source/call_counter.hpp"

#include "graph/calls.hpp"
#include "graph/module_stack.hpp"
#include "ops/names.hpp"
#include "source/vocabulary.hpp"

namespace fxpart {

std::vector<std::size_t> model_clock(const Graph& graph, const Operators& operators) {
  std::vector<std::size_t> clock;
  std::size_t now = 0;
  for (const Node node : graph.nodes()) {
    const Role role = operators[node].role;
    const bool was_inserted =
        role == Role::assertion || role == Role::size || node.target().starts_with("operator.");
    if (node.is_call() && !was_inserted && !runs_nested_graph(node) && !own_modules(node).empty()) ++now;
    clock.push_back(now);
  }
  return clock;
}

CallKey CallCounter::call_of(Node node, const CallKey& module, std::string_view class_name) {
  const std::size_t now = clock_[node.index()];
  const bool is_telling = now > (node.index() == 0 ? 0 : clock_[node.index() - 1]);
  Run& run = runs_.try_emplace(module, Run{module, now, &node.subgraph(), {}}).first->second;
  if (!is_telling) return run.call;
  const std::optional<SourceFrame> torch_fn = node.meta_view().torch_fn;
  const bool is_main = torch_fn && family_of_layer(class_name) == family_of_name(torch_fn_name(*torch_fn));
  const bool has_left = run.last_seen + 1 < now && run.subgraph == &node.subgraph();
  if (has_left || (is_main && run.main_function && run.main_function != torch_fn))
    run = {CallKey{module[0], &node.args()}, 0, nullptr, {}};
  run = {run.call, now, &node.subgraph(), is_main ? torch_fn : run.main_function};
  return run.call;
}

}  // namespace fxpart

// Says where a file lacks the metadata that a question needs.

#include "source/missing_facts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "graph/calls.hpp"
#include "graph/storage.hpp"
#include "source/call_finder.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// The calls that lack something, and the first of them.
struct Gap {
  std::size_t count = 0;
  Node first;

  void add(Node node) {
    if (count++ == 0) first = node;
  }
  [[nodiscard]] std::string calls() const {
    return fmt::format("{} ({}{})", text::counted(count, "call"), first.qualified_name(),
                       count > 1 ? ", ..." : "");
  }
};

struct Gaps {
  Gap module;
  Gap function;
  Gap inlined;
};

Gaps find_gaps(const Graph& graph, const Operators& operators) {
  Gaps gaps;
  for (const NodeId id : detail::GraphStorage::of(graph).index.incomplete_calls) {
    const Node node = graph[id];
    if (!is_operation(node) || node.is_state()) continue;
    const Role role = operators[node].role;
    if (role == Role::assertion || role == Role::size || node.target().starts_with("operator.")) continue;
    if (runs_nested_graph(node)) continue;
    const MissingFacts missing = missing_facts(node.meta_view());
    if (missing.is_inlined) gaps.inlined.add(node);
    if (missing.module) gaps.module.add(node);
    if (missing.function) gaps.function.add(node);
  }
  return gaps;
}

}  // namespace

std::vector<std::string> CallFinder::notes(const std::vector<Source>& sources) const {
  bool classes = false;
  bool functions = false;
  bool families = false;
  bool foreign = false;
  for (const Source& source : sources) {
    for (const Wanted& wanted : resolve(source, operators_, context_.rules)) {
      classes = classes || wanted.kind == SourceKind::module_class;
      families = families || !wanted.family.empty();
      if (wanted.kind == SourceKind::function) (wanted.family.empty() ? foreign : functions) = true;
    }
  }
  std::vector<std::string> notes;
  if (!classes && !families && !foreign) return notes;
  const Gaps gaps = find_gaps(graph_, operators_);
  if (classes && gaps.module.count > 0) {
    notes.push_back(
        fmt::format("the file records no module for {}, so no class is found there; a family (linear) or an "
                    "operator (aten.linear) needs none",
                    gaps.module.calls()));
  }
  if (functions && gaps.module.count > gaps.function.count) {
    notes.push_back(fmt::format(
        "the file records no module for {}, so a function found there may be a torch.nn layer's call",
        gaps.module.calls()));
  }
  if (families && gaps.function.count > 0) {
    notes.push_back(
        fmt::format("the file records no function for {}, so no function or family is found there; an "
                    "operator (aten.linear) needs none",
                    gaps.function.calls()));
  }
  if (gaps.inlined.count > 0) {
    notes.push_back(
        fmt::format("decomposition inlined a no_grad or autocast block and lost the sources of its {}; only "
                    "operators are found there",
                    gaps.inlined.calls()));
  }
  const auto records_source = [](Node node) { return has_source(node.meta_view()); };
  if (foreign && std::ranges::none_of(graph_.nodes(), records_source)) {
    notes.emplace_back(
        "only strict export records functions from outside PyTorch, and this file has no source_fn_stack");
  }
  if (used_uncounted_keys_) {
    notes.push_back(
        fmt::format("PyTorch {} does not count a module's calls, so two calls with nothing between them may "
                    "be one partition",
                    graph_.provenance().torch_version));
  }
  return notes;
}

}  // namespace fxpart

#include "match/quant_notes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "graph/calls.hpp"
#include "match/lookup.hpp"
#include "ops/names.hpp"
#include "source/vocabulary.hpp"

namespace fxpart {
namespace {

/// An activation that one of the match's calls takes as its `weight`, else null.
Node uncaptured_weight(const QuantMatch& match, const Operators& operators) {
  if (std::ranges::none_of(match.activations, &Node::is_state)) return {};
  for (const Node call : match.nodes) {
    const Argument* argument = operators[call].argument(call, "weight");
    const Node weight = argument != nullptr ? call.resolve(*argument) : Node();
    if (weight && weight.is_state() && weight != match["weight"] &&
        std::ranges::count(match.activations, weight) > 0)
      return weight;
  }
  return {};
}

void note_uncaptured_weights(QuantReport& report, const Operators& operators) {
  std::set<std::string_view> noted;
  for (const QuantMatch& match : report.matches) {
    const Node weight = uncaptured_weight(match, operators);
    if (!weight || !noted.insert(match.pattern).second) continue;
    report.notes.push_back(
        fmt::format("the pattern {} counts {} as an activation; a weight must be captured as 'weight'",
                    match.pattern, weight.state().name));
  }
}

std::set<std::string> families_named_by(const Preset& preset, const Workspace& workspace) {
  std::set<std::string> families;
  for (const QuantPattern& pattern : preset.patterns) {
    for (const detail::PatternNode* part : parts_of(pattern.pattern)) {
      for (const std::string& source : part->sources) {
        for (const Wanted& wanted : resolve(source, workspace.operators(), workspace.context().rules)) {
          families.insert(wanted.kind == SourceKind::op
                              ? family_of_name(parse_operator_name(wanted.name).base)
                              : wanted.family);
        }
      }
    }
  }
  // In a pattern this picks a result. As a source it is indexing, which no export keeps whole.
  families.erase("getitem");
  return families;
}

/// Warns if the preset names a function that was decomposed, and quantizes none of the weights of the
/// operators that replaced it.
void note_decomposition(QuantReport& report, const Preset& preset, Workspace& workspace) {
  const auto is_left = [&](Node node) {
    return !is_operation(node) ||
           std::ranges::binary_search(report.unquantized, node, {}, &Unquantized::node);
  };
  const auto reads_state = [](Node node) { return std::ranges::any_of(node.inputs(), &Node::is_state); };
  const std::set<std::string> named = families_named_by(preset, workspace);
  std::vector<std::string_view> lost;
  for (const auto& [family, nodes] : workspace.finder().families()) {
    if (named.contains(family) &&
        std::ranges::count(workspace.operators().all(), family, &Operator::family) == 0 &&
        std::ranges::any_of(nodes, reads_state) && std::ranges::all_of(nodes, is_left))
      lost.push_back(family);
  }
  if (lost.empty()) return;
  report.notes.push_back(fmt::format(
      "the graph is decomposed, and the preset takes {} only whole; save it before run_decompositions()",
      fmt::join(lost, ", ")));
}

}  // namespace

void add_notes(QuantReport& report, const Preset& preset, Workspace& workspace) {
  for (const QuantPattern& pattern : preset.patterns)
    check_names(pattern.pattern, workspace.operators(), workspace.context(), report.notes,
                preset.custom_operators);
  note_uncaptured_weights(report, workspace.operators());
  if (preset.operators_only && report.quantized_weight_bytes == 0)
    note_decomposition(report, preset, workspace);
}

}  // namespace fxpart

#include "view/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "diff/pairing.hpp"
#include "fxpart/diff.hpp"

namespace fxpart::view {
namespace {

std::vector<RemovedCall> removed_calls(const Digest& before, const Digest& after) {
  const Pairing pairing = pair_elements(before, after);
  std::vector<RemovedCall> removed;
  std::unordered_map<std::size_t, std::size_t> position_of;
  for (std::size_t index = 0; index < before.elements().size(); ++index) {
    const Element& element = before.elements()[index];
    const std::size_t partner = pairing.after_of[index];
    RemovedCall call{element.nodes.front(), element.nodes.back()};
    for (const Port& read : element.reads) {
      const auto gone = position_of.find(read.element);
      const std::size_t kept = pairing.after_of[read.element];
      if (gone != position_of.end()) {
        call.inputs.push_back(removed[gone->second].node);
        if (partner != no_element)
          removed[gone->second].readers.push_back(after.elements()[partner].nodes.front());
      } else if (kept != no_element) {
        call.inputs.push_back(after.elements()[kept].nodes.back());
      }
    }
    if (partner != no_element) continue;
    if (element.nodes.size() > 1) call.label = before.source(index);
    position_of[index] = removed.size();
    removed.push_back(std::move(call));
  }
  return removed;
}

/// `shape`, `argument stride`.
std::string change_topic(const Change& change) {
  std::string topic(to_string(change.kind));
  std::ranges::replace(topic, '_', ' ');
  return change.subject.empty() ? topic : topic + " " + change.subject;
}

std::string change_values(const Change& change) {
  if (change.kind == Change::Kind::removed) return change.before;
  return change.kind == Change::Kind::added ? change.after
                                            : fmt::format("{} → {}", change.before, change.after);
}

/// A call that differs in several ways counts under the first of these that fits.
enum Severity : std::uint8_t { is_removed, is_added, is_changed, has_other_result };

Severity severity_of(Change::Kind kind) {
  if (kind == Change::Kind::removed) return is_removed;
  if (kind == Change::Kind::added) return is_added;
  return kind >= Change::Kind::dtype ? has_other_result : is_changed;
}

Overlay diff_overlay(const Diff& difference, const Digest& after) {
  using Tone = Overlay::Category::Tone;
  Overlay overlay{.id = "diff",
                  .title = "Diff",
                  .notes = difference.notes,
                  .categories = {{"removed", Tone::removed, {}, "only in the earlier export"},
                                 {"added", Tone::added},
                                 {"changed", Tone::changed},
                                 {"reshaped", Tone::inherited, {}, "only shapes, dtypes or ranges differ"}},
                  .question = "What changed",
                  .findings_title = "Changes"};
  if (difference.changes.empty()) overlay.summary.emplace_back("Result", "no difference");
  std::unordered_map<Node, std::span<const Node>> nodes_of;
  for (const Element& element : after.elements()) nodes_of[element.nodes.front()] = element.nodes;
  std::unordered_set<Node> painted;
  for (const Change& change : difference.changes) {
    NodeList finding{fmt::format("{}: {}", change.source, change_topic(change)), {}, change_values(change)};
    std::vector<Node>& explained = overlay.reasons[fmt::format("{}: {}", change_topic(change), finding.note)];
    Overlay::Category& category = overlay.categories[severity_of(change.kind)];
    for (const Change::Call& call : change.calls) {
      const std::span<const Node> nodes = call.after ? nodes_of.at(call.after) : std::span(&call.before, 1);
      finding.nodes.push_back(nodes.front());
      explained.insert(explained.end(), nodes.begin(), nodes.end());
      if (!painted.insert(nodes.front()).second) continue;
      category.counted.push_back(nodes.front());
      category.nodes.insert(category.nodes.end(), nodes.begin(), nodes.end());
    }
    overlay.findings.push_back(std::move(finding));
  }
  return overlay;
}

}  // namespace

ExportComparison compare_exports(const Graph& before, const Graph& after, const Context& context) {
  // A Diff names only the first node of each call that differs. The drawing also needs the rest of those
  // calls, and the partners of their neighbours.
  const Comparable both = metadata_of(before).shared_with(metadata_of(after));
  KeyTable keys;
  const Digest earlier(before, both, keys, context);
  const Digest later(after, both, keys, context);
  return {diff_overlay(diff(before, after, context), later), removed_calls(earlier, later)};
}

}  // namespace fxpart::view

// Diffs as tables and as fields.

#include <algorithm>
#include <array>
#include <unordered_set>

#include "fxpart/fields.hpp"
#include "report/page.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// The modules of the calls, each once. A call outside any goes by its node.
std::vector<std::string> places_of(const Change& change) {
  std::vector<std::string> places;
  std::unordered_set<std::string_view> seen;
  for (const auto& [before, after] : change.calls) {
    const Node node = before ? before : after;
    const std::string_view place = node.module_path().empty() ? node.name() : node.module_path();
    if (seen.insert(place).second) places.emplace_back(place);
  }
  return places;
}

/// A long list, from the first item in which it differs from `other`.
std::string shortened(std::string value, const std::string& other, TextStyle style) {
  constexpr std::size_t most_bytes = 60;
  if (style.full || std::max(value.size(), other.size()) <= most_bytes) return value;
  const auto common = static_cast<std::size_t>(std::ranges::mismatch(value, other).in1 - value.begin());
  if (const std::size_t start = value.substr(0, common).rfind(", "); start != text::npos)
    value.replace(0, start, "...");
  const std::size_t cut = value.rfind(", ", most_bytes);
  return value.size() <= most_bytes || cut == text::npos ? value : value.substr(0, cut) + ", ...";
}

}  // namespace

std::string to_text(const Diff& diff, TextStyle style) {
  constexpr std::array titles{"Removed",
                              "Added",
                              "Another class",
                              "Decomposed differently",
                              "Quantization",
                              "Arguments",
                              "Reads something else",
                              "Dtypes",
                              "Shapes",
                              "Ranges of dynamic sizes"};
  Page page(style);
  if (diff.changes.empty()) page.heading("No difference");
  for (auto change = diff.changes.begin(); change != diff.changes.end();) {
    const Change::Kind kind = change->kind;
    std::vector<Row> rows;
    for (; change != diff.changes.end() && change->kind == kind; ++change) {
      rows.push_back({std::to_string(change->calls.size()), change->source, change->subject,
                      shortened(change->before, change->after, style),
                      shortened(change->after, change->before, style), page.list(places_of(*change))});
    }
    page.heading(titles.at(static_cast<std::size_t>(kind)));
    page.excerpt({">calls", "source", "what", "before", "after", "where"}, std::move(rows));
  }
  return page.take();
}

namespace fields {
namespace {

Datum describe_changed_node(Node node) {
  if (!node) return {};
  return extended(located_node(node), {json_only("module_path", node.module_path())});
}

Record describe_change(const Change& change) {
  const auto as_object = [](const Change::Call& call) {
    return object(
        {{"before", describe_changed_node(call.before)}, {"after", describe_changed_node(call.after)}});
  };
  const auto as_pair = [](const Change::Call& call) {
    return as_tuple(list_of(std::array{call.before, call.after}));
  };
  return {"Change",
          {{"kind", to_string(change.kind)},
           {"source", change.source},
           {"subject", change.subject},
           {"before", change.before},
           {"after", change.after},
           json_only("count", change.calls.size()),
           json_only("calls", list_of(change.calls, as_object)),
           python_only("calls", list_of(change.calls, as_pair))}};
}

}  // namespace

Record describe(const Diff& diff) {
  return {"Diff", {{"changes", list_of(diff.changes, describe_change)}, json_only("notes", diff.notes)}};
}

}  // namespace fields
}  // namespace fxpart

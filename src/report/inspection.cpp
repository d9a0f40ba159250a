// Call sites and diffs as tables and as fields.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_set>

#include "fxpart/fields.hpp"
#include "report/page.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// An installed file goes by its path within the environment's packages.
std::string place_of(const Frame& frame, TextStyle style) {
  std::string_view file = frame.file;
  for (const std::string_view folder : {"site-packages", "dist-packages"}) {
    const std::size_t at = file.rfind(folder);
    if (at != text::npos && !style.full) file.remove_prefix(std::min(file.size(), at + folder.size() + 1));
  }
  return fmt::format("{}:{}", file, frame.line);
}

void add_stacks(Page& page, const Site& site, TextStyle style) {
  for (const auto& [frames, count] : site.stacks) {
    page.heading(fmt::format("{} at {}", count, place_of(site.frame, style)));
    std::vector<Row> rows;
    rows.reserve(frames.size());
    for (const Frame& frame : frames)
      rows.push_back({frame == site.frame ? ">" : "", place_of(frame, style), std::string(frame.function),
                      std::string(frame.code)});
    page.table(Row(4), std::move(rows));
  }
}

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

std::string to_text(const Sites& sites, TextStyle style, bool stacks) {
  Page page(style);
  std::vector<Row> rows;
  std::size_t total = sites.no_stack.size() + sites.framework_only.size();
  for (const Site& site : sites.sites) {
    total += site.nodes.size();
    rows.push_back({std::to_string(site.nodes.size()), place_of(site.frame, style),
                    std::string(site.frame.function), std::string(site.frame.code)});
  }
  if (!sites.framework_only.empty())
    rows.push_back({std::to_string(sites.framework_only.size()), "(framework frames only)"});
  if (!sites.no_stack.empty()) rows.push_back({std::to_string(sites.no_stack.size()), "(no stack recorded)"});
  page.heading(
      fmt::format("{} in all, from {} of model code", total, text::counted(sites.sites.size(), "line")));
  page.table({">count", "line", "in", "code"}, std::move(rows));
  if (!stacks) return page.take();
  for (const Site& site : sites.sites) add_stacks(page, site, style);
  return page.take();
}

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

Record describe_frame(const Frame& frame) {
  return object(
      {{"file", frame.file}, {"line", frame.line}, {"function", frame.function}, {"code", frame.code}});
}

Record describe_stack(const Site::Stack& stack) {
  return object({{"count", stack.count}, {"frames", list_of(stack.frames, describe_frame)}});
}

Record describe_site(const Site& site) {
  return extended(describe_frame(site.frame), "Site",
                  {json_only("count", site.nodes.size()),
                   {"nodes", list_of(site.nodes, located_node)},
                   json_only("stacks", list_of(site.stacks, describe_stack))});
}

Record counted_nodes(const std::vector<Node>& nodes) {
  return annotated({json_only("count", nodes.size()), {"nodes", list_of(nodes, located_node)}});
}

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

Record describe(const Sites& sites) {
  return {"Sites",
          {{"sites", list_of(sites.sites, describe_site)},
           {"no_stack", counted_nodes(sites.no_stack)},
           {"framework_only", counted_nodes(sites.framework_only)}}};
}

Record describe(const Diff& diff) {
  return {"Diff", {{"changes", list_of(diff.changes, describe_change)}, json_only("notes", diff.notes)}};
}

}  // namespace fields
}  // namespace fxpart

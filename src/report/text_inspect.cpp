// Call sites and diffs as tables.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_set>

#include "graph/text.hpp"
#include "report/page.hpp"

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
  constexpr std::array titles{"Removed",      "Added",     "Another class",        "Decomposed differently",
                              "Quantization", "Arguments", "Reads something else", "Dtypes",
                              "Shapes"};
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

}  // namespace fxpart

// Call sites as tables and as fields.

#include <fmt/format.h>

#include <algorithm>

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

}  // namespace

Record describe(const Sites& sites) {
  return {"Sites",
          {{"sites", list_of(sites.sites, describe_site)},
           {"no_stack", counted_nodes(sites.no_stack)},
           {"framework_only", counted_nodes(sites.framework_only)}}};
}

}  // namespace fields
}  // namespace fxpart

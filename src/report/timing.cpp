// Profiles and timelines as tables and as fields.

#include <fmt/format.h>

#include <algorithm>

#include "fxpart/fields.hpp"
#include "report/page.hpp"
#include "report/phrases.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

void add_profile_totals(Page& page, const Profile& profile) {
  const double all = profile.placed_seconds + profile.unplaced_seconds;
  page.heading(fmt::format("{} a run on the {}, the mean of {}, aligned by {}",
                           duration_text(profile.placed_seconds), profile.is_device_time ? "device" : "host",
                           text::counted(profile.runs, "run"), profile.aligned_by));
  std::vector<std::string> unplaced;
  unplaced.reserve(profile.unplaced.size());
  for (const UnplacedTime& time : profile.unplaced) unplaced.push_back(time.name);
  std::vector<std::string> silent;
  silent.reserve(profile.without_events.size());
  for (const Node node : profile.without_events) silent.push_back(node.qualified_name());
  page.table(Row(3),
             {{"not placed",
               share(duration_text(profile.unplaced_seconds), duration_text(all),
                     all > 0 ? profile.unplaced_seconds / all : -1),
               page.list(std::move(unplaced))},
              {"without an event",
               fmt::format("{} of {}", profile.without_events.size(),
                           text::counted(profile.without_events.size() + profile.nodes.size(), "call")),
               page.list(std::move(silent))}});
}

void add_dearest_nodes(Page& page, const Profile& profile) {
  std::vector<NodeTime> dearest = profile.nodes;
  std::ranges::stable_sort(dearest, std::greater(), &NodeTime::own_seconds);
  std::vector<Row> rows;
  for (const NodeTime& time : dearest) {
    if (time.events == 0) continue;
    const double part = profile.placed_seconds > 0 ? time.own_seconds / profile.placed_seconds : 0;
    rows.push_back({duration_text(time.own_seconds), fmt::format("{:.1f}%", 100 * part),
                    time.node.qualified_name(), std::string(time.node.target()),
                    std::string(time.node.module_path())});
  }
  page.heading("Dearest calls");
  page.excerpt({">time", ">share", "node", "target", "module"}, std::move(rows));
}

Row timeline_row(const TimelineTotal& total, bool has_device, std::string place, std::string function = {}) {
  return {std::to_string(total.count), duration_text(total.seconds),
          has_device ? duration_text(total.device_seconds) : "", std::move(place), std::move(function)};
}

std::string file_and_line(const TimelineFrame& frame) { return fmt::format("{}:{}", frame.file, frame.line); }

void add_timeline_stacks(Page& page, const TimelineSite& site) {
  for (const auto& [frames, total] : site.stacks) {
    page.heading(
        fmt::format("{} at {}, in {}", total.count, file_and_line(site.frame), duration_text(total.seconds)));
    std::vector<Row> rows;
    rows.reserve(frames.size());
    for (const TimelineFrame& frame : frames)
      rows.push_back({frame == site.frame ? ">" : "", file_and_line(frame), frame.function});
    page.table(Row(3), std::move(rows));
  }
}

}  // namespace

std::string to_text(const Profile& profile, TextStyle style) {
  Page page(style);
  add_profile_totals(page, profile);
  add_dearest_nodes(page, profile);
  return page.take();
}

std::string to_text(const ProfileReport& report, TextStyle style, std::optional<std::size_t> depth) {
  Page page(style);
  add_profile_totals(page, report.profile);
  return page.take() + '\n' + to_text(report.breakdown, style, depth);
}

std::string to_text(const Timeline& timeline, TextStyle style, bool stacks) {
  Page page(style);
  std::size_t count = timeline.no_stack.count + timeline.framework_only.count;
  double device_seconds = timeline.no_stack.device_seconds + timeline.framework_only.device_seconds;
  for (const TimelineSite& site : timeline.sites) {
    count += site.total.count;
    device_seconds += site.total.device_seconds;
  }
  const bool has_device = device_seconds > 0;
  std::vector<Row> rows;
  rows.reserve(timeline.sites.size() + 2);
  for (const TimelineSite& site : timeline.sites)
    rows.push_back(timeline_row(site.total, has_device, file_and_line(site.frame), site.frame.function));
  if (timeline.framework_only.count > 0)
    rows.push_back(timeline_row(timeline.framework_only, has_device, "(framework frames only)"));
  if (timeline.no_stack.count > 0)
    rows.push_back(timeline_row(timeline.no_stack, has_device, "(no stack recorded)"));
  page.heading(fmt::format("{} in all, from {} in model code", text::counted(count, "run"),
                           text::counted(timeline.sites.size(), "place")));
  page.table({">count", ">time", ">on device", "line", "in"}, std::move(rows));
  if (!stacks) return page.take();
  for (const TimelineSite& site : timeline.sites) add_timeline_stacks(page, site);
  return page.take();
}

namespace fields {
namespace {

Record describe_node_time(const NodeTime& time) {
  return {"NodeTime",
          {graph_of(time.node),
           {"node", time.node},
           {"seconds", time.seconds},
           {"own_seconds", time.own_seconds},
           {"host_seconds", time.host_seconds},
           {"device_seconds", time.device_seconds},
           {"events", time.events}}};
}

Record describe_unplaced(const UnplacedTime& time) {
  return {"UnplacedTime", {{"name", time.name}, {"events", time.events}, {"seconds", time.seconds}}};
}

Record describe_timeline_total(const TimelineTotal& total) {
  return {"TimelineTotal",
          {{"count", total.count}, {"seconds", total.seconds}, {"device_seconds", total.device_seconds}}};
}

Record describe_timeline_frame(const TimelineFrame& frame) {
  return {"TimelineFrame", {{"file", frame.file}, {"line", frame.line}, {"function", frame.function}}};
}

Record describe_timeline_stack(const TimelineSite::Stack& stack) {
  return extended(describe_timeline_total(stack.total), "TimelineStack",
                  {{"frames", list_of(stack.frames, describe_timeline_frame)}});
}

Record describe_timeline_site(const TimelineSite& site) {
  return extended(describe_timeline_total(site.total), "TimelineSite",
                  {{"file", site.frame.file},
                   {"line", site.frame.line},
                   {"function", site.frame.function},
                   {"stacks", list_of(site.stacks, describe_timeline_stack)}});
}

}  // namespace

Record describe(const Profile& profile) {
  return {"Profile",
          {{"nodes", list_of(profile.nodes, describe_node_time)},
           {"without_events", list_of(profile.without_events, located_node)},
           {"unplaced", list_of(profile.unplaced, describe_unplaced)},
           {"runs", profile.runs},
           {"placed_seconds", profile.placed_seconds},
           {"unplaced_seconds", profile.unplaced_seconds},
           {"is_device_time", profile.is_device_time},
           {"aligned_by", profile.aligned_by},
           {"notes", profile.notes}}};
}

Record describe(const ProfileReport& report) {
  return extended(describe(report.profile), {{"breakdown", report.breakdown}});
}

Record describe(const Timeline& timeline) {
  return {"Timeline",
          {{"sites", list_of(timeline.sites, describe_timeline_site)},
           {"no_stack", describe_timeline_total(timeline.no_stack)},
           {"framework_only", describe_timeline_total(timeline.framework_only)},
           {"notes", timeline.notes}}};
}

}  // namespace fields
}  // namespace fxpart

#include "cost_options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "queries.hpp"

namespace fxpart::cli {
namespace {

/// `8,512`, also as Python prints it: `(8, 512)`, `[8, 512]`; or `8x512`.
std::vector<std::int64_t> parse_sizes(std::string_view text, std::string_view whole) {
  std::vector<std::int64_t> sizes;
  while (!(text = text.substr(std::min(text.find_first_not_of(",x ()[]"), text.size()))).empty()) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), sizes.emplace_back());
    if (error != std::errc())
      throw QueryError(
          fmt::format("--shape is '{}', and its sizes should be whole numbers, as in x=8,512", whole));
    text = {end, text.data() + text.size()};
  }
  return sizes;
}

/// A number above 0, with or without a unit: `25e9`, `25GB`, `1.5 GiB`, `300T`, `12GB/s`.
double parse_quantity(const char* option, const std::string& given) {
  // The command never leaves the C locale.
  char* end = nullptr;
  const double number = std::strtod(given.c_str(), &end);
  std::string_view unit(end);
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  for (const std::string_view suffix : {"/s", "B"}) {
    if (unit.ends_with(suffix)) unit.remove_suffix(suffix.size());
  }
  const bool is_binary = unit.size() == 2 && unit.back() == 'i';
  const std::size_t power =
      unit.empty() ? 0 : std::string_view("KMGTP").find(unit.front() == 'k' ? 'K' : unit.front()) + 1;
  const bool is_unit = unit.empty() || (power > 0 && (unit.size() == 1 || is_binary));
  if (!is_unit || !std::isfinite(number) || number <= 0)
    throw QueryError(fmt::format("{} is '{}', and should be a number above 0, such as 25e9, 25GB or 1.5GiB",
                                 option, given));
  return number * std::pow(is_binary ? 1024.0 : 1000.0, static_cast<double>(power));
}

std::optional<double> quantity(const char* option, const std::string& given) {
  return given.empty() ? std::nullopt : std::optional(parse_quantity(option, given));
}

template <class Regions>
RegionGroup group_of(std::string name, const Regions& regions) {
  RegionGroup group{std::move(name), {}};
  for (const Region& region : regions) group.regions.push_back(region.nodes);
  return group;
}

}  // namespace

void add_cost_options(Command& command, Options& options, std::optional<Option> needed) {
  for (const Option option :
       {command.each("--shape", options.shapes, "INPUT=SIZES",
                     "Count a dynamic export at this shape, such as x=8,512"),
        command.each("--formulas", options.formulas, "FILE", "How to count your own operators")}) {
    option.group("Costs");
    if (needed) option.needs(*needed);
  }
}

CostOptions cost_options(const Session& session) {
  CostOptions options;
  for (const std::string& given : session.options().shapes) {
    const std::size_t equals = given.find('=');
    if (equals == std::string::npos || equals == 0)
      throw QueryError(fmt::format("--shape is '{}', and should be INPUT=SIZES, as in x=8,512", given));
    const std::string name = given.substr(0, given.find_last_not_of(' ', equals - 1) + 1);
    if (!options.shapes.emplace(name, parse_sizes(std::string_view(given).substr(equals + 1), given)).second)
      throw QueryError(fmt::format("--shape gives {} twice", name));
  }
  for (const std::string& file : session.options().formulas)
    std::ranges::move(load_formulas(file), std::back_inserter(options.formulas));
  return options;
}

void add_time_options(Command& command, Options& options) {
  constexpr const char* group = "Times";
  const Option times =
      command.text("--times", options.times, "FILE", "A JSON object from node names to seconds").group(group);
  const Option trace = command.text("--trace", options.trace, "FILE", "A Chrome trace of torch.profiler")
                           .excludes(times)
                           .group(group);
  command.number("--warmup", options.warmup, "Leave out the trace's first N runs of each thread")
      .needs(trace)
      .group(group);
}

std::optional<std::vector<CallTime>> given_times(Session& session) {
  const Options& options = session.options();
  if (!options.times.empty()) return load_times(options.times, session.graph());
  if (options.trace.empty()) return std::nullopt;
  const std::string trace = session.trace_path();
  const Profile measured = profile_after(options.warmup, session.graph(), trace, session.context());
  Session::note(measured.notes);
  return times_of(measured);
}

void add_breakdown_options(Command& command, Options& options) {
  constexpr const char* group = "Breakdown";
  const Option by =
      command.text("--by", options.by, "WHAT", "Sum by module (the default), source, op, line or node")
          .one_of({"module", "source", "op", "line", "node"})
          .group(group);
  command.takes_sources("Sum by the partitions of a source").excludes(by).group(group);
  command.takes_pattern("Sum by the matches of a pattern").excludes(by).group(group);
  command
      .text("--sort", options.measure, "WHAT",
            "Put the most flops, other, weights, activations or time first")
      .one_of({"flops", "other", "weights", "activations", "time"})
      .group(group);
  command.number("--depth", options.tree.depth, "Show every row down to N levels").group(group);
  command.selects_modules().tunes_matching().takes_frame_rules();
}

BreakdownOptions breakdown_options(Session& session) {
  const Options& given = session.options();
  BreakdownOptions options{.filter = session.filter(), .fold_repeats = !given.json && !given.full};
  if (!given.by.empty()) options.by = parse_grouping(given.by);
  if (!given.measure.empty()) options.order = parse_measure(given.measure);
  if (!given.sources.empty()) {
    const SourcePartitions found = query_sources(session, options.filter);
    for (const auto& [source, partitions] : found) options.groups.push_back(group_of(source, partitions));
  }
  if (!given.pattern.empty())
    options.groups.push_back(group_of(given.pattern, query_pattern(session, options.filter).matches));
  if (!options.groups.empty()) options.by = Grouping::region;
  return options;
}

void add_stage_options(Command& command, Options& options) {
  constexpr const char* group = "Stages";
  command.number("-k,--stages", options.stage_count, "Cut into at most N stages").group(group);
  command
      .text("--max-bytes", options.max_bytes, "BYTES",
            "The most weights in a stage, such as 16GiB; without -k, use as few stages as fit")
      .group(group);
  command
      .text("--balance", options.balance, "WHAT",
            "flops, other, weights, activations, or time (the default if there are times)")
      .one_of({"flops", "other", "weights", "activations", "time"})
      .group(group);
  command.text("--flops-per-second", options.flops_per_second, "RATE", "Turn flops into time, such as 100T")
      .group(group);
  command.text("--bandwidth", options.bandwidth, "RATE", "Bytes a second between stages, such as 25GB")
      .group(group);
  command
      .flag("--at-modules", options.at_modules, "Cut only where a module begins, and print the split points")
      .group(group);
  command
      .each("--at", options.cut_globs, "GLOB", "The same, but only before these modules, such as 'layers.*'")
      .group(group);
}

StageOptions stage_options(Session& session) {
  const Options& given = session.options();
  StageOptions options{.count = given.stage_count,
                       .flops_per_second = quantity("--flops-per-second", given.flops_per_second),
                       .bandwidth = quantity("--bandwidth", given.bandwidth),
                       .at_modules = given.at_modules,
                       .module_globs = given.cut_globs,
                       .cost = cost_options(session)};
  if (const auto bytes = quantity("--max-bytes", given.max_bytes))
    options.max_bytes = static_cast<std::int64_t>(std::min(*bytes, 9e18));
  if (!options.count && !options.max_bytes)
    throw QueryError("give the number of stages with -k, or --max-bytes, or both");
  if (!given.balance.empty()) options.balance = parse_measure(given.balance);
  if (!given.keep_sources.empty() || !given.keep_patterns.empty() || given.keep_qdq)
    options.keep_together = query_support(session, session.support_rules(""), {}).options.keep_together;
  return options;
}

Option add_flop_share(Command& command, Options& options) {
  const Option wanted =
      command.flag("--cost", options.wants_cost, "Also say what share of the flops is covered")
          .group("Costs");
  add_cost_options(command, options, wanted);
  return wanted;
}

}  // namespace fxpart::cli

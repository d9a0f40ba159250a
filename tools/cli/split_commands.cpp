#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "cost_options.hpp"
#include "queries.hpp"
#include "source_advice.hpp"

namespace fxpart::cli {
namespace {

void warn_of_unknown(std::span<const std::string> operators) {
  if (operators.empty()) return;
  constexpr std::size_t most_names = 10;
  const std::size_t shown = std::min(operators.size(), most_names);
  const std::string rest =
      shown == operators.size() ? "" : fmt::format(" and {} more", operators.size() - shown);
  diagnose(
      "warning",
      fmt::format(
          "no schema for {}{}; a write that its name does not tell would be missed (--schemas adds them)",
          fmt::join(operators.first(shown), ", "), rest));
}

void run_effects(Session& session) {
  const NodeFilter filter = session.filter();
  const Effects effects(session.graph(), session.context());
  session.options().json ? session.print_json(fields::describe(effects, filter))
                         : session.print(to_text(effects, session.style(), filter));
}

SplitReport split_for_one(Session& session) {
  const SupportRules rules = session.support_rules();
  const NodeFilter filter = session.filter();
  const SplitRequest request = query_support(session, rules, filter);
  return {split(session.graph(), request.support, request.options, session.context()),
          request.options.keep_together,
          suggest_operators(session.graph(), request.support, request.options, session.context(), filter)};
}

SplitReport split_for_several(Session& session) {
  if (!session.options().support.empty())
    throw QueryError("--support and --backend exclude each other; give each file as --backend NAME=FILE");
  std::vector<std::pair<std::string, SupportRules>> files;
  for (const std::string& given : session.options().backends) {
    const std::size_t equals = given.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == given.size())
      throw QueryError(fmt::format("--backend is '{}', and should be NAME=FILE", given));
    files.emplace_back(given.substr(0, equals), session.support_rules(given.substr(equals + 1)));
  }
  const NodeFilter filter = session.filter();
  std::vector<Backend> backends;
  std::vector<Region> regions;
  for (const auto& [name, rules] : files) {
    SplitRequest request = rules.for_graph(session.graph(), session.context(), filter);
    for (std::string& warning : request.warnings) warning = fmt::format("{}: {}", name, warning);
    Session::warn(request.warnings);
    note_subclasses(session, rules.keep_sources, filter);
    regions.insert(regions.end(), request.options.keep_together.begin(), request.options.keep_together.end());
    backends.push_back({name, std::move(request.support), std::move(request.options)});
  }
  return {split(session.graph(), backends, session.context()), std::move(regions)};
}

void emit(Session& session, const Split& split) {
  session.write_plan(plan_steps(split));
  const auto is_left_whole = [](const Fallback& fallback) {
    return fallback.node.subgraph().parent != nullptr;
  };
  if (std::ranges::any_of(split.fallbacks, is_left_whole))
    diagnose(
        "note",
        "a plan cuts only the top graph, so a nested graph that has fallbacks is whole in a fallback step");
}

void run_split(Session& session) {
  const SplitReport report =
      session.options().backends.empty() ? split_for_one(session) : split_for_several(session);
  warn_of_unknown(report.split.unknown_operators);
  if (!session.options().emit.empty()) emit(session, report.split);
  report_with_flop_share(session, report, report.split.partitions);
  session.count(report.split.partitions.size(), "partitions");
}

void run_validate(Session& session) {
  const auto partitions = session.given_partitions();
  const std::vector<Violation> violations =
      validate_partitions(session.graph(), partitions, session.context());
  warn_of_unknown(Effects(session.graph(), session.context()).unknown_operators());
  session.options().json
      ? session.print_json(fields::object({{"valid", violations.empty()}, {"violations", violations}}))
      : session.print(to_text(violations, session.style()));
  if (!violations.empty()) session.fail_expectation();
}

}  // namespace

void add_splitting(CLI::App& app, Options& options) {
  Command split(app, options, Task::cut, "split", run_split,
                "Cut the graph into what a backend takes and what falls back",
                "  fxpart split model.pt2 --unsupported aten.scaled_dot_product_attention\n"
                "  fxpart split model.pt2 --support backend.json --keep nn.Linear --min-size 3\n"
                "  fxpart split model.pt2 --support backend.json --exclude-module lm_head   (it falls back)\n"
                "  fxpart split model.pt2 --backend npu=npu.json --backend cpu=cpu.json\n"
                "  fxpart split model.pt2 --support backend.json --emit steps");
  split.reads_graph().selects_modules().counts("partitions").takes_support().tunes_matching().emits_plan();
  split.each("--backend", options.backends, "NAME=FILE",
             "One of several backends and its support file, in order of priority");
  add_flop_share(split, options);

  Command validate(app, options, Task::cut, "validate", run_validate,
                   "Check partitions made elsewhere; exit with 1 if they cannot run",
                   "  echo '[[\"linear\", \"tanh\"]]' > mine.json\n"
                   "  fxpart validate model.pt2 --partitions mine.json");
  validate.reads_graph();
  validate
      .text("--partitions", options.partitions, "FILE",
            "A JSON list of lists of node names, or a command's --json result; - for standard input")
      .required();

  Command(app, options, Task::cut, "effects", run_effects,
          "Show what in-place operators write, what aliases, and the order that follows",
          "  fxpart effects model.pt2 --schemas my_ops.txt")
      .reads_graph()
      .selects_modules();
}

}  // namespace fxpart::cli

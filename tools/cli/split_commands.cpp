#include <fmt/format.h>

#include <algorithm>

#include "command_line.hpp"
#include "session.hpp"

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

void run_effects(Session& session) { session.report(Effects(session.graph(), session.context())); }

void run_split(Session& session) {
  const SupportRules rules = session.support_rules();
  const SplitRequest request = rules.for_graph(session.graph(), session.context());
  Session::warn(request.warnings);
  const SplitReport report{
      split(session.graph(), request.support, request.options, session.context()),
      request.options.keep_together,
      suggest_operators(session.graph(), request.support, request.options, session.context())};
  warn_of_unknown(report.split.unknown_operators);
  session.report(report);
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
  Command(app, options, "effects", run_effects,
          "Show what in-place operators write, what aliases, and the order that follows",
          "  fxpart effects model.pt2 --schemas my_ops.txt")
      .reads_graph();

  Command split(app, options, "split", run_split,
                "Cut the graph into what a backend takes and what falls back",
                "  fxpart split model.pt2 --unsupported aten.scaled_dot_product_attention\n"
                "  fxpart split model.pt2 --support backend.json --keep nn.Linear --min-size 3");
  split.reads_graph().counts("partitions").takes_support();

  Command validate(app, options, "validate", run_validate,
                   "Check partitions made elsewhere; exit with 1 if they cannot run",
                   "  echo '[[\"linear\", \"tanh\"]]' > mine.json\n"
                   "  fxpart validate model.pt2 --partitions mine.json");
  validate.reads_graph();
  validate
      .text("--partitions", options.partitions, "FILE",
            "A JSON list of lists of node names, or a command's --json result; - for standard input")
      .required();
}

}  // namespace fxpart::cli

#include <fmt/format.h>

#include "commands.hpp"
#include "session.hpp"

namespace fxpart::cli {
namespace {

void warn_of_unknown(std::span<const std::string> operators) {
  if (operators.empty()) return;
  diagnose("warning",
           fmt::format(
               "no schema for {}; each is taken to be pure unless its name ends in _ (--schemas adds them)",
               fmt::join(operators, ", ")));
}

}  // namespace

void run_effects(Session& session) { session.report(Effects(session.graph(), session.context())); }

void run_split(Session& session) {
  const SupportRules rules = session.support_rules();
  const SplitRequest request = rules.for_graph(session.graph(), session.context());
  Session::warn(request.warnings);
  const Split result = split(session.graph(), request.support, request.options, session.context());
  const std::vector<Suggestion> suggestions =
      suggest_operators(session.graph(), request.support, request.options, session.context());
  warn_of_unknown(result.unknown_operators);
  if (session.options().json) {
    nlohmann::json json = result;
    json["suggestions"] = suggestions;
    // The indices mean nothing to someone who never saw the list of regions.
    for (nlohmann::json& conflict : json["conflicts"]) {
      for (nlohmann::json& region : conflict["regions"])
        region = request.options.keep_together[region.get<std::size_t>()];
    }
    session.print_json(json);
  } else {
    session.print(to_text(result, session.style()));
    if (!suggestions.empty()) session.print("\n" + to_text(suggestions, session.style()));
  }
  session.count(result.partitions.size(), "partitions");
}

void run_validate(Session& session) {
  const auto partitions = session.given_partitions();
  const std::vector<Violation> violations =
      validate_partitions(session.graph(), partitions, session.context());
  warn_of_unknown(Effects(session.graph(), session.context()).unknown_operators());
  session.options().json ? session.print_json({{"valid", violations.empty()}, {"violations", violations}})
                         : session.print(to_text(violations, session.style()));
  if (!violations.empty()) session.fail_expectation();
}

}  // namespace fxpart::cli

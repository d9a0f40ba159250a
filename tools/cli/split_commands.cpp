#include <fmt/format.h>

#include "commands.hpp"
#include "session.hpp"

namespace fxpart::cli {
namespace {

/// The support file, with what the options add to it.
SupportRules support_rules(const Options& options) {
  SupportRules rules = options.support.empty() ? SupportRules() : load_support(options.support);
  if (!options.unsupported.empty()) rules.unsupported.push_back({.operators = options.unsupported});
  if (!options.supported.empty())
    (rules.supported ? *rules.supported : rules.supported.emplace())
        .push_back({.operators = options.supported});
  rules.keep_sources.insert(rules.keep_sources.end(), options.keep_sources.begin(),
                            options.keep_sources.end());
  for (const std::string& pattern : options.keep_patterns)
    rules.keep_patterns.push_back(Pattern::parse(pattern));
  rules.keep_qdq = rules.keep_qdq || options.keep_qdq;
  rules.connected = rules.connected || options.connected;
  rules.min_size = options.min_size.value_or(rules.min_size);
  return rules;
}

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
  const SupportRules rules = support_rules(session.options());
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
  const auto partitions = load_partitions(session.options().partitions, session.graph());
  const std::vector<Violation> violations =
      validate_partitions(session.graph(), partitions, session.context());
  warn_of_unknown(Effects(session.graph(), session.context()).unknown_operators());
  session.options().json ? session.print_json({{"valid", violations.empty()}, {"violations", violations}})
                         : session.print(to_text(violations, session.style()));
  if (!violations.empty()) session.fail_expectation();
}

}  // namespace fxpart::cli

#include <algorithm>

#include "commands.hpp"
#include "near_sources.hpp"
#include "session.hpp"

namespace fxpart::cli {

void run_sequence(Session& session) {
  const Options& options = session.options();
  const std::vector<Source> sources = session.sources();
  const SequenceOptions sequence{.filter = session.filter(),
                                 .fusible = options.fusible,
                                 .through_qdq = std::ranges::count(options.through, "qdq") > 0,
                                 .through_views = std::ranges::count(options.through, "views") > 0,
                                 .non_overlapping = options.non_overlapping};
  const Sequences found = find_sequential_partitions(session.graph(), sources, sequence, session.context());
  Session::note(found.notes);
  for (const Source& source : found.matches.empty() ? std::span(sources) : std::span<const Source>()) {
    if (!get_source_partitions(session.graph(), {source}, {}, session.context())[source.text()].empty())
      continue;
    suggest_instead(source, list_sources(session.graph(), session.context()));
  }
  options.json ? session.print_json(found)
               : session.print(to_text(found, session.style(), options.explain_rejections));
  session.count(found.matches.size(), "chains");
}

void run_match(Session& session) {
  const Options& options = session.options();
  const Pattern pattern = Pattern::parse(options.pattern);
  MatchOptions match = options.match;
  match.commutative = !options.exact_order;
  match.filter = session.filter();
  const Matches found = find_matches(session.graph(), pattern, match, session.context());
  Session::note(found.notes);
  session.count(found.matches.size(), "matches");
  if (options.explain.empty()) return session.report(found);

  const Explanation explanation =
      explain_match(session.graph(), pattern, session.graph().at(options.explain), match, session.context());
  if (!options.json) return session.print(to_text(explanation, session.style()));
  nlohmann::json result = found;
  result["explanation"] = explanation;
  session.print_json(result);
}

void run_quant(Session& session) {
  const Preset preset = session.preset();
  const NodeFilter filter = session.filter();
  if (filter && session.options().selection.select(session.graph(), session.context()).empty()) {
    diagnose("warning", "the filters together select no node, so nothing is quantized");
  }
  const QuantReport report = plan_quantization(session.graph(), preset, filter, session.context());
  Session::note(report.notes);
  session.report(report);
  session.count(report.matches.size(), "matches");
}

void run_presets(Session& session) {
  if (!session.options().preset.empty()) return session.print(builtin_preset_text(session.options().preset));
  nlohmann::json presets = nlohmann::json::array();
  for (const std::string& name : builtin_preset_names()) {
    const std::string description = builtin_preset(name).description;
    presets.push_back({{"name", name}, {"description", description}});
    if (!session.options().json) session.print(fmt::format("{:<13}{}\n", name, description));
  }
  if (session.options().json) session.print_json({{"presets", presets}});
}

}  // namespace fxpart::cli

#include "queries.hpp"

#include "source_advice.hpp"

namespace fxpart::cli {

SourcePartitions query_sources(Session& session, const NodeFilter& filter) {
  const std::vector<Source> sources = session.sources();
  SourcePartitions found = find_partitions(session, sources, filter);
  Session::note(found.notes);
  explain_empty_sources(session, found, filter);
  note_subclasses(session, sources, filter);
  return found;
}

Matches query_pattern(Session& session, const NodeFilter& filter) {
  const Pattern pattern = Pattern::parse(session.options().pattern);
  Matches found = find_matches(session.graph(), pattern, session.match_options(filter), session.context());
  Session::note(found.notes);
  return found;
}

QuantReport query_preset(Session& session, const NodeFilter& filter) {
  const Preset preset = session.preset();
  if (filter && session.options().selection.select(session.graph(), session.context()).empty())
    diagnose("warning", "the filters together select no node, so nothing is quantized");
  QuantReport report =
      plan_quantization(session.graph(), preset, filter, session.context(), session.quant_configs());
  Session::note(report.notes);
  return report;
}

SplitRequest query_support(Session& session, const SupportRules& rules, const NodeFilter& filter) {
  SplitRequest request = rules.for_graph(session.graph(), session.context(), filter);
  Session::warn(request.warnings);
  note_subclasses(session, rules.keep_sources, filter);
  return request;
}

}  // namespace fxpart::cli

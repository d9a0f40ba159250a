#include "source_advice.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstddef>
#include <ranges>
#include <set>

namespace fxpart::cli {
namespace {

/// A search for advice compares a source with every name in the graph, so only the first of a long list of
/// sources get one.
constexpr std::size_t most_searches = 100;

std::vector<Source> sources_without_partitions(const SourcePartitions& found) {
  std::vector<Source> empty;
  for (const auto& [source, partitions] : found) {
    if (partitions.empty()) empty.emplace_back(source);
  }
  return empty;
}

/// The texts of the sources that would have no partition even if each were asked for alone.
std::set<std::string> empty_on_their_own(Session& session, std::vector<Source> sources,
                                         const NodeFilter& filter) {
  // Sources may take each other's calls, so the empty ones are asked again until all of them are.
  for (std::size_t asked = 0; asked != sources.size() && !sources.empty();) {
    asked = sources.size();
    sources = sources_without_partitions(find_partitions(session, sources, filter));
  }
  std::set<std::string> texts;
  for (const Source& source : sources) texts.insert(source.text());
  return texts;
}

/// `nn.Linear (4), F.linear (2)`.
std::string with_calls(const std::vector<SourceCount>& sources) {
  std::vector<std::string> shown;
  shown.reserve(sources.size());
  for (const SourceCount& source : sources)
    shown.push_back(fmt::format("{} ({})", source.source, source.calls));
  return fmt::format("{}", fmt::join(shown, ", "));
}

std::string_view short_name(std::string_view name) { return name.substr(name.find_last_of(".:") + 1); }

}  // namespace

std::optional<Compat> compat_of(const Options& options) {
  if (options.compat.empty()) return std::nullopt;
  if (!options.rules.empty())
    throw QueryError("--compat gives PyTorch's own answer, to which --rules cannot apply");
  return options.compat == "2.4" ? Compat::torch_2_4 : Compat::torch_2_14;
}

SourcePartitions find_partitions(Session& session, const std::vector<Source>& sources,
                                 const NodeFilter& filter) {
  const std::optional<Compat> compat = compat_of(session.options());
  return compat ? get_source_partitions(session.graph(), sources, *compat, filter)
                : get_source_partitions(session.graph(), sources, filter, session.context());
}

std::vector<SourceCount> available_sources(Session& session, const NodeFilter& filter) {
  const std::optional<Compat> compat = compat_of(session.options());
  return compat ? list_sources(session.graph(), *compat, filter)
                : list_sources(session.graph(), session.context(), filter);
}

fields::Record explain_empty_sources(Session& session, const SourcePartitions& found,
                                     const NodeFilter& filter) {
  const std::vector<Source> empty = sources_without_partitions(found);
  const std::set<std::string> absent = empty_on_their_own(session, empty, {});
  const std::set<std::string> filtered_out = filter ? empty_on_their_own(session, empty, filter) : absent;
  const std::vector<SourceCount> available =
      absent.empty() ? std::vector<SourceCount>() : available_sources(session);
  fields::Record suggestions = fields::object();
  for (const auto& [source, partitions] : found) {
    if (!partitions.empty()) continue;
    if (!absent.contains(source)) {
      diagnose("note", source + (filtered_out.contains(source)
                                     ? " has partitions, but none lies wholly in the selected modules"
                                     : " names only calls that a more exact source has"));
      continue;
    }
    const std::vector<SourceCount> nearest = suggestions.fields.size() < most_searches
                                                 ? near_sources(source, available)
                                                 : std::vector<SourceCount>();
    diagnose("note", fmt::format("{} finds nothing; {}", source,
                                 nearest.empty() ? "'fxpart sources' lists what does"
                                                 : "these do: " + with_calls(nearest)));
    std::vector<std::string> spellings;
    std::ranges::transform(nearest, std::back_inserter(spellings), &SourceCount::source);
    suggestions.fields.push_back({source, std::move(spellings)});
  }
  return suggestions;
}

void note_subclasses(Session& session, const std::vector<Source>& sources, const NodeFilter& filter) {
  // PyTorch's own answer goes by other metadata, in which those classes may not be found.
  if (compat_of(session.options()) || sources.empty()) return;
  std::set<std::string_view> asked;
  for (const Source& source : sources) asked.insert(short_name(source.text()));
  std::set<std::string_view> seen;
  std::vector<Source> searched;
  for (const Source& source : sources | std::views::take(most_searches)) {
    if (seen.insert(source.name()).second) searched.push_back(source);
  }
  auto subclasses = likely_subclasses(session.graph(), searched, session.context(), filter);
  for (std::size_t i = 0; i < searched.size(); ++i) {
    const Source& source = searched[i];
    std::vector<SourceCount>& missed = subclasses[i];
    std::erase_if(missed, [&](const SourceCount& other) {
      return short_name(other.source) != short_name(source.text()) &&
             asked.contains(short_name(other.source));
    });
    if (missed.empty()) continue;
    diagnose("note", fmt::format("{} does not find the calls of its subclasses, and these may be such: {}; "
                                 "name them too if they count",
                                 source.name(), with_calls(missed)));
  }
}

}  // namespace fxpart::cli

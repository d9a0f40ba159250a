#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "session.hpp"

namespace fxpart::cli {

inline std::vector<Source> sources_without_partitions(const SourcePartitions& found) {
  std::vector<Source> empty;
  for (const auto& [source, partitions] : found) {
    if (partitions.empty()) empty.emplace_back(source);
  }
  return empty;
}

/// The texts of the sources for which `find` would give no partition even if each were asked for alone.
template <class Find>
std::set<std::string> empty_on_their_own(std::vector<Source> sources, const Find& find) {
  // Sources may take each other's calls, so the empty ones are asked again until all of them are.
  for (std::size_t asked = 0; asked != sources.size() && !sources.empty();) {
    asked = sources.size();
    sources = sources_without_partitions(find(sources));
  }
  std::set<std::string> texts;
  for (const Source& source : sources) texts.insert(source.text());
  return texts;
}

/// Tells the user, on standard error, what would find something in place of sources that find nothing.
class SourceAdvisor {
 public:
  /// Borrows the session.
  explicit SourceAdvisor(Session& session, std::optional<Compat> compat = {})
      : session_(session), compat_(compat) {}

  /// Returns the spellings that it named. Each search reads every source of the graph, so only the first
  /// hundred sources get one.
  std::vector<std::string> suggest_instead(const Source& source) {
    constexpr std::size_t most_searches = 100;
    if (searches_ == 0)
      available_ = compat_ ? list_sources(session_.graph(), *compat_)
                           : list_sources(session_.graph(), session_.context());
    ++searches_;
    const std::vector<SourceCount> nearest =
        searches_ <= most_searches ? near_sources(source, available_) : std::vector<SourceCount>();
    std::vector<std::string> spellings;
    std::vector<std::string> shown;
    for (const SourceCount& near : nearest) {
      spellings.push_back(near.source);
      shown.push_back(fmt::format("{} ({})", near.source, near.calls));
    }
    const std::string advice = shown.empty() ? "'fxpart sources' lists what does"
                                             : fmt::format("these do: {}", fmt::join(shown, ", "));
    diagnose("note", fmt::format("{} finds nothing; {}", source.text(), advice));
    return spellings;
  }

  /// Does so for each of `sources` that finds nothing in the whole graph.
  void check(const std::vector<Source>& sources) {
    const std::set<std::string> absent = empty_on_their_own(sources, [&](const std::vector<Source>& asked) {
      return get_source_partitions(session_.graph(), asked, {}, session_.context());
    });
    for (const Source& source : sources) {
      if (absent.contains(source.text())) suggest_instead(source);
    }
  }

 private:
  Session& session_;
  std::optional<Compat> compat_;
  std::vector<SourceCount> available_;
  std::size_t searches_ = 0;
};

}  // namespace fxpart::cli

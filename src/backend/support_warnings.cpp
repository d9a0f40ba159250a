#include "backend/support_warnings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "fxpart/node_filter.hpp"
#include "match/lookup.hpp"
#include "ops/names.hpp"
#include "source/vocabulary.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// For names, and again for globs.
constexpr std::size_t most_separate_warnings = 5;
/// Looking for near spellings of one name reads all the graph's operators.
constexpr std::size_t most_spelling_searches = 100;

class UnusedFinder {
 public:
  UnusedFinder(SupportList list, CallIndex& index) : list_(list), index_(index) {}

  void check(const SupportEntry& entry, std::size_t number, bool selects) {
    const CallSelector& selector = entry.selector();
    named_.insert(entry.names().begin(), entry.names().end());
    std::size_t unused_names = 0;
    for (const std::string& name : selector.operators) {
      const CallIndex::Named named = index_.named(name);
      if (index_.count(named.operators) + index_.count(named.families) > 0) continue;
      ++unused_names;
      if (seen_names_.insert(name).second) names_.push_back(name);
    }
    std::size_t unused_globs = 0;
    for (const std::string& glob : selector.modules) {
      if (!index_.calls(index_.in_module(glob)).empty()) continue;
      ++unused_globs;
      if (seen_globs_.insert(glob).second) globs_.push_back(glob);
    }
    const bool is_explained = (unused_names > 0 && unused_names == selector.operators.size()) ||
                              (unused_globs > 0 && unused_globs == selector.modules.size());
    if (!selects && !is_explained) entries_.push_back(fmt::format("entry {}", number));
  }

  void report(std::vector<std::string>& warnings) {
    std::vector<std::string> rest = report_names(warnings);
    const std::size_t separate = std::min(globs_.size(), most_separate_warnings);
    const auto first_globs = std::span(globs_).first(separate);
    const ModuleSelection selection{.modules = {first_globs.begin(), first_globs.end()}};
    std::ranges::move(selection.warnings(index_.graph(), index_.context()), std::back_inserter(warnings));
    for (const std::string& glob : std::span(globs_).subspan(separate)) rest.push_back("the module " + glob);
    rest.insert(rest.begin(), entries_.begin(), entries_.end());
    if (rest.empty()) return;
    warnings.push_back(fmt::format("in the {} list, {} select{} no call of this graph",
                                   list_ == SupportList::supported ? "supported" : "unsupported",
                                   abridge_list(rest, "and"), rest.size() == 1 ? "s" : ""));
  }

 private:
  /// Warns of the likeliest mistakes, and returns the other names.
  std::vector<std::string> report_names(std::vector<std::string>& warnings) {
    std::vector<std::pair<std::string, std::string>> mistakes;
    std::vector<std::string> rest;
    std::size_t searches = 0;
    for (const std::string& name : names_) {
      std::string problem = list_ == SupportList::unsupported ? other_form_of(name) : "";
      if (problem.empty() && searches < most_spelling_searches) {
        problem = misspelling_of(name);
        if (!problem.empty()) ++searches;
      }
      if (problem.empty()) {
        rest.push_back(name);
      } else {
        mistakes.emplace_back(name, std::move(problem));
      }
    }
    // A name that resembles nothing in the graph is more likely another backend's operator.
    std::ranges::stable_partition(mistakes,
                                  [](const auto& mistake) { return mistake.second.find(';') != text::npos; });
    for (std::size_t i = 0; i < mistakes.size(); ++i) {
      if (i < most_separate_warnings) {
        warnings.push_back(std::move(mistakes[i].second));
      } else {
        rest.push_back(std::move(mistakes[i].first));
      }
    }
    return rest;
  }

  /// Empty if PyTorch or the user's schemas know the name.
  [[nodiscard]] std::string misspelling_of(const std::string& name) const {
    if (name.find('.') == text::npos && is_torch_function(name)) return {};
    std::vector<std::string> found;
    select_operators(std::span(&name, 1), index_.operators(), index_.context(), found);
    return found.empty() ? "" : found.front();
  }

  /// An operator's name is exact, so it leaves its in-place and decomposed forms supported, which is rarely
  /// meant.
  std::string other_form_of(const std::string& name) {
    const auto [space, base, overload] = parse_operator_name(name);
    if (space.empty()) return {};
    const std::string family = family_of_name(base);
    const std::string in_place = fmt::format("{}.{}_", space, base);
    if (const Tags twins = index_.named(in_place).operators; !twins.empty()) {
      if (named_.contains(twins.front())) return {};
      return fmt::format("the graph has no {}, but has {}; the bare name {} means both", name, in_place,
                         family);
    }
    if (!index_.has_family(family) || !index_.operators().answering_to(family).empty()) return {};
    return fmt::format(
        "the graph has no {}, but has what it was decomposed into; the bare name {} means that too", name,
        family);
  }

  SupportList list_;
  CallIndex& index_;
  std::set<Tag> named_;
  std::set<std::string_view> seen_names_;
  std::set<std::string_view> seen_globs_;
  /// These select nothing, and come in the list's order.
  std::vector<std::string> names_;
  std::vector<std::string> globs_;
  std::vector<std::string> entries_;
};

}  // namespace

void warn_of_unused(SupportList list, std::span<const SupportEntry> entries, const std::vector<bool>& selects,
                    CallIndex& index, std::vector<std::string>& warnings) {
  UnusedFinder finder(list, index);
  for (std::size_t i = 0; i < entries.size(); ++i) finder.check(entries[i], i + 1, selects[i]);
  finder.report(warnings);
}

}  // namespace fxpart

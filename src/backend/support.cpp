// Holds support rules against one graph.

#include "fxpart/support.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <unordered_map>
#include <utility>

#include "backend/entry.hpp"
#include "backend/support_warnings.hpp"
#include "fxpart/qdq.hpp"
#include "fxpart/source_partition.hpp"
#include "graph/calls.hpp"
#include "match/lookup.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {
namespace {

/// Explains why no entry of `supported` covers a call.
class UnlistedReasons {
 public:
  explicit UnlistedReasons(const CallIndex& index) : index_(index) {}

  /// The call lies in an entry's scope, and its tensors do not fit. The first limit given stands.
  void add_tensor_limit(Node call, const std::string& limit) { by_tensors_.try_emplace(call, limit); }

  /// The entry names calls outside its modules too.
  void add_module_limit(const SupportEntry& entry) {
    const CallSelector& selector = entry.selector();
    if (selector.pattern) {
      for (const Match& match : entry.matches()) {
        for (const Node node : match.nodes) {
          if (entry.is_named(node)) by_match_.try_emplace(node, &selector);
        }
      }
    } else if (selector.operators.empty()) {
      note_globs(for_all_, selector);
    } else {
      for (const Tag tag : entry.names()) note_globs(by_name_[tag], selector);
    }
  }

  /// Empty if no entry names the call.
  [[nodiscard]] std::string limit_on(Node call) const {
    if (const auto found = by_tensors_.find(call); found != by_tensors_.end()) return found->second;
    if (const auto found = by_match_.find(call); found != by_match_.end())
      return only_in(found->second->modules);
    for (const Tag tag : index_.tags_of(call)) {
      if (const auto found = by_name_.find(tag); found != by_name_.end()) return only_in(found->second);
    }
    return for_all_.empty() || index_.is_assertion(call) ? "" : only_in(for_all_);
  }

 private:
  static void note_globs(std::vector<std::string>& globs, const CallSelector& selector) {
    globs.insert(globs.end(), selector.modules.begin(), selector.modules.end());
  }
  static std::string only_in(std::span<const std::string> globs) {
    return "only in " + abridge_list(globs, "or");
  }

  const CallIndex& index_;
  std::unordered_map<Node, std::string> by_tensors_;
  std::unordered_map<Node, const CallSelector*> by_match_;
  std::unordered_map<Tag, std::vector<std::string>> by_name_;
  std::vector<std::string> for_all_;
};

/// Applies the two lists, entry by entry, so that an entry costs only as much as the calls that it selects.
class SupportJudge {
 public:
  SupportJudge(const Graph& graph, const SupportRules& rules, const NodeFilter& filter,
               const Context& context, SplitRequest& request)
      : index_(graph, rules, context), request_(request), grants_(graph.size()), unlisted_(index_) {
    if (filter) exclude_unselected(filter);
    apply(SupportList::unsupported, rules.unsupported);
    if (rules.supported) apply(SupportList::supported, *rules.supported);
    sort_unique(request.named_calls);
    std::erase_if(request.named_calls, [&](Node call) { return verdicts_.contains(call); });
    keep_decomposed_calls_together();
    for (const Node node : graph.nodes()) {
      if (is_operation(node) && grants_[node.index()] == Grant::none && !verdicts_.contains(node))
        judge_unlisted(node, rules.supported.has_value());
    }
  }

  [[nodiscard]] const Operators& operators() const { return index_.operators(); }
  /// For all calls other than the plainly supported.
  std::unordered_map<Node, Verdict> take_verdicts() { return std::move(verdicts_); }

 private:
  enum class Grant : std::uint8_t { none, by_origin, outright };

  void exclude_unselected(const NodeFilter& filter) {
    for (const Node node : index_.graph().nodes()) {
      if (!is_operation(node) || filter(node)) continue;
      verdicts_.emplace(node, index_.is_assertion(node)
                                  ? Verdict::either_side()
                                  : Verdict::unsupported("it is outside the selected modules"));
    }
  }

  void apply(SupportList list, const std::vector<CallSelector>& selectors) {
    std::vector<SupportEntry> entries;
    std::vector<bool> selects;
    for (const CallSelector& selector : selectors) {
      index_.context().cancellation.poll();
      if (selector.pattern) check_names(*selector.pattern, operators(), index_.context(), request_.warnings);
      const SupportEntry& entry = entries.emplace_back(selector, index_);
      selects.push_back(list == SupportList::supported ? grant(entry) : deny(entry));
    }
    warn_of_unused(list, entries, selects, index_, request_.warnings);
  }

  /// These two return whether the entry selects a call.
  bool deny(const SupportEntry& entry) {
    bool selects = false;
    for (const Node call : entry.calls_in_scope()) {
      std::string reason = entry.why_refused(call);
      if (reason.empty()) continue;
      selects = true;
      verdicts_.try_emplace(call, Verdict::unsupported(std::move(reason)));
    }
    return selects;
  }

  bool grant(const SupportEntry& entry) {
    bool selects = false;
    for (const Node call : entry.calls_in_scope()) {
      if (const std::string limit = entry.why_not_covered(call); !limit.empty()) {
        unlisted_.add_tensor_limit(call, limit);
        continue;
      }
      selects = true;
      if (entry.spells_out(call)) request_.named_calls.push_back(call);
      Grant& granted = grants_[call.index()];
      granted = std::max(granted, entry.is_named_by_origin(call) ? Grant::by_origin : Grant::outright);
    }
    if (!entry.selector().modules.empty()) unlisted_.add_module_limit(entry);
    std::vector<Region>& regions = request_.options.keep_together;
    regions.insert(regions.end(), entry.matches().begin(), entry.matches().end());
    return selects;
  }

  /// A backend that takes `linear` need not take the `permute` in one, so it must get the whole call.
  void keep_decomposed_calls_together() {
    const auto needs_its_origin = [&](Node node) { return grants_[node.index()] == Grant::by_origin; };
    for (const auto& [tag, family] : index_.families()) {
      for (const std::vector<Node>& nodes : family.calls) {
        if (nodes.size() > 1 && std::ranges::any_of(nodes, needs_its_origin))
          request_.options.keep_together.push_back(make_region(nodes));
      }
    }
  }

  void judge_unlisted(Node call, bool has_supported_list) {
    const std::string limit = unlisted_.limit_on(call);
    if (index_.is_assertion(call) && limit.empty()) {
      verdicts_.emplace(call, Verdict::either_side());
    } else if (has_supported_list && !runs_nested_graph(call)) {
      verdicts_.emplace(call, Verdict::unsupported(fmt::format(
                                  "{} is {}", operators()[call].name,
                                  limit.empty() ? "not listed as supported" : "supported " + limit)));
    }
  }

  CallIndex index_;
  SplitRequest& request_;
  /// By node.
  std::vector<Grant> grants_;
  UnlistedReasons unlisted_;
  std::unordered_map<Node, Verdict> verdicts_;
};

}  // namespace

SplitRequest SupportRules::for_graph(const Graph& graph, const Context& context,
                                     const NodeFilter& filter_fn) const {
  SplitRequest request{{},
                       {.min_size = min_size,
                        .connected = connected,
                        .must_compute = must_compute,
                        .tensor_boundaries = tensor_boundaries},
                       {}};
  SupportJudge judge(graph, *this, filter_fn, context, request);
  const auto verdicts = std::make_shared<const std::unordered_map<Node, Verdict>>(judge.take_verdicts());
  request.support = [graph, verdicts](Node node) {
    graph.check_contains(node);
    const auto found = verdicts->find(node);
    return found == verdicts->end() ? Verdict(true) : found->second;
  };

  std::vector<Region>& regions = request.options.keep_together;
  const auto keep = [&](const auto& found) { regions.insert(regions.end(), found.begin(), found.end()); };
  if (!keep_sources.empty()) {
    std::vector<std::string> absent;
    for (const auto& [source, partitions] : get_source_partitions(graph, keep_sources, {}, context)) {
      if (partitions.empty()) absent.push_back(fmt::format("'{}'", source));
      keep(partitions);
    }
    if (!absent.empty()) {
      request.warnings.push_back(
          fmt::format("the {} no partition to keep together",
                      absent.size() == 1 ? fmt::format("source {} has", absent.front())
                                         : fmt::format("sources {} have", abridge_list(absent, "and"))));
    }
  }
  for (const Pattern& pattern : keep_patterns) {
    check_names(pattern, judge.operators(), context, request.warnings);
    keep(find_matches(graph, pattern, match, context).matches);
  }
  if (keep_qdq) keep(find_qdq_clusters(graph, context));
  return request;
}

}  // namespace fxpart

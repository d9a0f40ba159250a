// Holds support rules against one graph.

#include "fxpart/support.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <unordered_map>

#include "fxpart/error.hpp"
#include "fxpart/match.hpp"
#include "fxpart/qdq.hpp"
#include "fxpart/source_partition.hpp"
#include "graph/calls.hpp"
#include "graph/module_stack.hpp"
#include "graph/text.hpp"
#include "match/lookup.hpp"
#include "ops/names.hpp"
#include "ops/operators.hpp"

namespace fxpart {
namespace {

/// A call's results, and its inputs other than state.
std::vector<Node> tensors_of(Node call) {
  std::vector<Node> tensors;
  append_with_getitems(call, tensors);
  tensors.insert(tensors.end(), call.inputs().begin(), call.inputs().end());
  std::erase_if(tensors, [](Node node) { return node.is_state() || node.value().kind != ValueKind::tensor; });
  return tensors;
}

class BoundSelector {
 public:
  BoundSelector(const CallSelector& selector, const Graph& graph, const Operators& operators,
                const Context& context, std::vector<std::string>& warnings)
      : selector_(selector),
        operators_(operators),
        is_named_(select_operators(selector.operators, operators, context, warnings)) {
    if (selector.operators.empty()) is_named_.flip();
    std::ranges::move(ModuleSelection{.modules = selector.modules}.warnings(graph, context),
                      std::back_inserter(warnings));
    if (!selector.pattern) return;
    check_names(*selector.pattern, operators, context, warnings);
    matches_ = find_matches(graph, *selector.pattern, {}, context).matches;
    for (const Match& match : matches_)
      matched_.insert(matched_.end(), match.nodes.begin(), match.nodes.end());
    sort_unique(matched_);
  }

  [[nodiscard]] const std::vector<Match>& matches() const { return matches_; }

  /// Whether the call has the operator and lies in a match, whatever its tensors and its module.
  [[nodiscard]] bool names(Node call) const {
    return is_named_[operators_.index(call)] &&
           (!selector_.pattern || std::ranges::binary_search(matched_, call));
  }

  /// As a rule of support: why it does not cover a call that it names. Empty if it does.
  [[nodiscard]] std::string why_not_covered(Node call) const {
    if (!in_scope(call)) return fmt::format("only in {}", fmt::join(selector_.modules, " or "));
    if (selector_.dtypes.empty() && selector_.ranks.empty()) return {};
    for (const Node tensor : tensors_of(call)) {
      if (!has_dtype(tensor))
        return fmt::format("only for {}, and {} is {}", fmt::join(selector_.dtypes, " or "), tensor.name(),
                           to_string(tensor.value()));
      if (!has_rank(tensor))
        return fmt::format("only for rank {}, and {} is {}", fmt::join(selector_.ranks, " or "),
                           tensor.name(), to_string(tensor.value()));
    }
    return {};
  }

  /// As a rule against support: why it refuses the call. Empty if it does not.
  [[nodiscard]] std::string why_refused(Node call) const {
    if (!names(call) || !in_scope(call)) return {};
    std::string reason = fmt::format("{} is unsupported", operators_[call].name);
    if (!selector_.dtypes.empty() || !selector_.ranks.empty()) {
      const std::vector<Node> tensors = tensors_of(call);
      const auto culprit =
          std::ranges::find_if(tensors, [&](Node tensor) { return has_dtype(tensor) && has_rank(tensor); });
      if (culprit == tensors.end()) return {};
      reason += fmt::format(" for {}", to_string(culprit->value()));
    }
    if (!selector_.modules.empty()) reason += fmt::format(" in {}", fmt::join(selector_.modules, " or "));
    if (selector_.pattern) reason += " as part of a pattern";
    return selector_.reason.empty() ? reason : selector_.reason;
  }

 private:
  [[nodiscard]] bool in_scope(Node call) const {
    return selector_.modules.empty() || in_modules(call, selector_.modules);
  }

  [[nodiscard]] bool has_dtype(Node tensor) const {
    return selector_.dtypes.empty() || std::ranges::count(selector_.dtypes, tensor.value().dtype) > 0;
  }

  [[nodiscard]] bool has_rank(Node tensor) const {
    const auto& shape = tensor.value().shape;
    return selector_.ranks.empty() || (shape && std::ranges::count(selector_.ranks, std::ssize(*shape)) > 0);
  }

  const CallSelector& selector_;
  const Operators& operators_;
  std::vector<bool> is_named_;
  std::vector<Match> matches_;
  std::vector<Node> matched_;
};

/// Empty if one of the selectors covers the call.
std::string why_unlisted(Node call, const std::vector<BoundSelector>& supported, const Operators& operators) {
  std::string limit;
  for (const BoundSelector& selector : supported) {
    if (!selector.names(call)) continue;
    std::string why = selector.why_not_covered(call);
    if (why.empty()) return {};
    if (limit.empty()) limit = std::move(why);
  }
  return fmt::format("{} is {}", operators[call].name,
                     limit.empty() ? "not listed as supported" : "supported " + limit);
}

/// An operator's name is exact, so `aten.relu` leaves `aten.relu_` supported, which is rarely meant.
void warn_of_in_place_forms(const std::vector<CallSelector>& unsupported, const Operators& operators,
                            std::vector<std::string>& warnings) {
  std::vector<std::string> names;
  for (const CallSelector& selector : unsupported)
    names.insert(names.end(), selector.operators.begin(), selector.operators.end());
  for (const std::string& name : names) {
    const auto is_named = [&](const Operator& op) { return op.answers_to(name); };
    if (std::ranges::any_of(operators.all(), is_named)) continue;
    const auto [space, base, overload] = parse_operator_name(name);
    const std::string in_place = fmt::format("{}.{}_", space, base);
    const auto twin = std::ranges::find(operators.all(), in_place, &Operator::packet);
    const auto names_twin = [&](const std::string& other) { return twin->answers_to(other); };
    if (twin != operators.all().end() && std::ranges::none_of(names, names_twin))
      warnings.push_back(fmt::format("the graph has no {}, but has {}; the bare name {} means both", name,
                                     in_place, twin->family));
  }
}

}  // namespace

SplitRequest SupportRules::for_graph(const Graph& graph, const Context& context) const {
  SplitRequest request{{}, {.min_size = min_size, .connected = connected}, {}};
  std::vector<Region>& regions = request.options.keep_together;
  const auto keep = [&](const auto& found) { regions.insert(regions.end(), found.begin(), found.end()); };
  const Operators operators(graph, context);
  const auto bind = [&](const std::vector<CallSelector>& selectors) {
    std::vector<BoundSelector> bound;
    bound.reserve(selectors.size());
    for (const CallSelector& selector : selectors)
      bound.emplace_back(selector, graph, operators, context, request.warnings);
    return bound;
  };
  const std::vector<BoundSelector> denials = bind(unsupported);
  warn_of_in_place_forms(unsupported, operators, request.warnings);
  const std::vector<BoundSelector> grants = supported ? bind(*supported) : std::vector<BoundSelector>();

  auto reasons = std::make_shared<std::unordered_map<Node, std::string>>();
  for (const Node node : graph.nodes()) {
    if (!is_operation(node)) continue;
    std::string reason;
    for (auto denial = denials.begin(); denial != denials.end() && reason.empty(); ++denial)
      reason = denial->why_refused(node);
    if (reason.empty() && supported && !runs_nested_graph(node))
      reason = why_unlisted(node, grants, operators);
    if (!reason.empty()) reasons->emplace(node, std::move(reason));
  }
  request.support = [reasons](Node node) {
    const auto found = reasons->find(node);
    return found == reasons->end() ? Verdict(true) : Verdict::unsupported(found->second);
  };

  for (const BoundSelector& grant : grants) keep(grant.matches());
  if (!keep_sources.empty()) {
    for (const auto& [source, partitions] : get_source_partitions(graph, keep_sources, {}, context)) {
      if (partitions.empty())
        request.warnings.push_back(fmt::format("the source '{}' has no partition to keep together", source));
      keep(partitions);
    }
  }
  for (const Pattern& pattern : keep_patterns) {
    check_names(pattern, operators, context, request.warnings);
    keep(find_matches(graph, pattern, {}, context).matches);
  }
  if (keep_qdq) keep(find_qdq_clusters(graph, context));
  return request;
}

}  // namespace fxpart

#include "backend/call_index.hpp"

#include <algorithm>
#include <utility>

#include "backend/dialects.hpp"
#include "graph/calls.hpp"
#include "ops/names.hpp"
#include "source/vocabulary.hpp"
#include "split/idle.hpp"
#include "support/sort_unique.hpp"
#include "support/text.hpp"

namespace fxpart {

CallIndex::CallIndex(const Graph& graph, const SupportRules& rules, const Context& context)
    : graph_(graph),
      context_(context),
      match_options_(rules.match),
      operators_(graph, context),
      finder_(graph, operators_, context),
      tags_of_(graph.size()) {
  const auto add_globs = [&](const std::vector<CallSelector>& selectors) {
    for (const CallSelector& selector : selectors) {
      for (const std::string& glob : selector.modules) globs_.add(glob);
    }
  };
  add_globs(rules.unsupported);
  if (rules.supported) add_globs(*rules.supported);
  calls_.resize(globs_.size());

  std::vector<Arc> calls;
  for (const Node node : graph.nodes()) {
    if (!is_operation(node)) continue;
    context.cancellation.poll();
    calls.emplace_back(static_cast<Vertex>(operators_.index(node)), static_cast<Vertex>(node.index()));
    tags_of_[node.index()] = globs_.covering(node);
    for (const Tag tag : tags_of(node)) calls_[tag].push_back(node);
  }
  calls_of_operator_ = Digraph(operators_.all().size(), calls);
  for (std::size_t i = 0; rules.edge_names && i < operators_.all().size(); ++i) {
    if (std::string other = name_in_other_dialect(operators_.all()[i]); !other.empty())
      other_names_.emplace_back(std::move(other), i);
  }
}

CallIndex::Named CallIndex::named(const std::string& name) {
  if (name == core_aten_name) return {{core_aten_tag()}, {}};
  const bool tells_its_kind = name.find('.') == text::npos || name.find(':') != text::npos;
  Named found;
  for (const Wanted& wanted :
       resolve(tells_its_kind ? Source(name) : Source::op(name), operators_, context_.rules)) {
    for (const std::size_t index : operators_.answering_to(wanted.name))
      found.operators.push_back(operator_tag(index));
    for (const auto& [other, index] : other_names_) {
      const bool is_meant = wanted.kind == SourceKind::family
                                ? family_of_name(parse_operator_name(other).base) == wanted.family
                                : is_operator(other, wanted.name);
      if (is_meant) found.operators.push_back(operator_tag(index));
    }
    if (wanted.kind == SourceKind::family && has_family(wanted.family))
      found.families.push_back(family_tag(wanted));
  }
  sort_unique(found.operators);
  sort_unique(found.families);
  return found;
}

Tag CallIndex::add(std::vector<Node> calls) {
  std::erase_if(calls, [](Node node) { return !is_operation(node); });
  sort_unique(calls);
  for (const Node call : calls) tags_of_[call.index()].push_back(calls_.size());
  calls_.push_back(std::move(calls));
  return calls_.size() - 1;
}

Tag CallIndex::operator_tag(std::size_t index) {
  if (const auto known = operator_tags_.find(index); known != operator_tags_.end()) return known->second;
  std::vector<Node> calls;
  for (const Vertex call : calls_of_operator_[static_cast<Vertex>(index)])
    calls.push_back(graph_.nodes()[call]);
  return operator_tags_[index] = add(std::move(calls));
}

Tag CallIndex::core_aten_tag() {
  if (core_aten_tag_) return *core_aten_tag_;
  std::vector<Node> calls;
  for (Vertex index = 0; index < operators_.all().size(); ++index) {
    const Operator& op = operators_.all()[index];
    const bool is_core = is_core_aten(op);
    const bool is_python = is_framework_callable(op.name) || op.name.starts_with("math.");
    for (const Vertex vertex : calls_of_operator_[index]) {
      const Node call = graph_.nodes()[vertex];
      if (is_core || (is_python && is_scalar_arithmetic(call))) calls.push_back(call);
    }
  }
  return core_aten_tag_.emplace(add(std::move(calls)));
}

Tag CallIndex::family_tag(const Wanted& wanted) {
  if (const auto known = family_tags_.find(wanted.family); known != family_tags_.end()) return known->second;
  Family family{wanted.family, {}};
  std::vector<Node> all;
  for (FoundCall& call : finder_.find(wanted)) {
    std::erase_if(call.nodes, [&](Node node) { return !is_operation(node) || is_assertion(node); });
    all.insert(all.end(), call.nodes.begin(), call.nodes.end());
    family.calls.push_back(std::move(call.nodes));
  }
  const Tag tag = add(std::move(all));
  family_tags_.emplace(wanted.family, tag);
  families_.emplace(tag, std::move(family));
  return tag;
}

std::size_t CallIndex::count(const Tags& tags) const {
  std::size_t total = 0;
  for (const Tag tag : tags) total += calls_[tag].size();
  return total;
}

std::optional<Tag> CallIndex::find(Node call, const Tags& tags) const {
  for (const Tag tag : tags_of(call)) {
    if (std::ranges::binary_search(tags, tag)) return tag;
  }
  return std::nullopt;
}

}  // namespace fxpart

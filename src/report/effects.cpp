// Effects as tables and as fields.

#include <algorithm>
#include <utility>

#include "fxpart/fields.hpp"
#include "graph/state.hpp"
#include "report/page.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

bool concerns(const NodeFilter& filter, const Effect& effect) { return filter(effect.node); }
bool concerns(const NodeFilter& filter, const SideEffect& effect) { return filter(effect.node); }
bool concerns(const NodeFilter& filter, const Ordering& ordering) {
  return filter(ordering.before) || filter(ordering.after);
}
bool concerns(const NodeFilter& filter, const std::vector<Node>& group) {
  return std::ranges::any_of(group, filter);
}
bool concerns(const NodeFilter& filter, const Mutation& mutation) {
  return filter(mutation.input) || concerns(filter, mutation.writers);
}

template <class Items>
auto concerning(const NodeFilter& filter, const Items& items) {
  std::vector<typename Items::value_type> kept(items.begin(), items.end());
  if (filter) std::erase_if(kept, [&](const auto& item) { return !concerns(filter, item); });
  return kept;
}

void list_effects(Page& page, std::string_view noun, std::string_view column,
                  std::span<const Effect> effects) {
  page.heading(text::counted(effects.size(), noun));
  std::vector<Row> rows;
  for (const auto& [node, input, basis] : effects) {
    rows.push_back({node.qualified_name(), std::string(node.target()), std::string(input.name()),
                    basis == Basis::schema ? "" : std::string(to_string(basis))});
  }
  page.excerpt({"node", "operator", std::string(column), "known by"}, std::move(rows));
}

}  // namespace

std::string to_text(const Effects& effects, TextStyle style, const NodeFilter& filter) {
  Page page(style);
  const std::vector<Mutation> mutations = concerning(filter, effects.mutations());
  page.heading(std::string(filter ? "The selection" : "The graph") +
               (mutations.empty() ? " mutates no input, buffer or parameter" : " mutates"));
  std::vector<Row> rows;
  rows.reserve(mutations.size());
  for (const auto& [input, writers] : mutations) {
    rows.push_back({std::string(outer_name(input)),
                    std::string(input.is_state() ? to_string(input.state().kind) : "input"),
                    page.names(writers)});
  }
  page.excerpt({"name", "kind", "written by"}, std::exchange(rows, {}));
  page.section("This contradicts the signature", effects.contradictions());
  page.section(
      "Nothing is known of these, so any write or random draw that their names do not tell is missed",
      effects.unknown_operators());
  list_effects(page, "write", "writes", concerning(filter, effects.writes()));
  list_effects(page, "alias", "may alias", concerning(filter, effects.aliases()));

  for (const auto& [node, kind] : concerning(filter, effects.side_effects()))
    rows.push_back({node.qualified_name(), std::string(node.target()), std::string(to_string(kind))});
  if (!rows.empty()) page.heading(text::counted(rows.size(), "side effect"));
  page.excerpt({"node", "operator", "kind"}, std::exchange(rows, {}));

  for (const std::vector<Node>& group : concerning(filter, effects.storage_groups()))
    rows.push_back({std::to_string(rows.size()), group.front().subgraph().path, page.names(group)});
  page.heading(text::counted(rows.size(), "storage group"));
  page.excerpt({">#", "graph", "values"}, std::exchange(rows, {}));

  for (const Ordering& ordering : concerning(filter, effects.orderings()))
    rows.push_back(
        {ordering.before.qualified_name(), std::string(ordering.after.name()), to_string(ordering)});
  page.heading(text::counted(rows.size(), "ordering") + " beyond the data edges");
  page.excerpt({"before", "after", "because"}, std::move(rows));
  return page.take();
}

namespace fields {
namespace {

Record describe_effect(const Effect& effect) {
  return {"Effect",
          {graph_of(effect.node),
           {"node", effect.node},
           {"input", effect.input},
           {"basis", to_string(effect.basis)}}};
}

/// JSON has what an operator does beyond its schema, and what is only assumed, under a key of its own.
List effects_that_are(std::vector<Effect> effects, bool implicit) {
  return {[effects = std::move(effects), implicit](const List::Visit& visit) {
    for (const Effect& effect : effects) {
      const bool is_implicit =
          effect.basis == Basis::implicit || effect.basis == Basis::assumed || effect.basis == Basis::example;
      if (is_implicit == implicit) visit(describe_effect(effect));
    }
  }};
}

Record describe_side_effect(const SideEffect& effect) {
  return {"SideEffect", {graph_of(effect.node), {"node", effect.node}, {"kind", to_string(effect.kind)}}};
}

Record describe_mutation(const Mutation& mutation) {
  const Node input = mutation.input;
  return {"Mutation",
          {graph_of(input),
           {"input", input},
           json_only("kind", input.is_state() ? to_string(input.state().kind) : "input"),
           json_only("name", outer_name(input)),
           {"writers", mutation.writers}}};
}

}  // namespace

Record describe(const Ordering& ordering) {
  return {"Ordering",
          {graph_of(ordering.before),
           {"before", ordering.before},
           {"after", ordering.after},
           {"writer", ordering.writer},
           {"storage", ordering.storage},
           {"kind", to_string(ordering.kind)}}};
}

Record describe(const Effects& effects, const NodeFilter& filter) {
  const std::vector<Effect> writes = concerning(filter, effects.writes());
  const std::vector<Effect> aliases = concerning(filter, effects.aliases());
  return {"Effects",
          {python_only("writes", list_of(std::vector(writes), describe_effect)),
           json_only("writes", effects_that_are(writes, /*implicit=*/false)),
           json_only("implicit_writes", effects_that_are(writes, /*implicit=*/true)),
           python_only("aliases", list_of(std::vector(aliases), describe_effect)),
           json_only("aliases", effects_that_are(aliases, /*implicit=*/false)),
           json_only("implicit_aliases", effects_that_are(aliases, /*implicit=*/true)),
           {"storage_groups", list_of(concerning(filter, effects.storage_groups()), located_group)},
           {"orderings", list_of(concerning(filter, effects.orderings()))},
           {"mutations", list_of(concerning(filter, effects.mutations()), describe_mutation)},
           {"contradictions", effects.contradictions()},
           {"unknown_operators", list_of(effects.unknown_operators())},
           {"side_effects", list_of(concerning(filter, effects.side_effects()), describe_side_effect)}}};
}

}  // namespace fields
}  // namespace fxpart

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>
#include <unordered_set>
#include <utility>

#include "edit/changes.hpp"
#include "edit/referee.hpp"
#include "edit/sweeps.hpp"
#include "fxpart/edit.hpp"
#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "graph/storage.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// The hash that a builder gives to an argument that names this node.
std::uint32_t hash_of_node(Node node) { return HashIndex::hash_of(node.name()) | 1U; }

/// Some of an editor's calls, numbered anew as the calls of one Replacement.
struct Proposal {
  Replacement replacement;
  /// By call of the replacement, its position among the editor's.
  std::vector<std::size_t> positions;
  /// The results as the caller gave them.
  Argument::List results;
};

}  // namespace

struct Editor::State {
  State(Graph old_graph, Context old_context)
      : graph(std::move(old_graph)),
        context(std::move(old_context)),
        ids(graph),
        callees(context.schemas),
        changes(graph),
        signature_state(state_named_by_signature(graph)) {}

  Referee& referee() { return made_referee ? *made_referee : made_referee.emplace(graph, context, callees); }

  /// Tells this editor's calls from another's.
  [[nodiscard]] std::uint32_t stamp() const {
    return static_cast<std::uint32_t>(std::hash<const void*>()(this) >> 2U) | 1U;
  }

  void check_own(Argument::List args, Argument::Dict kwargs = {}) const {
    detail::NamedReference::for_each(args, kwargs, [&](const Argument& argument, NodeId id) {
      const std::uint32_t hash = detail::NamedReference::hash_in(argument);
      const bool is_known = !ids.is_new(id) || ids.position(id) < changes.calls.size();
      if (!is_known || (hash != 0 && hash != (ids.is_new(id) ? stamp() : hash_of_node(graph[id]))))
        throw QueryError("an argument names a node of another graph, or a call of another editor");
      if (!ids.is_new(id) && graph[id].op() == Op::output)
        throw QueryError("nothing can read the output node");
    });
  }

  void check_free(Node node) const {
    graph.check_contains(node);
    if (changes.is_erased[node.index()])
      throw QueryError(fmt::format("{} is erased already", node.qualified_name()));
  }

  [[nodiscard]] const Value& value_of(NodeId id) const {
    return ids.is_new(id) ? changes.calls[ids.position(id)].call.value : graph[id].value();
  }

  /// Copies the text that a value borrows.
  void own_text(Value& value) {
    const auto own = [&](std::string_view& text) {
      if (!text.empty()) text = *texts.emplace(text).first;
    };
    own(value.dtype);
    own(value.expression);
    if (!value.shape) return;
    for (Dim& dim : *value.shape) own(dim.expression);
  }

  /// The calls that `roots` need, ascending, with the getitem calls of each. `stops_at` cuts the search
  /// short.
  template <class StopsAt>
  [[nodiscard]] std::vector<std::size_t> needed_calls(const Argument::List& roots,
                                                      const StopsAt& stops_at) const {
    std::vector<std::size_t> needed;
    std::unordered_set<std::size_t> seen;
    const auto need = [&](NodeId id) {
      if (ids.is_new(id) && !stops_at(ids.position(id)) && seen.insert(ids.position(id)).second)
        needed.push_back(ids.position(id));
    };
    for (const Argument& root : roots) root.for_each_node(need);
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows as it is read.
    for (std::size_t i = 0; i < needed.size(); ++i) {
      const std::size_t position = needed[i];
      for_each_input(changes.calls[position].call, need);
      for (auto [pick, end] = picks.equal_range(position); pick != end; ++pick) need(ids.at(pick->second));
    }
    std::ranges::sort(needed);
    return needed;
  }

  /// A call that has replaced a node is judged as that node, so that a chain of replacements stays cheap.
  [[nodiscard]] Proposal propose(std::vector<Node> outputs, const Argument::List& results) const {
    check_own(results);
    // Without the inner type's name, GCC 12 to 16 destroy its members twice if a later initializer throws.
    Proposal proposal{
        Replacement{.outputs = std::move(outputs), .results = results},
        needed_calls(results, [&](std::size_t position) { return stands_for.contains(position); }), results};
    const auto renumber = [&](NodeId id) {
      if (!ids.is_new(id)) return id;
      if (const auto old = stands_for.find(ids.position(id)); old != stands_for.end())
        return old->second.id();
      return ids.at(static_cast<std::size_t>(std::ranges::lower_bound(proposal.positions, ids.position(id)) -
                                             proposal.positions.begin()));
    };
    for (const std::size_t position : proposal.positions)
      replace_inputs(proposal.replacement.calls.emplace_back(changes.calls[position].call), renumber);
    for (Argument& result : proposal.replacement.results) {
      if (result.get_if<Argument::List>() != nullptr || result.get_if<Argument::Dict>() != nullptr)
        throw QueryError("a list cannot take the place of a node");
      result.replace_nodes(renumber);
    }
    return proposal;
  }

  /// In a graph that records values, every tensor needs one.
  void check_values(const Replacement& replacement) {
    if (replacement.outputs.empty() || replacement.outputs.front().value().kind == ValueKind::unknown) return;
    for (const NewCall& call : replacement.calls) {
      const NewCallee& callee = callees[call.target];
      const bool returns_one =
          call.target == getitem_operator ||
          (callee.schema && !callee.schema->returns.empty() && !callee.has_several_results());
      if (returns_one && call.value.kind == ValueKind::unknown)
        throw QueryError(
            fmt::format("the value of {} cannot be inferred; give it in the NewCall", call.target));
    }
  }

  /// Judges a proposal at `place`. If it passes, its calls enter the graph, and its `results` are final.
  Place settle(Proposal& proposal, Place place, Node origin) {
    if (!place) return place;
    Replacement& replacement = proposal.replacement;
    replacement.before = place.before;
    for (const std::size_t position : proposal.positions) {
      const Changes::Call& earlier = changes.calls[position];
      if (earlier.before && earlier.before > place.before)
        return {
            {},
            fmt::format("the call of {} is in the graph already, and comes too late", earlier.call.target)};
    }
    if (std::string reason = referee().objection(replacement); !reason.empty())
      return {{}, std::move(reason)};
    check_values(replacement);
    referee().take(replacement);
    for (std::size_t i = 0; i < proposal.positions.size(); ++i) {
      changes.calls[proposal.positions[i]].call.value = replacement.calls[i].value;
      put(proposal.positions[i], place.before, origin);
    }
    for (std::size_t i = 0; i < replacement.results.size(); ++i) {
      // The referee may have added a call that makes the result contiguous.
      const auto* id = replacement.results[i].get_if<NodeId>();
      if (id == nullptr || !ids.is_new(*id) || ids.position(*id) < proposal.positions.size()) continue;
      NewCall& added = changes.calls.emplace_back(Changes::Call{replacement.calls[ids.position(*id)]}).call;
      added.args.front() = std::exchange(proposal.results[i], ids.at(changes.calls.size() - 1));
      put(changes.calls.size() - 1, place.before, origin);
    }
    return place;
  }

  void put(std::size_t position, Node before, Node origin) {
    Changes::Call& call = changes.calls[position];
    if (call.before) return;
    call.before = before;
    call.origin = origin;
    changes.placed.push_back(position);
  }

  Place redirect(Node node, const Argument& with, std::span<const Node> readers, bool are_all) {
    check_free(node);
    Proposal proposal = propose({node}, {with});
    if (readers.empty()) return {{}, fmt::format("nothing reads {}", node.name())};
    const Node first = std::ranges::min(readers);
    if (!are_all && referee().sharing().is_written_after(node))
      return {{},
              fmt::format("{} is written later, and only some of its readers would see that", node.name())};
    Place place =
        settle(proposal, referee().place_for(proposal.replacement, readers), node.is_call() ? node : first);
    if (!place) return place;
    for (const Node reader : readers) {
      if (are_all) {
        changes.redirected.erase({node, reader});
      } else {
        changes.redirected.insert_or_assign({node, reader}, proposal.results.front());
      }
    }
    if (are_all) changes.replaced.insert_or_assign(node, proposal.results.front());
    return place;
  }

  Graph graph;
  Context context;
  NewIds ids;
  NewCallees callees;
  Changes changes;
  std::unordered_set<std::string_view> signature_state;
  /// Made on first use, since it analyses the whole graph.
  std::optional<Referee> made_referee;
  std::set<std::string, std::less<>> texts;
  /// By the position of a call with several results, those of its getitem calls.
  std::unordered_multimap<std::size_t, std::size_t> picks;
  /// By the position of a call, the erased node that it replaces.
  std::unordered_map<std::size_t, Node> stands_for;
};

Editor::Editor(const Graph& graph, const Context& context)
    : state_(std::make_unique<State>(graph, context)) {}
Editor::Editor(Editor&& other) noexcept = default;
Editor& Editor::operator=(Editor&& other) noexcept = default;
Editor::~Editor() = default;

Argument Editor::operator[](Node node) const {
  state_->graph.check_contains(node);
  return detail::NamedReference::make(node.id(), hash_of_node(node));
}

Argument Editor::call(NewCall call) {
  State& state = *state_;
  state.check_own(call.args, call.kwargs);
  const NewCallee& callee = state.callees[call.target];
  const ValueOfId value_of = [&](NodeId id) -> const Value& { return state.value_of(id); };
  callee.check(call, value_of);
  if (call.value.kind == ValueKind::unknown) call.value = callee.infer(call, value_of);
  state.own_text(call.value);
  const std::size_t position = state.changes.calls.size();
  const auto* tuple =
      call.target == getitem_operator && !call.args.empty() ? call.args.front().get_if<NodeId>() : nullptr;
  if (tuple != nullptr && state.ids.is_new(*tuple) && value_of(*tuple).kind == ValueKind::unknown)
    state.picks.emplace(state.ids.position(*tuple), position);
  state.changes.calls.push_back({std::move(call)});
  return detail::NamedReference::make(state.ids.at(position), state.stamp());
}

Place Editor::replace(const Region& region, const Argument::List& results) {
  State& state = *state_;
  state.graph.check_contains(region.nodes);
  // The boundary is worked out anew, since a caller may have changed `nodes` alone.
  const Region whole = make_region(region.nodes);
  if (whole.output_nodes.size() != results.size()) {
    throw QueryError(
        fmt::format("the region has {} ({}), and {} given to replace it",
                    text::counted(whole.output_nodes.size(), "output"), join_names(whole.output_nodes),
                    text::counted(results.size(), "result") + (results.size() == 1 ? " is" : " are")));
  }
  Proposal proposal = state.propose(whole.output_nodes, results);
  proposal.replacement.erased = whole.nodes;
  const auto check_outside = [&](NodeId id) {
    if (!state.ids.is_new(id) && whole.contains(state.graph[id]))
      throw QueryError(
          fmt::format("the replacement reads {}, which it erases", state.graph[id].qualified_name()));
  };
  for (const NewCall& call : proposal.replacement.calls) for_each_input(call, check_outside);
  for (const Argument& result : proposal.replacement.results) result.for_each_node(check_outside);
  for (const Node member : whole.nodes) {
    if (state.changes.is_erased[member.index()] || state.changes.replaced.contains(member))
      return {{}, fmt::format("{} is replaced or erased already", member.name())};
  }
  const Place wanted = state.referee().place_for(proposal.replacement);
  Place place =
      state.settle(proposal, wanted, results.empty() ? whole.nodes.back() : whole.output_nodes.front());
  if (!place) return place;
  for (const Node member : whole.nodes) state.changes.is_erased[member.index()] = true;
  for (std::size_t i = 0; i < results.size(); ++i) {
    state.changes.replaced.emplace(whole.output_nodes[i], proposal.results[i]);
    const auto* id = proposal.results[i].get_if<NodeId>();
    if (id != nullptr && state.ids.is_new(*id))
      state.stands_for.try_emplace(state.ids.position(*id), whole.output_nodes[i]);
  }
  return place;
}

Place Editor::replace_uses(Node node, const Argument& with) {
  state_->graph.check_contains(node);
  return state_->redirect(node, with, std::vector(node.users().begin(), node.users().end()),
                          /*are_all=*/true);
}

Place Editor::replace_uses(Node node, const Argument& with, std::span<const Node> readers) {
  state_->graph.check_contains(node);
  state_->graph.check_contains(readers);
  for (const Node reader : readers) {
    if (!std::ranges::binary_search(node.users().ids(), reader.id()))
      throw QueryError(fmt::format("{} does not read {}", reader.qualified_name(), node.qualified_name()));
  }
  return state_->redirect(node, with, readers, /*are_all=*/false);
}

void Editor::insert(const Argument& call, Node before) {
  State& state = *state_;
  state.graph.check_contains(before);
  state.check_own({call});
  const auto is_placed = [&](std::size_t position) {
    return static_cast<bool>(state.changes.calls[position].before);
  };
  const auto* id = call.get_if<NodeId>();
  if (id == nullptr || !state.ids.is_new(*id) || is_placed(state.ids.position(*id)))
    throw QueryError(
        "only a call that Editor::call returned, and that is not yet in the graph, can be inserted");
  const std::vector<Node>& placeholders = before.subgraph().placeholders;
  if (!placeholders.empty() && before <= placeholders.back())
    throw QueryError(
        fmt::format("no call can come before the placeholder {}", placeholders.back().qualified_name()));
  for (const std::size_t position : state.needed_calls({call}, is_placed))
    state.put(position, before, before);
}

void Editor::erase(Node node) {
  state_->check_free(node);
  const bool is_input =
      node.op() == Op::placeholder && (!node.is_state() || node.subgraph().parent != nullptr);
  if (is_input || node.op() == Op::output) {
    throw QueryError(fmt::format("{} is {} of its graph, so it cannot be erased", node.qualified_name(),
                                 is_input ? "an input" : "the output node"));
  }
  if (node.is_state() && state_->signature_state.contains(node.state().name))
    throw QueryError(fmt::format("the signature names {}, so it cannot be erased", node.state().name));
  state_->changes.is_erased[node.index()] = true;
}

Edited Editor::commit() const {
  return commit_changes(state_->graph, state_->changes, state_->context).edited;
}

}  // namespace fxpart

#include "plan/piece.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "fxpart/builder.hpp"
#include "fxpart/error.hpp"
#include "graph/calls.hpp"
#include "graph/state.hpp"
#include "graph/subgraphs.hpp"
#include "io/stored_program.hpp"
#include "support/sort_unique.hpp"

namespace fxpart {
namespace {

/// The calls of a nested graph run under the autocast that the call of that graph sets.
void refuse_inside_autocast(Node member) {
  for (const Subgraph* inner = &member.subgraph(); inner != nullptr; inner = inner->parent) {
    for (const Subgraph::Call& call : inner->calls) {
      if (call.node.target() != "higher_order.wrap_with_autocast") continue;
      throw QueryError(fmt::format("{} runs under autocast, which a piece would lose; extract all of {}",
                                   member.qualified_name(), call.node.qualified_name()));
    }
  }
}

std::string joined_path(const std::string& outer, const std::string& inner) {
  return outer.empty() || inner.empty() ? outer + inner : outer + '.' + inner;
}

}  // namespace

ProgramRoles::ProgramRoles(const Program& program) {
  const Graph& graph = program.graph();
  const detail::PieceFacts facts = detail::ProgramAccess::facts(program);
  for (const std::string& name : facts.objects) objects_.insert(graph.at(name));
  for (const std::string& name : facts.tokens) tokens_.insert(graph.at(name));
  // A call that takes a token returns the next one first.
  for (const Node node : graph.top().nodes) {
    if (!is_token(node)) continue;
    for (const Node call : node.users()) {
      if (call.is_call() && call.value().kind == ValueKind::tensor) tokens_.insert(call);
      for (const Node result : call.users()) {
        if (result.is_getitem() && result.args().back() == Argument(0)) tokens_.insert(result);
      }
    }
  }

  std::unordered_map<std::string_view, Node> targets;
  for (const Node input : graph.top().placeholders) targets.emplace(outer_name(input), input);
  const std::span<const Argument> outputs = outputs_of(graph.top());
  std::size_t position = std::min(facts.tokens.size(), outputs.size());
  for (const DeclaredMutation& declared :
       graph.provenance().mutations.value_or(std::vector<DeclaredMutation>())) {
    const auto target = targets.find(declared.target);
    const Node new_value =
        position < outputs.size() ? graph.top().output.resolve(outputs[position++]) : Node();
    if (target == targets.end() || !new_value)
      throw QueryError(
          fmt::format("the signature declares a mutation of {} that the graph lacks", declared.target));
    updates_.push_back({new_value, target->second});
  }
  results_.assign(outputs.begin() + static_cast<std::ptrdiff_t>(position), outputs.end());
}

bool ProgramRoles::is_held(Node node) const {
  return (node.op() == Op::placeholder && node.is_state()) || objects_.contains(node);
}

bool is_recomputed(Node node) {
  return node.is_call() && (node.is_state() || node.value().kind == ValueKind::scalar);
}

std::vector<Node> complete_piece(std::vector<Node> calls) {
  std::unordered_set<Node> members(calls.begin(), calls.end());
  const auto add = [&](Node node) {
    if (members.insert(node).second) calls.push_back(node);
  };
  for (std::size_t next = 0; next < calls.size();) {
    const Node member = calls[next++];
    if (member.is_getitem() && !members.contains(member.producer())) {
      throw QueryError(fmt::format("{} is one of the results of {}, and cannot be apart from it",
                                   member.qualified_name(), member.producer().name()));
    }
    for (const Node user : member.users()) {
      if (user.is_getitem()) add(user);
    }
    for (const Node input : member.inputs()) {
      if (!input.is_call() || members.contains(input) || members.contains(input.producer())) continue;
      if (is_recomputed(input) && !input.is_getitem() && !runs_nested_graph(input)) {
        add(input);
      } else if (input.value().kind != ValueKind::tensor && input.value().kind != ValueKind::size) {
        throw QueryError(
            fmt::format("{} reads {}, and only tensors and sizes can enter a piece; keep the two together",
                        member.qualified_name(), input.name()));
      }
    }
  }
  sort_unique(calls);
  return calls;
}

std::vector<Node> read_from_outside(std::span<const Node> members) {
  std::unordered_set<Node> seen(members.begin(), members.end());
  std::vector<Node> outside;
  for (const Node member : members) {
    for (const Node input : member.inputs()) {
      if (input.nested() == nullptr && seen.insert(input).second) outside.push_back(input);
    }
  }
  return outside;
}

Program build_piece(const Program& program, const ProgramRoles& roles, PieceLayout layout,
                    const Context& context) {
  const Graph& graph = program.graph();
  const detail::PieceFacts* outer = detail::ProgramAccess::piece(program);
  detail::PieceFacts facts{joined_path(outer != nullptr ? outer->home : "",
                                       layout.members.empty() ? "" : layout.members.front().subgraph().path)};
  GraphBuilder builder(Limits(), context.cancellation);
  const auto add_placeholder = [&](Node node, bool is_held) {
    builder.add({.name = node.name(),
                 .op = Op::placeholder,
                 .target = node.name(),
                 .value = node.value(),
                 .state = is_held ? node.state() : State(),
                 .storage = node.storage()});
  };
  for (const Node input : read_from_outside(layout.members)) {
    if (!roles.is_token(input)) continue;
    add_placeholder(input, /*is_held=*/false);
    facts.tokens.emplace_back(input.name());
  }
  sort_unique(layout.held);
  for (const Node held : layout.held) {
    add_placeholder(held, /*is_held=*/true);
    if (!held.is_state()) facts.objects.emplace_back(held.name());
  }
  for (const Node input : layout.inputs) add_placeholder(input, /*is_held=*/false);

  Argument::List outputs;
  const auto is_member = [&](Node node) { return std::ranges::binary_search(layout.members, node); };
  for (const Node member : layout.members) {
    for (const Node input : member.inputs()) {
      if (input.nested() != nullptr && !builder.contains(input.name())) builder.copy(input);
    }
    const Argument copy = builder.copy(member);
    if (roles.is_token(member) && std::ranges::none_of(member.users(), is_member)) outputs.push_back(copy);
  }
  if (outputs.size() != facts.tokens.size())
    throw QueryError("the piece has calls with side effects, and lacks others that run between them");

  Provenance provenance = graph.provenance();
  provenance.training_outputs.clear();
  provenance.guards.clear();
  std::vector<DeclaredMutation>& mutations = provenance.mutations.emplace();
  for (const auto& [new_value, target] : layout.updates) {
    const bool is_held = std::ranges::binary_search(layout.held, target);
    mutations.push_back(
        {std::string(new_value.name()), std::string(is_held ? target.state().name : target.name())});
    outputs.push_back(builder.reference(new_value.name()));
  }
  for (const Argument& output : layout.outputs) {
    const auto* id = output.get_if<NodeId>();
    outputs.push_back(id != nullptr ? builder.reference(graph[*id].name()) : output);
  }
  builder.output(std::move(outputs));
  return detail::ProgramAccess::make_piece(program, builder.build(std::move(provenance)), std::move(facts));
}

Program extract(const Program& program, const Region& region, const Context& context) {
  const Graph& graph = program.graph();
  graph.check_contains(region.nodes);
  if (region.nodes.empty()) throw QueryError("a piece needs at least one call");
  const Region given = make_region(region.nodes);
  refuse_inside_autocast(given.nodes.front());
  const ProgramRoles roles(program);
  PieceLayout layout{.members = complete_piece(given.nodes)};
  const auto is_own = [&](Node node) { return given.contains(node.producer()); };

  std::vector<Node> read = read_from_outside(layout.members);
  for (const Update& update : roles.updates()) {
    if (!is_own(update.new_value)) continue;
    layout.updates.push_back(update);
    if (std::ranges::count(read, update.target) == 0) read.push_back(update.target);
  }
  for (const Node node : read) {
    if (!roles.is_token(node)) (roles.is_held(node) ? layout.held : layout.inputs).push_back(node);
  }

  std::unordered_set<Node> results;
  for (const Argument& result : roles.results())
    result.for_each_node([&](NodeId id) { results.insert(graph[id]); });
  // The top graph's output node also reads tokens and new values, which are no results.
  const auto is_outside = [&](Node user) { return !is_own(user) && user != graph.top().output; };
  for (const Node member : layout.members) {
    if (is_own(member) && !roles.is_token(member) &&
        (results.contains(member) || std::ranges::any_of(member.users(), is_outside)))
      layout.outputs.emplace_back(member.id());
  }
  return build_piece(program, roles, std::move(layout), context);
}

}  // namespace fxpart
